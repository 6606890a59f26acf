"""Web servers that know nothing of Wakegate, with their own clients."""

import hashlib
import json
import random
import sys
import time

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.e2e.clients import curl, output_of, reply_on, send, url
from tests.e2e.lives import APPS, act, cold_and_after_a_sleep
from tests.support.needs import require
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

DROWSY = {"idle_seconds": 1}
HTTP_SERVER = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "{port}"]
GUNICORN = [sys.executable, "-m", "gunicorn", "--pythonpath", str(APPS), "web:wsgi"]
GUNICORN += ["--bind", "127.0.0.1:{port}", "--no-control-socket"]
UVICORN = [sys.executable, "-m", "uvicorn", "--app-dir", str(APPS), "web:asgi", "--port", "{port}"]


def websocket(service):
    return connect(url(service, scheme="ws"), proxy=None, open_timeout=CLIENT_SECONDS)


def echo(connection, message):
    connection.send(message)
    return connection.recv(CLIENT_SECONDS)


def test_pythons_file_server_wakes_for_curl(wakegate):
    (wakegate.folder / "page.txt").write_text("good morning")
    site = wakegate.add(command=HTTP_SERVER, idle=DROWSY, own_port=True)
    wakegate.run()
    for _ in cold_and_after_a_sleep(wakegate, site):
        head, _, body = curl(site, "/page.txt", "--include").partition("\n\n")
        assert body == "good morning"
        assert "Server: SimpleHTTP" in head and "Server-Timing: wake;dur=" in head


def test_a_full_queue_does_not_overrun_the_file_servers_backlog_of_five(wakegate):
    (wakegate.folder / "page.txt").write_text("good morning")
    site = wakegate.add(command=HTTP_SERVER, ready={"command": ["test", "-e", "go"]})
    wakegate.run()
    clients = [send(site, "/page.txt") for _ in range(256)]
    site.until("waking", held=256)
    wakegate.touch("go")
    assert [reply_on(client).body for client in clients] == [b"good morning"] * 256


def test_gunicorn_wakes_for_an_upload_and_its_workers_go_with_it(wakegate):
    upload = wakegate.folder / "upload"
    upload.write_bytes(random.Random(0).randbytes(8 * 2**20))
    app = wakegate.add(command=[*GUNICORN, "--workers=2"], idle=DROWSY, own_port=True)
    wakegate.run()
    framings = [["--header", "Expect:"], ["--header", "Transfer-Encoding: chunked"]]
    for turn in cold_and_after_a_sleep(wakegate, app):
        reply = json.loads(curl(app, "/", "--data-binary", f"@{upload}", *framings[turn]))
        assert reply["sha256"] == hashlib.sha256(upload.read_bytes()).hexdigest()


def test_no_write_goes_on_a_connection_that_gunicorn_may_be_closing(wakegate):
    app = wakegate.add(command=[*GUNICORN, "--threads=2", "--keep-alive=2"])
    wakegate.run()

    def connection_used(method):
        return app.request(method=method).json()["peer_port"]

    until(lambda: connection_used("GET") == connection_used("GET"))
    for pause in (0.5, 2):
        left_idle = connection_used("GET")
        time.sleep(pause)
        assert connection_used("POST") != left_idle


def test_uvicorn_wakes_for_a_websocket(wakegate):
    app = wakegate.add(command=UVICORN, idle=DROWSY, own_port=True)
    wakegate.run()
    for _ in cold_and_after_a_sleep(wakegate, app):
        with websocket(app) as connection:
            for message in ("grüß dich", random.Random(0).randbytes(500_000)):
                assert echo(connection, message) == message
        assert curl(app, "/plain") == "/plain"


def test_a_silent_websocket_keeps_uvicorn_awake(wakegate):
    app = wakegate.add(command=UVICORN, idle=DROWSY, own_port=True)
    wakegate.run()
    with websocket(app) as connection:
        time.sleep(1.5)
        assert echo(connection, "still there?") == "still there?"
        app.until("awake", in_flight=1)
    app.until("asleep")


def test_a_websocket_works_until_the_deadline_of_a_drain_and_then_comes_the_signal(
    wakegate, meanwhile
):
    app = wakegate.add(command=UVICORN, own_port=True, drain_seconds=1.5)
    wakegate.run()
    with websocket(app) as connection:
        asked = time.monotonic()
        stop = meanwhile(act, wakegate, "stop", app)
        until(lambda: app.status()["state"] != "awake")
        with pytest.raises(ConnectionClosed) as closed:
            assert echo(connection, "ping") == "ping"
            connection.recv(CLIENT_SECONDS)  # One more might cross the farewell, and reset it.
        assert time.monotonic() - asked >= 1.5
    assert closed.value.rcvd.code == 1012  # uvicorn's own farewell, on SIGTERM.
    stop.result()
    app.until("stopped", copies=[])


def test_node_wakes_for_fetch(wakegate):
    node = require("node")
    app = wakegate.add(command=[node, str(APPS / "server.cjs")], idle=DROWSY, own_port=True)
    wakegate.run()
    script = "fetch(process.argv[1], {method: 'PUT', body: 'hi'}).then(r => r.text())"
    for _ in cold_and_after_a_sleep(wakegate, app):
        assert output_of(node, "--eval", f"{script}.then(console.log)", url(app)) == "hi\n"
