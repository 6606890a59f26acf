"""Brings both daemons up, keeps them up, and takes them down in the right order."""

import logging
import math
import signal
import time
from collections.abc import Callable
from contextlib import closing

from policyd.signals import OWN_RUNTIMES, TAKE_COPIES_ALONG
from wakegate.daemon import Manager
from wakegate.failures import Failure
from wakegate.state import StateFolder
from wakegate.supervision.events import Events
from wakegate.supervision.kept import Kept

START_SECONDS = 60
WATCHDOG_SECONDS = 30
"""As in the systemd units. A shorter one of our own is passed on."""

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, state: StateFolder, source: list[str], manager: Manager) -> None:
        self._state, self._manager = state, manager
        self._policyd = self._keep("policyd", source)
        self._gateway = self._keep("gateway", [])
        self._events = Events()
        self._stopping = False
        self._reload_due = False
        self._hurried = 0

    def run(self, when_up: Callable[[], None]) -> None:
        """Returns when told to stop. Raises a Failure if a daemon cannot be brought up."""
        try:
            # One after the other: policyd checks that the ports are free before any is opened.
            if self._bring_up(self._policyd) and self._bring_up(self._gateway):
                when_up()
                self._until(lambda: self._stopping)
        finally:
            # A start that policyd refused changes nothing, not even for an earlier run's copies.
            copies_are_ours = self._stopping or self._policyd.was_ever_ready
            self._stopping = True
            self._take_down(copies_are_ours)

    def _keep(self, verb: str, arguments: list[str]) -> Kept:
        seconds = min(WATCHDOG_SECONDS, 2 * self._manager.watchdog_seconds)
        return Kept(self._state, verb, arguments, seconds)

    def _bring_up(self, daemon: Kept) -> bool:
        child = daemon.start("--first-start")
        self._until(lambda: child.ready or not daemon.alive or self._stopping, START_SECONDS)
        if child.ready or self._stopping:
            return not self._stopping
        if child.code is None:
            child.send(signal.SIGKILL)
            raise Failure(f"{daemon.verb} was not ready within {START_SECONDS} s")
        if child.code <= 0:
            raise Failure(f"{daemon.verb} {child.ending} before it was ready")
        raise SystemExit(child.code)  # It has said why.

    def _take_down(self, copies_too: bool) -> None:
        # The gateway goes last: it carries the open requests that the drain waits for.
        self._end_policyd()
        if copies_too and self._hurried < 2 and self._copies_are_left():
            # policyd was down, or not yet up. This one needs no file, which may be bad by now.
            self._policyd = self._keep("policyd", ["--no-services"])
            self._policyd.start()
            self._until(lambda: self._policyd.ready or not self._policyd.alive, START_SECONDS)
            self._end_policyd()
        self._end(self._gateway, signal.SIGTERM)
        if copies_too and self._copies_are_left():
            raise Failure("some copies may still be running; the next run will find them")

    def _end_policyd(self) -> None:
        self._end(self._policyd, TAKE_COPIES_ALONG if self._policyd.ready else signal.SIGTERM)

    def _end(self, daemon: Kept, number: signal.Signals) -> None:
        """Each daemon bounds its own drain, by the settings that it alone knows."""
        daemon.send(number)
        self._until(lambda: not daemon.alive)

    def _copies_are_left(self) -> bool:
        from policyd.store import Journal, StoreError  # 2 MiB, that only the end needs.

        if not self._state.journal.exists():
            return False
        try:
            with closing(Journal(self._state.journal)) as journal:
                return any(copy.runtime in OWN_RUNTIMES for copy in journal.copies())
        except StoreError as error:
            log.error("%s", error)
            return False

    def _until(self, done: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        daemons = (self._policyd, self._gateway)
        while not done() and (now := time.monotonic()) < deadline:
            restarts = [] if self._stopping else [daemon.restart_at for daemon in daemons]
            checks = [self._manager.watchdog_due, *(daemon.check_at for daemon in daemons)]
            children = [daemon.child for daemon in daemons if daemon.child]
            for number in self._events.wait(children, min(deadline, *checks, *restarts) - now):
                self._answer(number)
            self._manager.feed_watchdog()
            for daemon in daemons:
                daemon.check()
            if not self._stopping:
                self._tend()

    def _tend(self) -> None:
        if self._reload_due and self._policyd.ready:
            self._reload_due = False
            self._policyd.send(signal.SIGHUP)
        self._policyd.tend()
        self._gateway.tend()

    def _answer(self, number: int) -> None:
        if number == signal.SIGHUP and self._events.terminal_was_closed:
            self._stopping = True
        elif number == signal.SIGHUP:
            self._reload_due = True
        elif number == signal.SIGINT and self._stopping:
            self._hurry()
        elif number in (signal.SIGINT, signal.SIGTERM) and not self._stopping:
            self._stopping = True
            hint = "; Ctrl-C again cuts them short" if number == signal.SIGINT else ""
            log.info("stopping once open requests have finished%s", hint)

    def _hurry(self) -> None:
        self._hurried += 1
        self._gateway.send(signal.SIGKILL)
        if self._hurried == 1:
            log.info("open requests were cut; Ctrl-C again leaves without waiting for the copies")
        else:
            self._policyd.send(signal.SIGKILL)
