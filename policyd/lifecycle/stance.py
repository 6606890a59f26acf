"""How readily a service would give its room to another. Pure."""

import math
from enum import IntEnum, auto
from typing import NamedTuple

from policyd.gateways.traffic import Traffic
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import Phase
from policyd.settings import ServiceSettings

PATIENCE = 1 / 4
"""The part of its wait after which a waiter is owed a busy service's room."""
FIRST_REQUEST_SECONDS = 1
"""For whoever woke it without a held request, such as a waiting page, to send one."""


class Use(IntEnum):
    """In the order in which room is taken."""

    LEAVING = auto()
    IDLE = auto()
    BUSY = auto()
    AWAITED = auto()
    """It is not asked: it has not had its turn, or is on its way out but has replies to finish."""


class Stance(NamedTuple):
    use: Use
    since: float = -math.inf


def stance(facts: Facts, traffic: Traffic, now: float) -> Stance | None:
    """None if it does not give way."""
    settings = facts.settings
    leaving = Stance(Use.AWAITED if traffic.in_flight else Use.LEAVING)
    if facts.closed or settings is None:
        return leaving
    if not settings.takes_turns or facts.holds or facts.in_hours:
        return None
    if facts.yielding and not facts.live:
        return Stance(Use.LEAVING)
    if facts.trial:
        return Stance(Use.AWAITED)
    if not facts.live:
        return leaving if facts.copies and not facts.wanted else Stance(Use.AWAITED)
    if facts.hindrance.count or any(copy.veto for copy in facts.live):
        return None
    if facts.yielding and facts.yielding.insists:
        # It stays ahead of its like, or each review would ask another.
        return Stance(Use.BUSY if traffic.in_flight else Use.IDLE)
    if facts.wanted or now < facts.excused_until:
        return Stance(Use.AWAITED)
    if unready := facts.all_in(Phase.STARTING, Phase.ADOPTING, Phase.CHECKING, Phase.THAWING):
        return _while_unready(unready, settings, traffic, now)
    return _by_traffic(facts, settings, traffic, now)


def _while_unready(
    copies: list[CopyFacts], settings: ServiceSettings, traffic: Traffic, now: float
) -> Stance:
    """A start that has outlasted its waiters may never end."""
    since = max(copy.since for copy in copies)
    overdue = now >= since + settings.idle.wake_seconds and not traffic.held
    abandoned = overdue and all(copy.phase is Phase.STARTING for copy in copies)
    return Stance(Use.BUSY, since) if abandoned else Stance(Use.AWAITED)


def _by_traffic(facts: Facts, settings: ServiceSettings, traffic: Traffic, now: float) -> Stance:
    ready_at = max(copy.ready_at or copy.since for copy in facts.live)
    used_at = max(traffic.quiet_since, facts.kept_awake_at, ready_at)
    if not facts.in_phase(Phase.READY):  # It is frozen, or about to sleep.
        return Stance(Use.IDLE, used_at)
    # Those that waited for it are served first, or two that are busy would only ever start.
    backlog = traffic.held and now < ready_at + settings.idle.wake_seconds * PATIENCE
    if backlog or not traffic.confirmed:
        return Stance(Use.AWAITED)
    if traffic.held or traffic.in_flight:
        return Stance(Use.BUSY, max(ready_at, facts.excused_until))
    unused = used_at > traffic.quiet_since and now < used_at + FIRST_REQUEST_SECONDS
    return Stance(Use.AWAITED) if unused else Stance(Use.IDLE, used_at)
