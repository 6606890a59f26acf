"""The gateway's real link, over a make-believe connection."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from gateway.link import FIRST_REDIAL_SECONDS, REFUSED_SECONDS, Link
from gateway.remote.gates import LeasedGates
from gateway.remote.renewal import Renewal
from protocols.control import AMENDMENTS, VERSION, Farewell, FromPolicyd, Hello, Message
from simulation.clock import Call
from simulation.network import Connection
from simulation.words import said

if TYPE_CHECKING:
    from simulation.worker import Worker

REDIAL_SECONDS = 0.4


class PretendLink(Link):
    """It is its own transport, and dials by the worker's timers."""

    def __init__(
        self, worker: "Worker", hear: Callable[[FromPolicyd], None], lost: Callable[[str], None]
    ) -> None:
        amends = frozenset({AMENDMENTS} if worker.stage.chance(0.9) else ())  # Or it is older.
        super().__init__(Hello(VERSION, worker.name, worker.name, amends), hear, lost)
        self.connection: Connection | None = None
        self.barred_until = 0.0
        self._worker, self._stage = worker, worker.stage

    def dial(self) -> None:
        worker, stage = self._worker, self._stage
        policyd, path = worker.site.policyd, worker.gateway.path
        if not (policyd.listening and path.is_open and stage.clock.now >= self.barred_until):
            self._lost("cannot reach policyd")
            worker.call_later(REDIAL_SECONDS * stage.dice.random(), self.dial)
            return
        self.connection = connection = Connection(stage, path)
        connection.down.reader = lambda data: worker.run(Call(self._receive, (connection, data)))
        policyd.accept(connection, worker.name, worker.gateway.remote)
        self.connection_made(cast(asyncio.Transport, self))

    async def _dial(self) -> None:
        raise NotImplementedError("`dial` stands in")

    def _open(self, transport: asyncio.Transport) -> None:
        self.send(self._hello)

    def take_leave(self) -> None:
        pass

    def send(self, message: Message) -> None:
        if self.connection:
            self._stage.tell(self._worker, said(message))
        super().send(message)

    def _receive(self, connection: Connection, data: bytes) -> None:
        if connection is self.connection:
            self.data_received(data) if data else self.abort()

    # As the transport

    def write(self, data: bytes) -> None:
        assert self.connection
        self.connection.up.write(data)

    def is_closing(self) -> bool:
        return not self.connection

    def get_write_buffer_size(self) -> int:
        return 0

    def abort(self) -> None:
        if self.connection:
            self.connection.up.close()
            self.connection = None
            self._worker.call_later(0, self._redial)

    def _redial(self) -> None:
        self._stage.tell(self._worker, "has lost its link")
        self.connection_lost(None)
        pause = REFUSED_SECONDS if self._complaint else FIRST_REDIAL_SECONDS
        self._worker.call_later(pause, self.dial)


class LeasedLink(PretendLink):
    def __init__(
        self, worker: "Worker", hear: Callable[[FromPolicyd], None], lost: Callable[[str], None]
    ) -> None:
        self._gates = cast(LeasedGates, worker.gates)
        self._renewal = Renewal(self._gates, hear, self.send, lambda reason: self.abort())
        super().__init__(worker, self._renewal.hear, lost)

    def _open(self, transport: asyncio.Transport) -> None:
        self._renewal.begin()
        super()._open(transport)

    def take_leave(self) -> None:
        self._renewal.end()
        self._gates.report()
        self._gates.give_up()
        self.send(Farewell())

    def connection_lost(self, exc: Exception | None) -> None:
        self._renewal.end()
        super().connection_lost(exc)
