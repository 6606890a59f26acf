"""Puts a worker together, and answers policyd and the supervisor."""

import asyncio
import gc
import logging
import select
import signal
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import uvloop

from gateway.access_log import AccessLog, LogStyle
from gateway.causes import Cause, refusals
from gateway.folder import identity, load_routes, save_routes
from gateway.gate import Gate
from gateway.gates import Gates
from gateway.heap import keep_spare_memory
from gateway.http1_upstream import Http1Upstream
from gateway.http2_upstream import Http2Upstream
from gateway.keyring import Keyring
from gateway.link import Link, LocalLink
from gateway.listeners import Listeners
from gateway.poller import Poller
from gateway.table import Table
from gateway.upstream import Upstream
from gateway.workers.board import ANSWERED, BEATS, CONNECTIONS, Board, State
from gateway.workers.channel import CUT, RETIRE, STAND_DOWN, STOP, Channel
from gateway.workers.departure import Departure
from gateway.workers.figures import Clerk
from gateway.workers.ledger import BoardLedger
from gateway.workers.line import Line, NotYet
from gateway.workers.standing import Standing
from gateway.workers.turns import Turns
from protocols.control import (
    Amendment,
    FromPolicyd,
    Hello,
    Keys,
    Listening,
    Member,
    Pool,
    Routes,
    Seal,
    Welcome,
)
from protocols.http2 import library as http2

REOPEN_SECONDS = 1
ASK_AGAIN_SECONDS = 0.01
YOUNG_OBJECTS = 5000
"""Requests make no cycles. With Python's 700, a crowd's coming and going would set off collections,
and every few seconds a full one, which goes over every gate."""

log = logging.getLogger(__name__)


def run(
    board: Board, row: int, channel: Channel, lock: Path, policyd: Sequence[str], style: LogStyle
) -> None:
    """Returns when told to leave. `policyd` is a socket's path, or the words of a `Joining`."""

    async def serve(hello: Hello) -> None:
        await _Worker(board, row, Line(channel), lock.parent, hello, policyd, style).serve()

    keep_spare_memory()
    gc.set_threshold(YOUNG_OBJECTS)
    with identity(lock) as hello:
        uvloop.run(serve(hello))


def _reach(poller: Poller, gate: Gate, member: Member) -> Upstream:
    return (Http2Upstream if member.http2 else Http1Upstream)(poller, gate, member)


