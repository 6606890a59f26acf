"""How a worker leaves, once it is told to: by when, and what becomes of its connections."""

import asyncio
import math
import signal
import time

from gateway.causes import Cause
from gateway.gate import Gate
from gateway.gates import Gates
from gateway.listeners import Listeners
from gateway.poller import Poller
from gateway.table import Table
from gateway.workers.channel import CUT, RETIRE, STAND_DOWN

POLL_SECONDS = 0.05
LAST_CALL_SECONDS = 1
"""Before the deadline, idle connections are closed in good order, and the held are refused."""


class Departure:
    def __init__(self, poller: Poller, listeners: Listeners, gates: Gates, table: Table) -> None:
        self._poller, self._listeners, self._gates, self._table = poller, listeners, gates, table
        self._ordered = asyncio.Event()
        self._deadline = math.inf

    @property
    def begun(self) -> bool:
        return self._ordered.is_set()

    def begin(self, order: signal.Signals) -> None:
        """A further order can only bring the deadline forward."""
        seconds = {STAND_DOWN: math.inf, CUT: 0}.get(order, self._drain_seconds)
        if order == RETIRE:  # What is held has its whole wait, and then its time to finish.
            seconds += max(map(Gate.longest_wait, self._gates.by_service.values()), default=0)
        self._deadline = min(self._deadline, time.monotonic() + seconds)
        self._listeners.close(patient=order in (STAND_DOWN, RETIRE))
        self._ordered.set()

    async def wait(self) -> None:
        """Until it has begun, and the last connection has ended or been cut."""
        await self._ordered.wait()
        called = False
        while self._poller.clients and (left := self._deadline - time.monotonic()) > 0:
            if not called and left < min(LAST_CALL_SECONDS, self._drain_seconds / 2):
                called = True
                self._call_last()
            await asyncio.sleep(POLL_SECONDS)
        if self._poller.clients:
            self._cut()

    @property
    def _drain_seconds(self) -> float:
        return self._table.head.edge.drain_seconds

    def _call_last(self) -> None:
        self._listeners.close()
        for gate in self._gates.by_service.values():
            gate.expel_all(Cause.WAIT_OVER, 1)

    def _cut(self) -> None:
        self._poller.abort()
        for gate in self._gates.by_service.values():
            if gate.calls:
                gate.calls.cut_off()
