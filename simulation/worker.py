"""A gateway's worker: the real gates, table, link, lease and shared counts, with no sockets."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from gateway.gate import Gate
from gateway.gates import Gates
from gateway.remote.gates import LeasedGates
from gateway.table import Table
from gateway.workers.board import State
from gateway.workers.ledger import BoardLedger
from gateway.workers.line import Line
from gateway.workers.standing import Standing
from gateway.workers.turns import Turns
from protocols.control import (
    Amendment,
    FromPolicyd,
    Listening,
    Member,
    Pool,
    Routes,
    Seal,
    Welcome,
)
from simulation.clients import Way
from simulation.clock import Call
from simulation.link import LeasedLink, PretendLink
from simulation.stage import Stage

if TYPE_CHECKING:
    from simulation.gateways import Gateway
    from simulation.site import Site

DRAIN_POLL_SECONDS = 0.3


class Worker:
    def __init__(self, gateway: "Gateway", name: str, row: int) -> None:
        self.gateway, self.name, self.row = gateway, name, row
        self.stage: Stage = gateway.stage
        self.site: Site = gateway.site
        self.alive = True
        self.paused_seconds = 0.0
        self._backlog: list[Call] | None = None
        """What falls due while it is paused."""
        loop, board = cast(asyncio.AbstractEventLoop, self), gateway.board
        parts = self.time, self.call_later, self._reach, BoardLedger(board, row)
        self.gates: Gates = LeasedGates(*parts, self.time) if gateway.remote else Gates(*parts)
        self._table = Table(loop, self.gates, gateway.save_routes)
        self._standing = Standing(loop, cast(Line, self), Turns(board, row), self._accept)
        if gateway.saved_routes:
            self._table.take(gateway.saved_routes)
        self.link = (LeasedLink if gateway.remote else PretendLink)(self, self._hear, self._lose)
        self.call_later(0, self.link.dial)

    def __str__(self) -> str:
        return self.name

    @property
    def accepts(self) -> bool:
        return self.gateway.board.state(self.row) == State.ACCEPTING and self._backlog is None

    @property
    def is_cut_off(self) -> bool:
        connection = self.link.connection
        return not connection or connection.down.lags or not self.gateway.path.is_open

    @property
    def has_heard_all(self) -> bool:
        connection = self.link.connection
        return bool(connection and connection.down.is_empty and self.gates.policyd_present)

    # As its event loop

    def time(self) -> float:
        return self.stage.clock.now * self.gateway.clock_rate

    def call_later(self, seconds: float, callback: Callable[..., object], /, *args: Any) -> Call:
        call = Call(callback, args)
        self.stage.clock.call_later(seconds / self.gateway.clock_rate, self.run, call)
        return call

    def run(self, call: Call) -> None:
        if self._backlog is not None:
            self._backlog.append(call)
        elif self.alive and call.callback:
            call.callback(*call.arguments)
            self.site.oracle.count_queues(self.gateway)

    def pause(self, seconds: float) -> None:
        if self._backlog is None:
            self._backlog = []
            self.paused_seconds += seconds
            self.stage.clock.call_later(seconds, self._resume)

    def _resume(self) -> None:
        backlog, self._backlog = self._backlog or [], None
        if self.alive and self.accepts and not self.stage.calm:  # Traffic may come before a timer.
            self.site.request(self.stage.dice.choice(self.site.scenario.apps), self)
        for call in backlog:
            self.run(call)

    # As its supervisor sees it

    def tell(self, news: str, trouble: str = "") -> None:
        if news == "ready":
            self.gateway.ready(self)

    def heed_bell(self) -> None:
        self.gates.look_for_slots()
        self._standing.review()

    def retire(self) -> None:
        """It takes no more, and exits when it is empty."""
        self.gateway.board.set_state(self.row, State.LEAVING)
        if self.site.oracle.open_at(self):
            self.call_later(DRAIN_POLL_SECONDS, self.retire)
        else:
            self.link.take_leave()
            self.gateway.end(self)

    def _accept(self) -> None:
        if self.gateway.board.state(self.row) == State.STARTING:
            self.gateway.board.set_state(self.row, State.ACCEPTING)

    def _reach(self, gate: Gate, member: Member) -> Way:
        return Way(self, gate, member)

    def _hear(self, message: FromPolicyd) -> None:
        match message:
            case Welcome():
                self.gates.connect(self.link.send)
            case Routes():
                if self._table.take(message):
                    self._rerouted()
            case Amendment():
                self._table.amend(message)
                self._rerouted()
            case Pool(service) if service in self.gates.by_service:
                self.gates.by_service[service].open(message)
                self._standing.heard_of(service)
            case Seal(service) if service in self.gates.by_service:
                (gate := self.gates.by_service[service]).seal(message)
                self.stage.count("seals refused" if gate._pool else "seals agreed to")

    def _rerouted(self) -> None:
        self._standing.expect(self.gates.by_service)
        self.link.send(Listening(self._table.head.serial))
        self._standing.routed("")
        self._table.save_soon()

    def _lose(self, reason: str) -> None:
        self.gates.disconnect()
        self._table.drop_parts()
        self._standing.unlinked(reason)
