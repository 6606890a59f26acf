"""The gateway's main process: it answers signals, systemd and `--upgrade`."""

import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from gateway.workers.board import Board
from gateway.workers.channel import CUT, SAVED_ROUTES, STOP, Port
from wakegate.daemon import Manager
from wakegate.failures import Failure
from wakegate.supervision.events import Events, Source
from wakegate.supervision.gateway.crew import Crew
from wakegate.supervision.gateway.exporter import Exporter
from wakegate.supervision.gateway.ports import Ports
from wakegate.supervision.gateway.worker import CHECK_SECONDS, Worker

UPGRADED = "upgraded"
"""Any other answer to a caller is the reason for a failure."""


class GatewaySupervisor:
    def __init__(self, folder: Path, policyd: Sequence[str], manager: Manager) -> None:
        self._folder, self._policyd, self._manager = folder, policyd, manager
        self._ports = Ports(manager)
        self._events = Events()
        self._board = Board.create()
        self._crew = Crew(self._board, self._hire)
        self._exporter = Exporter(self._board)
        self._vouched = self._routed = self._announced = self._stopping = False
        self._check_at = 0.0
        self._trouble = ""

    def run(self, callers: socket.socket, awaits_policyd: bool) -> None:
        """Returns when told to stop. The caller has the folder to itself."""
        for stale in self._folder.glob("*.alive"):
            stale.unlink()
        if awaits_policyd:  # It is up, perhaps on another file than the one that these came from.
            with suppress(OSError):
                (self._folder / SAVED_ROUTES).unlink()
        door = _Door(callers, self._upgrade)
        try:
            self._crew.tend()
            while self._crew.alive or not self._stopping:
                self._wait(door)
                self._crew.tend()
                self._exporter.tend()
                self._check()
                self._settle_start(awaits_policyd)
        finally:
            self._exporter.end_process()
            for worker in self._crew.alive:
                worker.process.kill()
                worker.process.wait()
        if self._trouble:
            raise Failure(self._trouble)

    def _wait(self, door: Source) -> None:
        sources: list[Source] = [worker for worker in self._crew.alive if worker.connected]
        if self._announced and not self._crew.upgrading:  # Other callers wait their turn.
            sources.append(door)
        due = min(self._check_at, self._crew.due, self._exporter.due, self._manager.watchdog_due)
        for number in self._events.wait(sources, due - time.monotonic()):
            if number in (signal.SIGTERM, signal.SIGINT):  # SIGHUP is about policyd's file.
                self._stop()

    def _hire(self, row: int) -> Worker:
        return Worker(self._board, row, self._ports, self._folder, self._policyd, self._arranged)

    def _arranged(self, workers: int, metrics: list[Port], vouched: bool) -> None:
        """Saved routes may be out of date, so they close nothing, and overrule nobody."""
        self._vouched |= vouched
        if vouched or not self._vouched:
            self._crew.wanted = workers
            self._exporter.serve([held.socket for held in map(self._ports.find, metrics) if held])
        if vouched:
            self._ports.close_unused()

    def _check(self) -> None:
        self._manager.feed_watchdog()
        if time.monotonic() >= self._check_at:
            self._check_at = time.monotonic() + CHECK_SECONDS
            for worker in self._crew.alive:
                worker.check()
            self._board.ring()

    def _settle_start(self, awaits_policyd: bool) -> None:
        for worker in self._crew.current:
            if not self._routed and "routed" in worker.news:
                self._routed = True
                if trouble := worker.news["routed"]:
                    # They are seen out, and not killed, so that a remote one gives its lease back.
                    self._trouble, self._stopping = trouble, True
                    self._crew.dismiss(CUT)
        enough = ["routed"] if awaits_policyd else ["routed", "unlinked"]
        if not self._announced and not self._stopping and self._crew.all_told(*enough):
            self._announced = True
            self._manager.notify("READY=1")

    def _upgrade(self, caller: socket.socket) -> None:
        if self._stopping:
            self._report(caller, "the gateway is stopping")
        else:
            self._crew.upgrade(partial(self._report, caller))

    def _report(self, caller: socket.socket, reason: str) -> None:
        if not reason:
            self._exporter.end_process()  # The next runs the new code.
        with caller, suppress(OSError):
            caller.send((reason or UPGRADED).encode(), socket.MSG_DONTWAIT)

    def _stop(self) -> None:
        if not self._stopping:
            self._manager.notify("STOPPING=1")
            self._ports.let_go()  # First, so that each port closes with its last worker.
        self._crew.dismiss(CUT if self._stopping else STOP)
        self._stopping = True


class _Door:
    """To connect is to ask for an upgrade."""

    def __init__(self, callers: socket.socket, admit: Callable[[socket.socket], None]) -> None:
        self._callers, self._admit = callers, admit
        callers.setblocking(False)

    def fileno(self) -> int:
        return self._callers.fileno()

    def hear(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            self._admit(self._callers.accept()[0])
