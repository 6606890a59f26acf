"""A daemon that is started again when it dies or hangs."""

import logging
import math
import signal
import time

from wakegate.state import StateFolder
from wakegate.supervision.backoff import Backoff
from wakegate.supervision.child import Child
from wakegate.supervision.pulse import Pulse

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 10
CHECKS = 6
"""Within the watchdog's time."""

log = logging.getLogger(__name__)


class Kept:
    def __init__(
        self, state: StateFolder, verb: str, arguments: list[str], watchdog_seconds: float
    ) -> None:
        self.verb = verb
        self.child: Child | None = None
        self.restart_at = math.inf
        self.check_at = 0.0
        self.was_ever_ready = False
        self._state = state
        self._arguments = arguments
        self._watchdog_seconds, self._pulse = watchdog_seconds, Pulse()
        self._backoff = Backoff(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)

    @property
    def alive(self) -> bool:
        return self.child is not None and self.child.code is None

    @property
    def ready(self) -> bool:
        """Only then has it begun to answer signals."""
        return self.child is not None and self.child.ready and self.alive

    def start(self, *flags: str) -> Child:
        if self.child:
            self.child.close()
        words = [self.verb, *flags, *self._arguments]
        self.child = Child(self._state, words, watchdog_seconds=self._watchdog_seconds)
        self.restart_at, self._pulse = math.inf, Pulse()
        return self.child

    def send(self, number: signal.Signals) -> None:
        if self.child:
            self.child.send(number)

    def check(self) -> None:
        """Kills it if it was ready, and has since stopped feeding the watchdog."""
        if (now := time.monotonic()) < self.check_at:
            return
        self.check_at = now + self._watchdog_seconds / CHECKS
        if self.child and self.ready and self._pulse.missed(self.child.beats) == CHECKS:
            log.error("%s has hung for %g s; killing it", self.verb, self._watchdog_seconds)
            self.child.send(signal.SIGKILL)

    def tend(self) -> None:
        """Restarts it if that is due. One that never was ready is left dead."""
        if not self.child:
            return
        self.was_ever_ready |= self.child.ready
        if time.monotonic() >= self.restart_at:
            self.start()
        elif self.was_ever_ready and not self.alive and self.restart_at == math.inf:
            pause = self._backoff.after_death()
            log.warning("%s %s; restarting it in %g s", self.verb, self.child.ending, pause)
            self.restart_at = self._backoff.until
