"""History as it is read: what is stored, with what has yet to be."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import trio

from policyd.history.track import MAX_AGE_SECONDS, MAX_SPANS, Track
from policyd.history.wakes import Wake
from policyd.store import StoreError
from policyd.store.history import HistoryStore

POLICYD = ""
"""The name of the track that tells when policyd ran."""
AT_ONCE = 20
"""Services that are written before everything else gets a turn."""
PRUNE_SECONDS = 600
MAX_UNWRITTEN_WAKES = 5
MAX_UNWRITTEN_TURNS = 100
"""Both for each service, while the disk fails."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Draft:
    wakes: dict[int, Wake] = field(default_factory=dict)
    turns: list[tuple[bool, float]] = field(default_factory=list)


class Archive:
    def __init__(self, store: HistoryStore, wall_clock: Callable[[], float]) -> None:
        self.presence = Track(wall_clock(), [wall_clock()])
        """When policyd ran."""
        self._store = store
        self._wall_clock = wall_clock
        self._drafts = defaultdict[str, _Draft](_Draft)
        self._void: set[str] = set()
        """What is stored under these names is a forerunner's."""
        self._pruned_at = -math.inf
        self._last_id = 0
        self.failing = False

    def resume(self, names: Collection[str]) -> tuple[list[str], float]:
        """Gives those that the last policyd left awake, and when it was last seen."""
        last_seen = now = self._wall_clock()
        try:
            self._last_id = self._store.last_id()
            if (before := self._store.track(POLICYD)) and before.edges:
                last_seen = min(before.edges[-1], now)
                before.turn(True, now)
                self.presence = before
            tracked = self._store.tracked()
            self._void = tracked.keys() - {POLICYD, *names}
            return [name for name in names if tracked.get(name)], last_seen
        except StoreError as error:
            log.error("the history of wakes cannot be read: %s", error)
            return [], last_seen

    def next_id(self) -> int:
        self._last_id = max(self._last_id + 1, int(self._wall_clock() * 1000))
        return self._last_id

    def add(self, name: str, wake: Wake) -> None:
        """Again, whenever it has changed."""
        self._drafts[name].wakes[wake.id] = wake

    def turn(self, name: str, awake: bool, at: float) -> None:
        self._drafts[name].turns.append((awake, at))

    def remove(self, name: str) -> None:
        self._drafts.pop(name, None)
        self._void.add(name)
        with suppress(StoreError):  # The next write tries again.
            self._clear(name)

    def wakes(self, name: str, limit: int) -> list[Wake]:
        """The latest first."""
        known = dict(self._drafts[name].wakes) if name in self._drafts else {}
        with suppress(StoreError):
            stored = [] if name in self._void else self._store.wakes(name, limit)
            known = {wake.id: wake for wake in stored} | known
        return [known[n] for n in sorted(known, reverse=True)[:limit] if n >= self._first_id]

    def track(self, name: str) -> Track:
        try:
            return self._completed(name, None if name in self._void else self._store.track(name))
        except StoreError:
            return self._completed(name, None)

    async def write(self, names: Collection[str] | None) -> None:
        """Those of `names` that have no track yet get one. It is never cancelled."""
        try:
            if names is not None:
                tracked = self._store.tracked().keys() - self._void
                for name in set(names) - tracked:
                    self._drafts.setdefault(name, _Draft())
            for count, name in enumerate(list(self._void), 1):
                self._clear(name)
                if count % AT_ONCE == 0:
                    await trio.lowlevel.cancel_shielded_checkpoint()
            for _ in range(len(self._drafts) // AT_ONCE + 1):
                self._write_some()
                await trio.lowlevel.cancel_shielded_checkpoint()
            self._sign_off()
            self.failing = False
        except StoreError as error:
            if not self.failing:
                log.error("the history of wakes is kept short until it can be stored: %s", error)
            self.failing = True
            for draft in self._drafts.values():
                draft.wakes = dict(sorted(draft.wakes.items())[-MAX_UNWRITTEN_WAKES:])
                del draft.turns[1:-MAX_UNWRITTEN_TURNS]

    @property
    def _first_id(self) -> int:
        return int((self._wall_clock() - MAX_AGE_SECONDS) * 1000)

    def _clear(self, name: str) -> None:
        if name in self._void:
            self._store.remove(name)
            self._void.remove(name)

    def _completed(self, name: str, stored: Track | None) -> Track:
        track = stored or Track(self._wall_clock())
        for turn in self._drafts[name].turns if name in self._drafts else ():
            track.turn(*turn)
        return track

    def _write_some(self) -> None:
        some = list(islice(self._drafts, AT_ONCE))
        for name in some:
            self._clear(name)
        with self._store.transaction():
            for name in some:
                track = self._completed(name, self._store.track(name))
                track.forget(self._wall_clock())
                track.coarsen(MAX_SPANS)
                self._store.save_track(name, track)
                if wakes := self._drafts[name].wakes:
                    self._store.save_wakes(name, wakes.values())
        for name in some:
            del self._drafts[name]
        if not self._drafts:
            self._drafts.clear()  # Or it would keep the room that it has had.

    def _sign_off(self) -> None:
        """Should policyd end now, this is when it was last seen."""
        now = self._wall_clock()
        self.presence.turn(True, now)
        self.presence.forget(now)
        self.presence.coarsen(MAX_SPANS)
        self._store.save_track(POLICYD, Track(self.presence.since, [*self.presence.edges, now]))
        if trio.current_time() >= self._pruned_at + PRUNE_SECONDS:
            self._store.prune(self._first_id)
            self._pruned_at = trio.current_time()