class _Worker:
    def __init__(
        self,
        board: Board,
        row: int,
        line: Line,
        folder: Path,
        hello: Hello,
        policyd: Sequence[str],
        style: LogStyle,
    ) -> None:
        self._loop = loop = asyncio.get_running_loop()
        self._board, self._row, self._words = board, row, board.words(row)
        self._line, self._folder = line, folder
        self._poller = Poller(loop)
        turns = Turns(board, row)
        self._gates, self._link = self._gates_and_link(hello, policyd)
        self._keyring = Keyring()
        self._listeners = Listeners(loop, self._poller, self._keyring, line, turns)
        self._standing = Standing(loop, line, turns, self._accept)
        self._clerk = Clerk(board, row)
        self._table = Table(loop, self._gates, partial(save_routes, folder, row=row))
        self._access_log = AccessLog(loop, style, remote=not isinstance(self._link, LocalLink))
        self._vouched = False
        self._problems: list[str] = []
        self._reopening: asyncio.TimerHandle | None = None
        self._departure = Departure(self._poller, self._listeners, self._gates, self._table)

    def _gates_and_link(self, hello: Hello, policyd: Sequence[str]) -> tuple[Gates, Link]:
        reach, ledger = partial(_reach, self._poller), BoardLedger(self._board, self._row)
        surroundings = time.monotonic, self._loop.call_later, reach, ledger
        ends = hello, self._hear, self._lose_policyd
        if len(policyd) == 1:
            return Gates(*surroundings), LocalLink(policyd[0], *ends)
        from gateway.remote.gates import LeasedGates
        from gateway.remote.joining import Joining
        from gateway.remote.link import RemoteLink

        gates = LeasedGates(*surroundings, partial(time.clock_gettime, time.CLOCK_BOOTTIME))
        return gates, RemoteLink(Joining(*policyd), gates, *ends)

    async def serve(self) -> None:
        for order in (STAND_DOWN, RETIRE, STOP, CUT):
            self._loop.add_signal_handler(order, self._leave, order)
        self._loop.add_signal_handler(signal.SIGINT, self._leave, STOP)
        self._loop.add_signal_handler(signal.SIGHUP, lambda: None)  # The file is policyd's.
        if not http2.AVAILABLE:
            log.warning("%s", http2.MISSING)
        self._take_saved_routes()
        bell = select.epoll()
        bell.register(self._board.bell, select.EPOLLIN | select.EPOLLET)
        self._loop.add_reader(bell.fileno(), self._heed, bell)
        linking = asyncio.create_task(self._link.keep_up())
        try:
            await self._departure.wait()
            self._note_figures()
            linking.cancel()
            await self._link.part()
        finally:
            linking.cancel()
            self._link.close()
            self._access_log.close()

    def _take_saved_routes(self) -> None:
        if (saved := load_routes(self._folder)) and self._table.take(saved):
            self._open_ports()

    def _heed(self, bell: select.epoll) -> None:
        bell.poll(0)
        self._words[BEATS] += 1
        self._words[CONNECTIONS] = self._poller.clients
        self._gates.look_for_slots()
        self._standing.review()
        if (census := self._board.census) != self._words[ANSWERED]:
            self._note_figures()
            self._words[ANSWERED] = census

    def _note_figures(self) -> None:
        # With no routes, it would wipe out what its row has counted for the services.
        if self._table.head.serial:
            causes = {cause.name.lower(): refusals[cause] for cause in Cause}
            state = self._poller.clients, len(self._listeners), self._gates.policyd_present
            self._clerk.note(self._gates.by_service, causes, *state, self._access_log.dropped)

    def _hear(self, message: FromPolicyd) -> None:
        match message:
            case Welcome():
                log.info("connected to policyd")
                self._gates.connect(self._link.send)
            case Routes():
                if self._table.take(message):
                    self._vouched = True
                    self._rerouted()
            case Amendment():
                self._table.amend(message)
                self._rerouted()
            case Keys():
                self._keyring.replace(message)
            case Pool(service) if service in self._gates.by_service:
                self._gates.by_service[service].open(message)
                self._standing.heard_of(service)
            case Seal(service) if service in self._gates.by_service:
                self._gates.by_service[service].seal(message)

    def _lose_policyd(self, reason: str) -> None:
        if self._gates.policyd_present:
            log.info("disconnected from policyd")
        self._gates.disconnect()
        self._table.drop_parts()
        self._standing.unlinked(reason)

    def _rerouted(self) -> None:
        self._standing.expect(self._gates.by_service)
        self._open_ports()
        if not self._departure.begun:
            self._table.save_soon()

    def _open_ports(self) -> None:
        if self._reopening:
            self._reopening.cancel()
        head = self._table.head
        self._access_log.follow(head.edge)
        try:
            plans = self._table.plans.by_port(head.edge)
            problems = self._listeners.arrange(head, plans, self._vouched)
        except NotYet:
            self._reopening = self._loop.call_later(ASK_AGAIN_SECONDS, self._open_ports)
            return
        if problems:
            self._reopening = self._loop.call_later(REOPEN_SECONDS, self._open_ports)
        for problem in problems:
            if problem not in self._problems:
                log.error("%s", problem)
        self._problems = problems
        self._link.send(Listening(head.serial, tuple(problems)))
        if self._vouched:
            # One port in use must not keep the other services down. With none there is no point.
            self._standing.routed(problems[0] if problems and not len(self._listeners) else "")

    def _accept(self) -> None:
        if not self._departure.begun:
            self._board.set_state(self._row, State.ACCEPTING)
            self._listeners.accept()

    def _leave(self, order: signal.Signals) -> None:
        is_news = not self._departure.begun
        self._board.set_state(self._row, State.LEAVING)
        self._departure.begin(order)
        if is_news:
            self._table.flush()
            self._line.tell("leaving")
            self._board.ring()  # A worker that is not ready may now be the only one.
