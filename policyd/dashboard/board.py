"""The rows that some viewers have in common, and what each has yet to be sent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import cycle, islice, takewhile
from typing import Any, NamedTuple

import msgspec
import trio

from policyd.api import service_routes, views
from policyd.api.callers import Caller
from policyd.api.parts import Parts
from policyd.api.sight import Sight
from policyd.bell import Bell
from policyd.dashboard import rows
from policyd.dashboard.stirrings import Stirrings
from policyd.lifecycle.phases import State

AT_ONCE = 4
"""Rows that are made before all else gets a turn. It bounds the delay to a wake that begins."""
FRESH_SECONDS = 10
"""For so long a row is good for a new viewer, too."""
REPEAT_SECONDS = 1
"""For a board of one service."""
REVISIT_SECONDS, MAX_REVISITS = 2, 10
"""Some rows age with no event, as "it sleeps in 40 s" does. So many are looked at in a round."""
SWEEP_SECONDS, MAX_SWEPT = 4, AT_ONCE
"""Likewise those at rest, which not every change stirs: a certificate expires, a port is taken."""
SWEEP_EVERY = 4
"""Rounds. In each of them, it would take a good part of what an open dashboard may cost."""


@dataclass(eq=False)
class Viewer:
    shown: set[str] = field(default_factory=set)
    unsent: set[str] = field(default_factory=set)
    """Each is on the board or in `shown`, however long the viewer does not read."""
    bell: Bell = field(default_factory=Bell)


class _Entry(NamedTuple):
    standing: rows.Standing
    row: msgspec.Raw
    made_at: float


class Board:
    def __init__(
        self, parts: Parts, caller: Caller, service: str | None, stirrings: Stirrings
    ) -> None:
        self.viewers: set[Viewer] = set()
        self.heading: dict[str, Any] = {}
        """What belongs to no row."""
        self.broken = False
        self._parts, self._service, self._stirrings = parts, service, stirrings
        self._caller = replace(caller, secret="")  # It outlasts its first viewer.
        self._entries: dict[str, _Entry] = {}
        self._ageing: dict[str, float] = {}
        self._resting: dict[str, float] = {}
        """Both tell when each was last looked at, the earliest first."""
        self._approvals = Counter[str]()
        self._sweeps = cycle([MAX_SWEPT] + [0] * (SWEEP_EVERY - 1))

    def names(self) -> list[str]:
        return [*filter(self._shows, service_routes.names(self._parts, self._caller))]

    def take(self, names: list[str], viewer: Viewer) -> dict[str, Any]:
        """The fields of a line that tells of them."""
        viewer.unsent.difference_update(names)
        kept = {name: self._entries[name].row for name in names if name in self._entries}
        removed = [name for name in names if name not in kept]
        viewer.shown.update(kept)
        viewer.shown.difference_update(removed)
        told = {"services": [*kept.values()], "removed": removed}
        return {key: some for key, some in told.items() if some}

    async def make(self, names: list[str], patience: float) -> float:
        """Those that are not fresh. Gives the patience with wakes that is left."""
        since, entries = trio.current_time() - FRESH_SECONDS, self._entries
        old = [name for name in names if name not in entries or entries[name].made_at < since]
        return await self._look(old, patience, anew=True)

    async def follow(self, stirred: set[str], approvals: Counter[str], patience: float) -> float:
        asked = {name for name, _ in approvals.items() ^ self._approvals.items()}
        before = self.heading
        await self.head(approvals)
        aged = _due(self._ageing, REVISIT_SECONDS, MAX_REVISITS)
        swept = _due(self._resting, SWEEP_SECONDS, next(self._sweeps))
        names = [*filter(self._shows, {*stirred, *asked, *aged, *swept})]
        patience = await self._look(names, patience)
        entry = self._entries.get(self._service or "")
        if entry and entry.made_at <= trio.current_time() - REPEAT_SECONDS:
            patience = await self._look([entry.standing.name], patience, anew=True)
        for viewer in self.viewers:
            if viewer.unsent or self.heading != before:
                viewer.bell.ring()
        return patience

    async def head(self, approvals: Counter[str]) -> None:
        self._approvals = approvals
        if self._caller.is_operator:
            status = await views.status(self._parts, self._caller, [])
            connected = status.gateway.connected
            problems = [*status.gateway.problems, *status.discovery_problems]
            problems += status.state_problems
        else:  # A project's status would go over every service, to find those it must not name.
            connected, problems = min(self._parts.definitions.services.roster.connected, 1), []
        self.heading = {
            "gateway": {"connected": connected, "problems": problems},
            "approvals": sum(n for name, n in approvals.items() if self._caller.sees(name)),
        }

    def break_off(self) -> None:
        self.broken = True
        for viewer in self.viewers:
            viewer.bell.ring()

    def _shows(self, name: str) -> bool:
        return self._service in (None, name) and self._caller.sees(name)

    async def _look(self, names: list[str], patience: float, anew: bool = False) -> float:
        for first in range(0, len(names), AT_ONCE):
            patience = await self._stirrings.calm(patience)
            some = names[first : first + AT_ONCE]
            with self._stirrings.overlooking(some):
                status = await views.status(self._parts, self._caller, some)
            found, sight = {v.name: v for v in status.services}, Sight(self._parts, self._caller)
            for name in some:
                self._ageing.pop(name, None)
                self._resting.pop(name, None)
                if name in found:
                    self._enter(found[name], sight, anew)
                elif self._entries.pop(name, None):
                    self._tell_of(name)
        return patience

    def _enter(self, view: views.ServiceView, sight: Sight, anew: bool) -> None:
        name, now = view.name, trio.current_time()
        standing = rows.standing(self._parts, view, self._approvals[name])
        is_news = name not in self._entries or self._entries[name].standing != standing
        if is_news or anew:
            self._entries[name] = _Entry(standing, rows.row(self._parts, sight, standing), now)
        if is_news or (anew and self._service):
            self._tell_of(name)
        if self._service and name in self._parts.definitions.services.settings.services:
            self._parts.automation.sample(name)
        at_rest = view.state in (State.ASLEEP, State.STOPPED) and not view.copies
        ages = not at_rest or view.warnings or standing.operation
        (self._ageing if ages else self._resting)[name] = now

    def _tell_of(self, name: str) -> None:
        for viewer in self.viewers:
            if name in self._entries or name in viewer.shown:
                viewer.unsent.add(name)
            else:
                viewer.unsent.discard(name)


def _due(looked_at: dict[str, float], seconds: float, most: int) -> Iterable[str]:
    since = trio.current_time() - seconds
    return islice(takewhile(lambda name: looked_at[name] <= since, looked_at), most)
