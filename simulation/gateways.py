"""A gateway: the real shared memory, and a supervisor that replaces the workers that die."""

import os
from itertools import count
from typing import TYPE_CHECKING

from gateway.workers.board import Board, State
from protocols.control import Routes
from simulation.network import Path
from simulation.worker import Worker

if TYPE_CHECKING:
    from simulation.site import Site

CLOCK_RATES = (0.92, 1, 1.08)
"""Of a remote machine. The manual allows 9%."""


class Gateway:
    def __init__(self, site: "Site", name: str, size: int, remote: bool) -> None:
        self.site, self.stage, self.name, self.remote = site, site.stage, name, remote
        self.path = Path(self.stage)
        self.clock_rate = self.stage.dice.choice(CLOCK_RATES) if remote else 1
        self.workers: list[Worker] = []
        self.saved_routes: Routes | None = None
        self.board = Board.create()
        self.board.ring = self._ring  # type: ignore[method-assign]
        self._serials = count(1)
        self._successions: dict[Worker, Worker] = {}
        """By new worker, the one that retires when it is ready."""
        self._retired: list[Worker] = []
        for _ in range(size):
            self._spawn()

    def close(self) -> None:
        for worker in self.workers:  # Or an error of theirs would hide the one that ended the run.
            worker.alive = False
        os.close(self.board.memory)
        os.close(self.board.bell)

    def save_routes(self, routes: Routes) -> None:
        self.saved_routes = routes

    def upgrade(self) -> None:
        if not self._successions:
            for old in [worker for worker in self.workers if worker not in self._retired]:
                self._successions[self._spawn()] = old

    def ready(self, worker: Worker) -> None:
        if old := self._successions.pop(worker, None):
            self._retired.append(old)
            old.call_later(0, old.retire)

    def end(self, worker: Worker) -> None:
        self.stage.tell(worker, "is gone")
        worker.alive = False
        self.workers.remove(worker)
        self.site.oracle.lose_connections(worker)
        worker.link.abort()
        if self.remote:
            self.site.abandon_leases(self.path.longest_delay())
        self.stage.clock.call_later(self.stage.seconds(0.001, 0.05), self.board.clear, worker.row)
        in_upgrade = [new for new, old in self._successions.items() if worker in (new, old)]
        for new in in_upgrade:  # The other of the two stays.
            del self._successions[new]
        if not in_upgrade and worker not in self._retired:
            self.stage.clock.call_later(self.stage.seconds(0.05, 1), self._spawn)

    def _spawn(self) -> Worker:
        row = self.board.free_row()
        assert row is not None
        self.board.set_state(row, State.STARTING)
        self.workers.append(Worker(self, f"{self.name}/{next(self._serials)}", row))
        return self.workers[-1]

    def _ring(self) -> None:
        for worker in self.workers:
            worker.call_later(self.stage.seconds(1e-4, 2e-3), worker.heed_bell)
