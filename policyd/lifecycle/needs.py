"""What calls for a service to be awake, and what it must wait for. All pure."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from policyd.gateways.traffic import Traffic
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.words import counted, named

_Node = TypeVar("_Node")


def standing_need(facts: Facts) -> str | None:
    """Why it is to be awake though nobody waits for it, as a clause."""
    settings = facts.settings
    if settings is None:
        return None
    if settings.kind == "worker":
        return "a worker never sleeps"
    if not settings.sleeps:
        return "sleep is not turned on for it (idle.enabled)"
    if facts.holds:
        return f"it is kept awake by {counted(facts.holds, '`hold` command')}"
    if facts.in_hours:
        return "it is kept awake by its hours (idle.awake_during)"
    if awake := users(facts):
        return f"it is kept awake by {named(awake)} (depends_on)"
    return None


def users(facts: Facts) -> list[str]:
    # A copy may use it until its last moment, but one that is leaving is no reason to start it.
    return [o.name for o in facts.dependants if o.demanding or (facts.up and _runs(o))]


def needed(facts: Facts, traffic: Traffic, now: float) -> bool:
    if traffic.held or facts.wanted or facts.found:
        return True
    return now >= facts.left_alone_until and standing_need(facts) is not None


def needed_soon(facts: Facts, traffic: Traffic, now: float) -> bool:
    """Now, or once it is no longer left alone."""
    return needed(facts, traffic, max(now, facts.left_alone_until))


def demanding(facts: Facts, traffic: Traffic, now: float) -> bool:
    if facts.running or facts.trial:
        return True
    able = not facts.closed and facts.prepared and not facts.crowded
    return able and needed(facts, traffic, now)


def _runs(facts: Facts) -> bool:
    return any(copy.phase is not Phase.FROZEN for copy in facts.copies)


def with_dependencies(facts: Facts) -> list[Facts]:
    return reached(facts, lambda each: each.dependencies)


def reached(first: _Node, onward: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """It and all that it leads to, each once, the nearest first."""
    chain = [first]
    for each in chain:
        chain += [other for other in onward(each) if other not in chain]
    return chain


def awaited(facts: Facts) -> list[Facts]:
    return [other for other in facts.dependencies if not other.in_phase(Phase.READY)]


def obstacle(facts: Facts, now: float) -> Facts | None:
    """A dependency, however far down, that it is no use waiting for."""
    for other in awaited(facts):
        if other.closed or other.hindrance.count or now < other.retry_at:
            return other
        if deeper := obstacle(other, now):
            return deeper
    return None


def refusing_until(facts: Facts, now: float) -> float:
    """Before this, traffic would be held in vain."""
    if other := obstacle(facts, now):
        return math.inf if other.closed else max(other.retry_at, facts.retry_at)
    return facts.retry_at
