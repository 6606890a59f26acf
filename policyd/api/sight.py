"""What a caller is shown of a service's wakes, and of what keeps it awake."""

from datetime import UTC, datetime

import trio

from policyd.api.callers import Caller
from policyd.api.discretion import discreet
from policyd.api.history_views import (
    CallView,
    CauseView,
    KeeperView,
    PhasesView,
    Timeline,
    WakeView,
)
from policyd.api.parts import Parts
from policyd.history.track import MAX_SPANS, Track, without
from policyd.history.wakes import PHASES, Cause, Wake
from policyd.lifecycle.keepers import Keeper, keepers
from policyd.lifecycle.phases import State
from policyd.lifecycle.service import Service
from policyd.lifecycle.steps import Rest
from protocols.control import Call

_DEPENDANT = "another project, which depends on it"


class Sight:
    """A client's own text is never cut where it names a project: that would tell of the project."""

    def __init__(self, parts: Parts, caller: Caller) -> None:
        self.tell = discreet(parts.definitions, caller)
        self.sees_all = caller.is_operator
        self._history = parts.history
        self._wall_clock = parts.definitions.projects.world.wall_clock

    def wakes(self, name: str, limit: int) -> list[WakeView]:
        return [self._wake(wake) for wake in self._history.wakes(name, limit)]

    def last_wake(self, name: str) -> WakeView | None:
        return next(iter(self.wakes(name, 1)), None)

    def timeline(self, name: str, hours: float = 24, most: int = MAX_SPANS) -> Timeline:
        """Beyond `most` spans, the shortest sleeps are not shown."""
        archive, until = self._history.archive, self._wall_clock()
        track, presence = archive.track(name), archive.presence
        since = min(until, max(until - hours * 3600, track.since, presence.since))
        shown = Track(since, [edge for span in track.spans(since, until) for edge in span])
        shown.coarsen(most)
        unknown = presence.gaps(since, until)
        awake = without(shown.spans(since, until), unknown)
        return Timeline(since=since, until=until, awake=awake, unknown=unknown)

    def since(self, service: Service, rest: Rest) -> datetime | None:
        facts = service.facts
        if rest.state in (State.AWAKE, State.ASLEEP):  # These outlast a restart of policyd.
            track = self._history.archive.track(facts.name)
            agrees = track.edges and track.is_open == (rest.state is State.AWAKE)
            return _time(track.edges[-1]) if agrees else None
        return self.moment(facts.state_since)

    def moment(self, at: float | None) -> datetime | None:
        """From the life cycle's clock."""
        return None if at is None else _time(self._wall_clock() + at - trio.current_time())

    def keepers(self, service: Service, rest: Rest) -> list[KeeperView]:
        if rest.state is not State.AWAKE:
            return []
        facts, calls = service.facts, service.world.roster.calls(service.facts.name)
        found = keepers(facts, service.settings, service.traffic, calls, trio.current_time())
        return [self._keeper(keeper) for keeper in found]

    def _keeper(self, keeper: Keeper) -> KeeperView:
        kind, text, call, seconds, key = keeper
        if kind == "dependant" and not self.sees_all:
            text = _DEPENDANT
        elif not call:
            text = self.tell(text)
        return KeeperView(
            kind=kind, text=text, call=_call(call), seconds=_rounded(seconds), key=key
        )

    def _wake(self, wake: Wake) -> WakeView:
        reason, awake_for = wake.reason and self.tell(wake.reason), None
        if wake.obstructed and not self.sees_all:  # It may depend on that one no longer.
            reason = "it depends on another project"
        if wake.outcome == "ready":
            awake_for = max(0, (wake.slept_at or self._wall_clock()) - wake.at - wake.seconds)
        return WakeView(
            id=wake.id,
            at=_time(wake.at),
            cause=self._cause(wake.cause),
            thawed=wake.thawed,
            outcome=wake.outcome,
            reason=reason,
            seconds=round(wake.seconds, 6),
            phases=PhasesView(**{phase: _rounded(wake.phases.get(phase)) for phase in PHASES}),
            awake_seconds=_rounded(awake_for),
        )

    def _cause(self, cause: Cause) -> CauseView:
        text = _DEPENDANT if cause.kind == "dependant" and not self.sees_all else str(cause)
        return CauseView(kind=cause.kind, text=text, call=_call(cause.call))


def _call(call: Call | None) -> CallView | None:
    if call is None:
        return None
    return CallView(**{key: getattr(call, key) or None for key in CallView.model_fields})


def _time(at: float) -> datetime:
    return datetime.fromtimestamp(round(at, 3), UTC)


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
