"""Follows one wake through its phases."""

from msgspec.structs import replace

from policyd.gateways.traffic import Traffic
from policyd.history.wakes import Outcome, Wake
from policyd.lifecycle import needs, reasons
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import LEAVING, SERVING, Phase, State

MAX_REASON_CHARACTERS = 500


def beginning(facts: Facts, traffic: Traffic, now: float) -> float | None:
    """For a service that was not awake, when its wake began, if one has."""
    if any(copy.adopted for copy in facts.all_in(*SERVING)):
        return None  # It was found awake.
    if copy := _rising_copy(facts):
        return copy.begun_at
    in_vain = facts.trial and facts.trial.failure
    waking = facts.state is State.WAKING and _is_called_for(facts, traffic, now)
    return now if waking and not in_vain else None


def _rising_copy(facts: Facts) -> CopyFacts | None:
    """The first to have become ready, or else one that is on its way."""
    if ready := [copy for copy in facts.all_in(*SERVING) if _has_risen(copy)]:
        return min(ready, key=lambda copy: copy.ready_at or 0)
    return next((copy for copy in facts.copies if _is_on_its_way(copy)), None)


def _is_called_for(facts: Facts, traffic: Traffic, now: float) -> bool:
    return bool(facts.trial and facts.trial.starting) or needs.needed(facts, traffic, now)


def _has_risen(copy: CopyFacts) -> bool:
    return not copy.on_trial and copy.ready_at is not None and copy.ready_at >= copy.begun_at


def _is_on_its_way(copy: CopyFacts) -> bool:
    tried = copy.on_trial and copy.phase not in LEAVING
    return tried or copy.phase in (Phase.STARTING, Phase.THAWING)


class Trace:
    """Each moment since `began` goes to one phase, so they add up to the whole."""

    def __init__(self, wake: Wake, began: float) -> None:
        self.wake = wake
        self.counted_until = began
        self._waits_for = "admission"
        self._copy: CopyFacts | None = None

    def follow(self, facts: Facts, traffic: Traffic, now: float) -> bool:
        """Tells whether it is over."""
        known = self._copy  # It may have been ready and gone again since the last look.
        if copy := known if known and _has_risen(known) else _rising_copy(facts):
            if not known:
                self._count(self._waits_for, copy.begun_at)
            self._copy, self.wake.thawed = copy, copy.thawed
            if copy.ready_at is None or not _has_risen(copy):
                return False
            self._catch_up(copy.ready_at)
            return self._end("ready", None)
        self._catch_up(now)
        self._copy = None
        queued = facts.crowded or not needs.awaited(facts)
        waited_for, self._waits_for = self._waits_for, "admission" if queued else "dependencies"
        if facts.closed:
            return self._end("abandoned", reasons.closed(facts))
        if other := needs.obstacle(facts, now):
            self.wake.obstructed = True
            return self._end("failed", reasons.obstructed(other))
        if facts.trial and facts.trial.failure:
            return self._end("failed", f"its new copy {facts.trial.failure}")
        if facts.state is State.FAILED or now < facts.retry_at:
            return self._end("failed", facts.hindrance.reason or facts.failures.reason)
        # What is held is not known for a moment after each new pool.
        if traffic.confirmed and not _is_called_for(facts, traffic, now):
            awaited = "its dependencies" if waited_for == "dependencies" else "it to be admitted"
            gave_up = "it was called off" if known else f"nobody waited any longer for {awaited}"
            return self._end("abandoned", gave_up)
        return False

    def so_far(self, now: float) -> Wake:
        twin = Trace(replace(self.wake, phases=dict(self.wake.phases)), self.counted_until)
        twin._waits_for, twin._copy = self._waits_for, self._copy
        twin._catch_up(now)
        return twin.wake

    def _catch_up(self, until: float) -> None:
        if not self._copy:
            self._count(self._waits_for, until)
            return
        self.wake.phases.setdefault("dependencies", 0)
        launched_at = self._copy.launched_at
        self._count("start", until if launched_at is None else launched_at)
        if launched_at is not None:
            self._count("readiness", until)

    def _count(self, phase: str, until: float) -> None:
        until, phases = max(until, self.counted_until), self.wake.phases
        phases[phase] = phases.get(phase, 0) + until - self.counted_until
        self.counted_until = until

    def _end(self, outcome: Outcome, reason: str | None) -> bool:
        self.wake.outcome, self.wake.reason = outcome, reason and reason[:MAX_REASON_CHARACTERS]
        return True
