"""A thousand clients of each kind take their time, and the others do not notice."""

import resource
import socket
import ssl
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from policyd.api.connection import MAX_WAITING
from tests.e2e.api import bearer, make_token
from tests.e2e.edge import Https
from tests.faults.watching import undisturbed
from tests.gateway.edge.authorities import client_context
from tests.support.needs import lacking
from tests.support.ports import free_port
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

CROWD = 1000
SMALL_BUFFER = 4096
SPARE_DESCRIPTORS = 32
"""For the connections of the clients that are not slow."""


@pytest.fixture
def stack():
    """With descriptors enough for a crowd."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 8 * CROWD:
        lacking(f"it needs {8 * CROWD} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:
        yield stack
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def slow_client(stack, port, beginning):
    client = stack.enter_context(socket.socket())
    # Both keep the kernel from taking megabytes for each.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL_BUFFER)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
    client.settimeout(CLIENT_SECONDS)
    client.connect(("127.0.0.1", port))
    client.sendall(beginning)
    return client


def half_a_hello():
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        client_context().wrap_bio(ssl.MemoryBIO(), hello, False, "app.test").do_handshake()
    return hello.read(100)


def last_words(client):
    with suppress(ConnectionResetError):
        return client.recv(12)
    return b""


def test_slow_heads_and_handshakes_wake_nothing_and_are_put_out(wakegate, steady, stack):
    https = Https(wakegate)
    app, other = wakegate.add(tls=https.files("app")), wakegate.add("other")
    wakegate.config["gateway"]["head_seconds"] = 3
    wakegate.run_apart()
    (worker,) = wakegate.workers()
    before, head, hello = (
        worker.num_fds(),
        b"GET / HTTP/1.1\r\nHost: app.test\r\nX: ",
        half_a_hello(),
    )
    with undisturbed(steady):
        heads = [slow_client(stack, app.port, head) for _ in range(CROWD)]
        hellos = [slow_client(stack, https.port, hello) for _ in range(CROWD)]
        other.request().json()
        assert {last_words(client) for client in heads} == {b"HTTP/1.1 408"}
        assert {last_words(client) for client in hellos} == {b""}
        stack.close()
        until(lambda: worker.num_fds() < before + SPARE_DESCRIPTORS)
    assert not app.events("start")


def test_slow_bodies_and_readers_hold_only_their_own_connections(wakegate, steady, stack):
    origin = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=CROWD))
    origin.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SMALL_BUFFER)
    origin.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
    origin.settimeout(CLIENT_SECONDS)
    upstream = [f"127.0.0.1:{origin.getsockname()[1]}"]
    app = wakegate.add(upstream=upstream, idle=False, ready={"command": ["true"], "period": 600})
    other = wakegate.add("other")
    wakegate.run_apart()
    app.until("awake")
    (worker,) = wakegate.workers()
    before = worker.num_fds()

    def arrival():
        """Past the connection by which policyd has looked at the port."""
        while not (connection := stack.enter_context(origin.accept()[0])).recv(1000):
            pass
        connection.setblocking(False)
        return connection

    def takes_more(connection):
        with suppress(BlockingIOError):
            return connection.send(bytes(65536))
        return 0

    upload = b"POST / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 1000000\r\n\r\nx"
    with undisturbed(steady):
        downloads = []
        for _ in range(CROWD):
            slow_client(stack, app.port, upload)
            arrival()
            slow_client(stack, app.port, b"GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
            downloads.append(arrival())
            downloads[-1].sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n")
        until(lambda: not sum(map(takes_more, downloads)))
        app.until(in_flight=2 * CROWD)
        other.request().json()
        stack.close()
        app.until(in_flight=0)
        until(lambda: worker.num_fds() < before + SPARE_DESCRIPTORS)


def test_on_the_apis_port_they_keep_neither_wakes_nor_api_sock_waiting(wakegate, steady, stack):
    app, port = wakegate.add(), free_port()
    wakegate.config["api"] = {"listen": f"127.0.0.1:{port}"}
    policyd = psutil.Process(wakegate.run_apart()[0].pid)
    member, before = bearer(make_token(wakegate, "member")), policyd.num_fds()
    with undisturbed(steady):
        first = slow_client(stack, port, b"GET /api/v1/services HTTP/1.1\r\nX: ")
        for _ in range(CROWD):
            client = stack.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex(("127.0.0.1", port))
        assert last_words(first) == b""
        app.request().json()
        assert app.until("awake") and policyd.num_fds() < before + MAX_WAITING + SPARE_DESCRIPTORS
        stack.close()
        with httpx.Client(verify=False, trust_env=False, timeout=CLIENT_SECONDS) as api:
            assert api.get(f"http://127.0.0.1:{port}/api/v1/services", headers=member).is_success
