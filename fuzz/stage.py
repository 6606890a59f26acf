"""A worker's real traffic path, between peers on socket pairs. It never binds or dials."""

import os
import socket
import weakref
from collections.abc import Callable
from contextlib import nullcontext, suppress
from ipaddress import ip_address
from typing import Any, ClassVar, cast

import gateway.upstream
from fuzz.loop import Loop
from gateway.doorway import welcome
from gateway.gate import Gate
from gateway.gates import Gates
from gateway.http1_upstream import Http1Upstream
from gateway.http2_upstream import Http2Upstream
from gateway.keyring import Keyring
from gateway.poller import Poller
from gateway.site import Plan, Site
from gateway.table import Table
from gateway.upstream import Upstream
from gateway.visitor import Visitor
from gateway.wire import Wire
from protocols import control
from protocols.address import Address
from protocols.control import Edge, Member, Pool, Route, Routes
from protocols.proxy import Ends

PORT = Address("192.0.2.1", 80)
CLIENT = Address("192.0.2.2", 50000)
COPY = Address("192.0.2.3", 8000)
MAX_COPIES = 16
MAX_TURNS = 100_000
SOCKET_BYTES = 16384

LOOP = Loop()
POLLER = Poller(cast(Any, LOOP))


class Peer:
    def __init__(self) -> None:
        self.socket, far = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        far.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BYTES)
        self.far_end = far.detach()
        self.unsaid, self.said, self.heard = bytearray(), bytearray(), bytearray()
        self.listens, self.has_ended, self.heard_end = True, False, False

    def exchange(self) -> bool:
        """Tells whether any bytes moved."""
        before = len(self.said), len(self.heard)
        if self.unsaid and not self.has_ended:
            with suppress(BlockingIOError, ConnectionError):
                size = self.socket.send(self.unsaid)
                self.said += self.unsaid[:size]
                del self.unsaid[:size]
        if self.listens and not self.heard_end:
            with suppress(BlockingIOError, ConnectionError):
                self.heard += (data := self.socket.recv(2 * SOCKET_BYTES))
                self.heard_end = not data
        return before != (len(self.said), len(self.heard))

    def dribble(self, data: bytes, piece: int, wait: Callable[[], None]) -> None:
        for at in range(0, len(data), piece):
            self.unsaid += data[at : at + piece]
            wait()

    def shut(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.has_ended = self.heard_end = True
        self.socket.close()


class LoneLedger:
    lock = nullcontext()

    def ring(self) -> None: ...

    def add(self, name: str, amount: int) -> None: ...

    def others(self, name: str) -> list[int]:
        return []


class PairDialer:
    stage: ClassVar["Stage"]

    def __init__(self, loop: Loop, address: Address, caller: Any) -> None:
        ip_address(address.host)  # As the real one asks.
        self.caller = caller

    def dial(self) -> None:
        while self.caller.wanted():
            if self.stage.refusing or len(self.stage.copies) == MAX_COPIES:
                self.caller.unreachable()
            else:
                self.stage.copies.append(copy := Peer())
                self.caller.connected(copy.far_end)


vars(gateway.upstream)["Dialer"] = PairDialer


class Stage:
    def __init__(self) -> None:
        LOOP.rewind()
        PairDialer.stage = weakref.proxy(self)
        self._descriptors = _count_descriptors()
        self.clients: list[Peer] = []
        self.copies: list[Peer] = []
        self.refusing = False
        self.keyring = Keyring()
        self.gates = Gates(LOOP.time, LOOP.call_later, _reach, LoneLedger())
        self.gates.connect(_tell_policyd)
        self.table = Table(cast(Any, LOOP), self.gates, lambda routes: None)
        self.site = Site(PORT, self.keyring)

    def route(self, edge: Edge, *routes: Route) -> None:
        self.table.take(Routes(1, edge, routes))
        self.follow()

    def follow(self) -> None:
        plans = self.table.plans.by_port(self.table.head.edge)
        self.site.follow(self.table.head, plans.get(PORT) or Plan())

    def pool(self, service: str, *members: Member) -> None:
        self.gates.by_service[service].open(Pool(service, 1, members))

    def connect(self, proxied: bool = False) -> Peer:
        self.clients.append(client := Peer())
        visitor = Visitor(Wire(POLLER, client.far_end, True), self.site, b"")
        visitor.stand_for(Ends(CLIENT, PORT))
        welcome(visitor, self.site, proxied)
        return client

    def wait(self, seconds: float = 0) -> None:
        """Until nothing more happens within that time."""
        until = LOOP.time() + seconds
        for _ in range(MAX_TURNS):
            moved = [peer.exchange() for peer in self.clients + self.copies]
            if not LOOP.step(LOOP.time() if any(moved) else until) and not any(moved):
                return
        raise AssertionError("the gateway never comes to rest")

    def is_busy(self) -> bool:
        reports = [gate.report() for gate in self.gates.by_service.values()]
        return any(report.in_flight for report in reports)

    def strike(self) -> None:
        """With its peers gone, the gateway must let go of everything."""
        self.refusing = True
        for peer in self.clients + self.copies:
            peer.close()
        self.wait(1)
        assert not self.is_busy()
        self.gates.reroute(())
        self.wait(60)
        assert (POLLER.open, POLLER.clients, LOOP.timers) == (0, 0, [])
        assert _count_descriptors() == self._descriptors


def _reach(gate: Gate, member: Member) -> Upstream:
    return (Http2Upstream if member.http2 else Http1Upstream)(POLLER, gate, member)


def _tell_policyd(message: control.Message) -> None:
    """Whatever a stranger has sent, policyd must be able to read the report of it."""
    assert control.from_gateway().feed(control.encode(message)) == [message]


def _count_descriptors() -> int:
    return len(os.listdir("/proc/self/fd"))  # noqa: PTH208
