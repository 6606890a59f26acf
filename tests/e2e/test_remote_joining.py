"""Who may join policyd over TCP. The gateways are on this machine, which they cannot know."""

import socket
from contextlib import ExitStack
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from policyd.api.connection import MAX_WAITING
from tests.e2e.remote import STRANGERS, add_hooked, joining, open_control, workers, write_identity
from tests.support.ports import free_port
from tests.support.waiting import until

EXPIRED = {
    "not_before": datetime(2020, 1, 1, tzinfo=UTC),
    "not_after": datetime(2021, 1, 1, tzinfo=UTC),
}
UNTRUSTED = "its certificate is from an authority that we do not trust"
DISTRUSTS = "it does not trust the authority of our certificate"


def join(wakegate, address, **identity):
    files = write_identity(wakegate.folder, "edge", "edge.test", **identity)
    return wakegate.start(*joining(address, files), "--state-dir", wakegate.folder / "edge")


def connected(wakegate):
    return [worker["name"] for worker in workers(wakegate) if worker["connected"]]


def logged(wakegate, role, text):
    return any(f" {role} " in line and text in line for line in wakegate.log().splitlines())


def dial(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), 30)


def test_each_refusal_is_named_in_both_logs_and_new_files_are_taken_up(wakegate):
    address, folder = open_control(wakegate), wakegate.folder
    wakegate.write()
    wakegate.start("policyd")

    def await_refusal(policyd_says, gateway_says):
        until(lambda: logged(wakegate, "policyd", f"127.0.0.1: {policyd_says}"))
        until(lambda: logged(wakegate, "gateway", f"policyd at {address}: {gateway_says}"))
        assert not connected(wakegate)

    join(wakegate, address, issuer=STRANGERS)
    await_refusal(UNTRUSTED, DISTRUSTS)
    write_identity(folder, "edge", "edge.test", **EXPIRED)
    await_refusal("its certificate is refused: certificate has expired", "it says that our cert")
    write_identity(folder, "edge", "edge.test", trusts=STRANGERS, **EXPIRED)
    await_refusal(DISTRUSTS, UNTRUSTED)
    write_identity(folder, "edge", "edge.test")
    until(lambda: connected(wakegate))
    write_identity(folder, "policyd", "another.test")
    await_refusal(
        "it says that our certificate has the wrong name",
        "its certificate is refused: IP address mismatch",
    )
    with dial(address) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        until(lambda: logged(wakegate, "policyd", "it does not speak TLS"))


def test_a_gateway_that_dials_another_kind_of_port_says_so(wakegate):
    class Refuser(BaseHTTPRequestHandler):
        def handle(self):
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            self.rfile.read()

    with HTTPServer(("127.0.0.1", free_port()), Refuser) as server:
        answering = Thread(target=server.handle_request, daemon=True)
        answering.start()
        join(wakegate, f"127.0.0.1:{server.server_port}")
        until(lambda: logged(wakegate, "gateway", "it does not speak TLS"))
        answering.join()


def test_what_only_policyds_machine_can_reach_is_refused_and_neither_woken_nor_dialled(wakegate):
    command = wakegate.add()
    upstream = wakegate.add("upstream", upstream=f"127.0.0.1:{free_port()}", idle=False)
    wakegate.write()
    wakegate.start("policyd")
    address = open_control(wakegate)
    wakegate.reload()
    join(wakegate, address)
    until(lambda: connected(wakegate))
    until(lambda: logged(wakegate, "gateway", "listening on"))

    for service in (command, upstream):
        reply = service.request()
        assert reply.status == 502 and "destination_ip_unroutable" in reply.headers["Proxy-Status"]
    assert "only a gateway on policyd's machine can reach it" in command.until("asleep")["why"]
    assert not command.events("start")
    wakegate.cli("wake", "app")
    assert command.request().status == 502 and not command.events("request")

    del wakegate.config["control"]
    wakegate.reload()
    until(lambda: not connected(wakegate))
    with pytest.raises(ConnectionRefusedError):
        dial(address)


def test_a_worker_that_leaves_gives_its_lease_back_and_one_that_is_killed_is_named(wakegate):
    app = add_hooked(wakegate, "127.0.0.1", free_port())
    address = open_control(wakegate, lease="1h")
    wakegate.write()
    policyd = wakegate.start("policyd")
    gateway = join(wakegate, address)
    (old,) = until(lambda: connected(wakegate))
    wakegate.cli("gateway", "--upgrade", "--state-dir", wakegate.folder / "edge")
    until(lambda: old not in [worker["name"] for worker in workers(wakegate)])
    (new,) = connected(wakegate)

    wakegate.cli("wake", "app")
    gateway.kill()
    until(lambda: f"it cannot sleep, because gateway {new} is cut off" in app.status()["why"])
    assert [new, "127.0.0.1", "cut", "off"] == wakegate.cli("status").stdout.split()[-6:-2]
    policyd.kill()
    policyd.wait()
    wakegate.start("policyd")
    until(lambda: "it cannot sleep, because policyd has restarted" in app.status()["why"])


def test_silent_strangers_are_hung_up_on_and_keep_no_gateway_out(wakegate):
    address = open_control(wakegate)
    wakegate.write()
    wakegate.start("policyd")
    until(lambda: logged(wakegate, "policyd", "remote gateways may join"))
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(dial(address)) for _ in range(MAX_WAITING + 1)]
        assert first.recv(1) == b""
        join(wakegate, address)
        until(lambda: connected(wakegate))


def test_bad_flags_are_explained(wakegate):
    files = write_identity(wakegate.folder, "edge", "edge.test")
    other = write_identity(wakegate.folder, "other", "other.test")
    for words, complaint in {
        ("gateway", "--join", "127.0.0.1"): "a host and a port",
        ("gateway", "--join", "127.0.0.1:1"): "--join needs --cert, --key, --ca",
        ("gateway", "--ca", files["ca"]): "add --join",
        joining("127.0.0.1:1", files | {"ca": "nothing"}): "No such file",
        joining("127.0.0.1:1", files | {"key": other["key"]}): "the key is another's",
    }.items():
        assert complaint in wakegate.cli(*words, code=2).stderr


def test_one_that_cannot_open_its_port_gives_its_lease_back(wakegate):
    address = open_control(wakegate, lease=3600)
    wakegate.write()
    wakegate.start("policyd")
    files = write_identity(wakegate.folder, "edge", "edge.test")
    with socket.create_server(("127.0.0.1", wakegate.port)):
        wakegate.cli(*joining(address, files), "--state-dir", wakegate.folder / "edge", code=1)
    until(lambda: not workers(wakegate))
