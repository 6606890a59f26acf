"""Streams pass at once, and however a connection ends, nothing of it is left."""

import itertools
import socket
import struct
from contextlib import suppress

import pytest

from tests.e2e.clients import reply_on, send
from tests.e2e.lives import APPS
from tests.support.needs import lacking, require
from tests.support.waiting import until


@pytest.fixture
def node_server():
    return [require("node"), str(APPS / "server.cjs")]


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def read_to_the_end(client):
    with client, suppress(ConnectionResetError):
        while client.recv(4096):
            pass


@pytest.mark.parametrize("framing", ["chunked", "until-close"])
def test_each_event_arrives_before_the_next_is_made(wakegate, node_server, framing):
    app = wakegate.add(command=node_server)
    wakegate.run()
    with app.connection() as connection:
        connection.request("GET", f"/stream/{framing}", headers={"Host": app.host})
        with connection.getresponse() as stream:
            for _ in range(3):
                app.request("/emit")
                assert stream.readline() == b"data: now\n"
            app.request("/finish")
            assert stream.read() == b""


def test_after_1100_connections_end_in_every_way_nothing_is_left_and_sleep_comes(
    wakegate, node_server
):
    web = wakegate.add("web", command=node_server, idle={"idle_seconds": 1})
    tcp = wakegate.add("tcp", command=node_server, idle={"idle_seconds": 1}, protocol="tcp")
    stuck = wakegate.add("stuck", app={"start_when": "go"}, idle={"wake_seconds": 1})
    wakegate.run()
    (gateway,) = wakegate.workers()
    descriptors = gateway.num_fds()

    def hundred(service, path):
        return [send(service, path, "POST") for _ in range(100)]

    for service, end in itertools.product([web, tcp], [socket.socket.close, reset]):
        clients = hundred(service, "/never")
        service.until(in_flight=100)
        for client in clients:
            end(client)
        service.until(in_flight=0)
    for path in ("/reset", "/garbage"):
        assert {reply_on(client).status for client in hundred(web, path)} == {502}
    for service, path in [(web, "/cut"), (tcp, "/cut"), (tcp, "/reset")]:
        for client in hundred(service, path):
            read_to_the_end(client)
    assert {reply_on(client).status for client in hundred(stuck, "/")} == {503}
    wakegate.config["gateway"]["head_seconds"] = 3  # Only now, or a stall might cut the others.
    wakegate.reload()
    dawdlers = []
    for _ in range(100):
        dawdlers.append(web.socket())
        dawdlers[-1].sendall(b"GET / HT")
    assert {reply_on(client).status for client in dawdlers} == {408}

    stuck.until(held=0, in_flight=0)
    for service in (web, tcp):
        service.until("asleep", held=0, in_flight=0)
    until(lambda: gateway.num_fds() <= descriptors)


def test_an_ipv4_rule_matches_an_ipv4_client_of_a_dual_stack_port(wakegate):
    if not socket.has_dualstack_ipv6():
        lacking("there is no IPv6")
    wakegate.config["gateway"] = {"http": f":{wakegate.port}", "trusted_proxies": ["127.0.0.0/8"]}
    app = wakegate.add()
    wakegate.run()
    headers = app.request(headers={"X-Forwarded-For": "192.0.2.7"}).json()["headers"]
    assert headers["x-forwarded-for"] == "192.0.2.7, 127.0.0.1"
