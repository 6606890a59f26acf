"""Notes which services have stirred, and whether a wake is under way."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import trio

from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import Phase

QUICK_SECONDS = 0.3
"""A wake that takes longer is not waited for, and so is seen while it lasts."""
AFTER_SECONDS = 0.05
"""For the reply to the request that was held."""
LOOK_SECONDS = 0.02


class Stirrings:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._waking_since: dict[str, float] = {}
        self._woken_at = -math.inf
        self._overlooked: Collection[str] = ()

    def note(self, facts: Facts) -> None:
        """A wake waits for this."""
        if facts.name not in self._overlooked:
            self._names.add(facts.name)
        if facts.copies and facts.in_phase(Phase.STARTING, Phase.THAWING):
            self._waking_since.setdefault(facts.name, trio.current_time())
        elif facts.name in self._waking_since:
            del self._waking_since[facts.name]
            self._woken_at = trio.current_time()

    def take(self) -> set[str]:
        names, self._names = self._names, set()
        return names

    @contextmanager
    def overlooking(self, names: Collection[str]) -> Iterator[None]:
        """To look at a service settles it, which would pass for news."""
        self._overlooked = names
        try:
            yield
        finally:
            self._overlooked = ()

    async def calm(self, patience: float) -> float:
        """Lets all else have a turn, and waits out quick wakes. Gives the patience that is left."""
        await trio.lowlevel.checkpoint()
        while patience > 0 and self._is_waking():
            await trio.sleep(LOOK_SECONDS)
            patience -= LOOK_SECONDS
        return patience

    def _is_waking(self) -> bool:
        latest = next(reversed(self._waking_since.values()), -math.inf)
        return trio.current_time() < max(latest + QUICK_SECONDS, self._woken_at + AFTER_SECONDS)
