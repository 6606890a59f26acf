"""When to start again a process that has died."""

import math
import time

STEADY_SECONDS = 10
"""A process that lasted this long was not part of a crash loop."""


class Backoff:
    """The pause doubles for as long as the deaths make a loop."""

    def __init__(self, first_seconds: float, longest_seconds: float) -> None:
        self.until = -math.inf
        self._first = self._pause = first_seconds
        self._longest = longest_seconds

    def after_death(self) -> float:
        """Gives the pause."""
        now = time.monotonic()
        steady = now - self.until > STEADY_SECONDS
        self._pause = self._first if steady else min(2 * self._pause, self._longest)
        self.until = now + self._pause
        return self._pause

    def forget(self) -> None:
        self.until = -math.inf
