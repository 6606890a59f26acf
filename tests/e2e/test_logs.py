"""The daemons' own logs, and the access log, as an operator sets them."""

import json
import os
import re
import signal
from pathlib import Path

import httpx

from tests.e2e.remote import joining, open_control, write_identity
from tests.support.ports import free_port
from tests.support.waiting import until


def entries(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_every_process_logs_json_with_no_secret_even_after_an_upgrade(wakegate):
    app = wakegate.add(env={"PASSWORD": "hush"})
    wakegate.config["gateway"] |= {"access_log": True, "workers": 2}
    wakegate.write()
    run = wakegate.start("run", "--log-format", "json")
    wakegate.cli("gateway", "--upgrade")
    token = wakegate.cli("token", "create", "ci", "--role=admin", "--project=app").stdout.strip()
    secrets = {"Cookie": "a=hush", "Authorization": f"Bearer {token}"}
    assert app.request("/page?key=hush", headers=secrets).status == 200
    run.terminate()
    assert run.wait() == 0
    logged = entries(wakegate.log())
    assert all({"time", "level", "role", "message"} <= entry.keys() for entry in logged)
    assert {entry["role"] for entry in logged} == {"run", "policyd", "gateway"}
    assert len({e["pid"] for e in logged if e["message"] == "connected to policyd"}) == 4
    assert [e["service"] for e in logged if "token ci" in e["message"]] == ["app"]
    assert [e["path"] for e in logged if e["message"] == "access"] == ["/page"]
    assert "hush" not in wakegate.log() and token not in wakegate.log()


def test_a_bad_file_is_one_object_and_keeps_its_exit_code(wakegate):
    wakegate.config["gateway"] |= {"access_log": "stdout", "access_log_format": "xml"}
    wakegate.write()
    env = wakegate.env | {"WAKEGATE_LOG_FORMAT": "json"}
    (entry,) = entries(wakegate.cli("run", code=2, env=env).stderr)
    assert (entry["level"], entry["role"]) == ("error", "policyd")
    path, form = entry["message"].splitlines()
    assert "gateway.access_log: " in path and "allowed true or false" in path
    assert "gateway.access_log_format: " in form


def test_a_reload_turns_the_access_log_on_beside_the_file(wakegate):
    app, file = wakegate.add(), wakegate.folder / "access.log"
    wakegate.write()
    wakegate.start("run", "-c", wakegate.file, cwd="/")
    wakegate.config["gateway"]["access_log"] = "access.log"
    wakegate.reload()
    app.request("/on")
    line = until(lambda: file.exists() and file.read_text())
    assert " access  app 127.0.0.1 HTTP/1.1 GET app.test /on 200 " in line


def test_a_remote_gateway_keeps_the_lines_in_its_own_log(wakegate):
    app, address, file = wakegate.add(), open_control(wakegate), wakegate.folder / "access.log"
    wakegate.config["gateway"]["access_log"] = str(file)
    wakegate.write()
    wakegate.start("policyd")
    files = write_identity(wakegate.folder, "edge", "edge.test")
    wakegate.start(*joining(address, files), "--state-dir", wakegate.folder / "edge")
    until(lambda: "listening on" in wakegate.log())
    app.request("/far")
    until(lambda: " GET app.test /far " in wakegate.log())
    assert not file.exists()


def test_a_log_that_nobody_reads_holds_no_wake_up_and_its_losses_are_counted(wakegate):
    port = free_port()
    wakegate.config["gateway"] |= {"access_log": True, "metrics": f"127.0.0.1:{port}"}
    app = wakegate.add()
    wakegate.write()
    unread, pipe = os.pipe()
    policyd = wakegate.start("policyd", stderr=pipe)
    wakegate.start("gateway", stderr=pipe)

    def dropped():
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        return float(re.search(r"^\w+_access_log_dropped_lines_total (.+)", text, re.M)[1])

    stray = f"GET /{'p' * 800} HTTP/1.1\r\nHost: a\r\nUser-Agent: {'ä' * 100}\r\n\r\n".encode()
    with app.socket() as client, client.makefile("rb") as replies:
        for _ in range(3000):
            client.sendall(stray)
            next(line for line in replies if line.startswith(b"404"))
    until(dropped)
    with Path(f"/proc/self/fd/{pipe}").open("wb", 0) as brim:  # No room for a short message either.
        os.set_blocking(brim.fileno(), False)
        while brim.write(b"\n"):
            pass
    policyd.send_signal(signal.SIGTERM)  # Every process has something to say of these.
    policyd.wait()
    wakegate.start("policyd", stderr=pipe)
    wakegate.cli("gateway", "--upgrade")
    wakegate.reload()
    assert app.request().status == 200
    os.close(unread)
    os.close(pipe)
