"""Keeps the wanted number of workers, and replaces them all on an upgrade."""

import logging
import math
import signal
import time
from collections.abc import Callable

from gateway.workers.board import Board
from gateway.workers.channel import RETIRE, STAND_DOWN
from wakegate.failures import Failure
from wakegate.supervision.backoff import Backoff
from wakegate.supervision.child import ending
from wakegate.supervision.gateway.part import RESTART_SECONDS
from wakegate.supervision.gateway.worker import Worker

UPGRADE_SECONDS = 30

log = logging.getLogger(__name__)


class Crew:
    def __init__(self, board: Board, hire: Callable[[int], Worker]) -> None:
        self.wanted = 1
        self.alive: list[Worker] = []
        self.current: list[Worker] = []
        """Those that count toward `wanted`."""
        self._board, self._hire = board, hire
        self._backoff = Backoff(*RESTART_SECONDS)
        self._predecessors: list[Worker] = []
        self._report: Callable[[str], None] | None = None
        self._upgrade_deadline = math.inf
        self._ever_worked = False

    @property
    def upgrading(self) -> bool:
        return self._report is not None

    @property
    def due(self) -> float:
        """When it must be tended, if nothing happens before."""
        short = len(self.current) < self.wanted and self._board.free_row() is not None
        return min(self._upgrade_deadline, self._backoff.until if short else math.inf)

    def all_told(self, *news: str) -> bool:
        """Each has told one of these."""
        told = (worker.news.keys() & news for worker in self.current)
        return len(self.current) >= self.wanted and all(told)

    def upgrade(self, report: Callable[[str], None]) -> None:
        """`report` gets the reason if it fails, and otherwise an empty one."""
        self._predecessors, self.current = self.current, []
        self._report, self._upgrade_deadline = report, time.monotonic() + UPGRADE_SECONDS
        self._backoff.forget()

    def dismiss(self, order: signal.Signals) -> None:
        if self.upgrading:
            self._end_upgrade("the gateway is stopping")
        self.wanted, self.current = 0, []
        for worker in self.alive:
            worker.dismiss(order)

    def tend(self) -> None:
        self._ever_worked |= any(worker.news for worker in self.alive)
        for worker in list(self.alive):
            if (code := worker.process.poll()) is not None:
                worker.bury()
                self.alive.remove(worker)
                self._lose(worker, f"{worker} {ending(code)}")
            elif "leaving" in worker.news:
                self._lose(worker, f"{worker} was told to stop")
        while len(self.current) > self.wanted:
            self.current.pop().dismiss(STAND_DOWN)
        if self.upgrading:
            self._judge_upgrade()
        while len(self.current) < self.wanted and time.monotonic() >= self._backoff.until:
            if (row := self._board.free_row()) is None:
                break
            try:
                self.alive.append(self._hire(row))
            except OSError as error:
                self._miss(f"cannot start a worker: {error}")
            else:
                self.current.append(self.alive[-1])

    def _lose(self, worker: Worker, how: str) -> None:
        if worker in self._predecessors:
            self._predecessors.remove(worker)
            log.warning("%s", how)
        elif worker in self.current:
            self.current.remove(worker)
            self._miss(how)

    def _miss(self, how: str) -> None:
        if self.upgrading:
            self._end_upgrade(f"{how}; see the gateway's log")
        elif self._ever_worked:
            log.warning("%s; starting another in %g s", how, self._backoff.after_death())
        else:
            raise Failure(f"{how} before the gateway was ready")

    def _judge_upgrade(self) -> None:
        if troubles := [text for worker in self.current for text in worker.news.values() if text]:
            self._end_upgrade(troubles[0])
        elif self.all_told("ready"):
            self._end_upgrade("")
        elif time.monotonic() >= self._upgrade_deadline:
            self._end_upgrade(f"the new workers were not ready within {UPGRADE_SECONDS} s")

    def _end_upgrade(self, reason: str) -> None:
        if reason:
            log.error("the upgrade failed: %s", reason)
            for worker in self.current:
                worker.dismiss(STAND_DOWN)
            self.current = self._predecessors
        else:
            log.info("upgraded; the old workers are finishing their connections")
            for worker in self.alive:
                if worker not in self.current:
                    worker.dismiss(RETIRE)
        if self._report:
            self._report(reason)
        self._predecessors, self._report, self._upgrade_deadline = [], None, math.inf
