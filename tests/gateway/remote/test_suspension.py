"""Real connections, while the lease's clock jumps and no timer's does, as after a suspension."""

import asyncio
import socket
import time
from contextlib import ExitStack, closing
from threading import Thread

import pytest
import uvloop

from gateway.http1_upstream import Http1Upstream
from gateway.http2_upstream import Http2Upstream
from gateway.keyring import Keyring
from gateway.poller import Poller
from gateway.remote.gates import LeasedGates
from gateway.site import Site
from gateway.table import Table
from gateway.wire import Wire
from hosts.lan import HOME, lan
from protocols.control import Edge, Member, Pool, Route, Routes
from tests.gateway.http2.frames import PREFACE, SETTINGS, frame
from tests.gateway.peers import OK, Copy, Peer, request
from tests.gateway.pretence import Ledger
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("bare")


class Worker:
    """Its loop has a thread of its own."""

    def __init__(self, loop, stack):
        self.clock, self._loop, self._stack = 0, loop, stack

    def run(self, function):
        async def call():
            return function()

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def serve(self, backlog=128, http2=False):
        copy = self._stack.enter_context(closing(Copy(HOME, backlog)))
        self.run(lambda: self._open(Member("copy", copy.address, http2=http2)))
        return copy

    def client(self):
        with socket.create_server((HOME, 0)) as port:
            ours, theirs = socket.create_connection(port.getsockname()), port.accept()[0]
        theirs.setblocking(False)
        self.run(
            lambda: self._site.welcome(Wire(self._poller, theirs.detach(), True), HOME.encode())
        )
        return self._stack.enter_context(closing(Peer(ours)))

    def until(self, **wanted):
        until(lambda: all(getattr(self.run(self.gate.report), k) == v for k, v in wanted.items()))

    def _open(self, member):
        self._poller, kind = Poller(self._loop), Http2Upstream if member.http2 else Http1Upstream
        self._stack.callback(self.run, self._poller.abort)
        gates = LeasedGates(
            *(time.monotonic, self._loop.call_later, lambda *a: kind(self._poller, *a), Ledger()),
            lambda: self.clock,
        )
        table, edge = Table(self._loop, gates, print), Edge(http=(member.address,))
        table.take(Routes(1, edge, (Route("app", hosts=("app.test",), wake_seconds=600),)))
        self._site = Site(member.address, Keyring())
        self._site.follow(table.head, table.plans.by_port(edge)[member.address])
        gates.hold_until(3600)
        self.gate = gates.by_service["app"]
        self.gate.open(Pool("app", 1, (member,)))


@pytest.fixture
def worker(host):
    with lan(host), closing(uvloop.new_event_loop()) as loop, ExitStack() as stack:
        (thread := Thread(target=loop.run_forever)).start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        yield Worker(loop, stack)


def test_a_request_on_kept_alive_connections_is_held(worker):
    copy, client = worker.serve(), worker.client()
    client.send(request())
    copy.answer()
    assert client.message().status == 200
    worker.clock = 3600
    client.send(request())
    assert copy.accepted[0].rest() == (b"", "closed")
    worker.until(held=1)


def test_one_that_waits_for_a_connect_is_held_when_that_succeeds(worker):
    copy = worker.serve(backlog=0)
    with socket.create_connection(copy.address):
        worker.client().send(request())
        worker.until(in_flight={"copy": 1})
        worker.clock = 3600
        copy.accept()
        assert copy.accept().rest() == (b"", "closed")
    worker.until(held=1, in_flight={})


def test_one_that_waits_for_a_connect_does_not_take_a_connection_that_comes_free(worker):
    copy, first = worker.serve(backlog=0), worker.client()
    first.send(request())
    (connection := copy.accept()).message()
    with socket.create_connection(copy.address):
        worker.client().send(request())
        worker.until(in_flight={"copy": 2})
        worker.clock = 3600
        connection.send(OK)
        assert first.message().status == 200
        assert connection.rest() == (b"", "closed")
        copy.accept()
        assert copy.accept().rest() == (b"", "closed")
    worker.until(held=1, in_flight={})


def test_one_that_waits_for_an_http2_greeting_is_held(worker):
    copy = worker.serve(http2=True)
    worker.client().send(request())
    connection = copy.accept()
    assert connection.read(len(PREFACE)) == PREFACE
    worker.clock = 3600
    connection.send(frame(SETTINGS))
    worker.until(held=1, in_flight={})
