"""Keeps a scrape out of the way of wakes."""

import math
import time

import trio

from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import Phase

WORK_SECONDS = 0.0003
PAUSE_SECONDS = 0.002
"""A wake takes many turns of the loop. After a mere checkpoint, it would wait in each."""
QUICK_WAKE_SECONDS = 0.3
"""A scrape could take the core from a starting app. One that starts slower would not feel it."""
PATIENCE_SECONDS = 1


class Rush:
    """The time just after a copy began to start or thaw."""

    def __init__(self) -> None:
        self.until = -math.inf

    def notice(self, facts: Facts) -> None:
        for copy in facts.copies:
            if copy.phase in (Phase.STARTING, Phase.THAWING):
                self.until = max(self.until, copy.since + QUICK_WAKE_SECONDS)


class Pace:
    """That of one scrape."""

    def __init__(self, rush: Rush) -> None:
        self._rush = rush
        self._patient_until = trio.current_time() + PATIENCE_SECONDS
        self._resumed = time.perf_counter()

    async def give_way(self) -> None:
        wait = min(self._rush.until, self._patient_until) - trio.current_time()
        if wait > 0 or time.perf_counter() - self._resumed >= WORK_SECONDS:
            await trio.sleep(max(wait, PAUSE_SECONDS))
            self._resumed = time.perf_counter()
