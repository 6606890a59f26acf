"""What a service is charged for, given how it stands."""

from msgspec.structs import replace

from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import DORMANT, LEAVING, SERVING, Phase
from policyd.metering.accounts import Level
from policyd.metering.prices import Prices

_FROZEN_OR_NOT = LEAVING | {Phase.ADOPTING}


def level_of(facts: Facts, before: Level, prices: Prices) -> Level:
    settings = facts.settings
    if settings is None:
        return _draining(facts, before)
    if before.retired:
        before = Level()
    if settings.upstream and settings.runtime == "upstream":
        return Level(settings.tier, settings.plan)
    running, frozen, ready = [], [], False
    for copy in facts.copies:
        if _is_frozen(copy, before):
            frozen.append(copy.id)
        else:
            running.append((copy.id, prices.of(copy.demand) if settings.plan else 0))
            ready |= copy.phase in SERVING
    started = before.started or ready
    has_room = settings.reserves and not (facts.closed or facts.unreserved)
    reserved = started and settings.tier == "production" and has_room
    if reserved and settings.plan:
        rate = prices.of(settings.demand) * settings.copies
    else:
        reserved, rate = False, sum(price for _, price in running)
    asleep = settings.sleeps and not facts.copies and not facts.stopped
    spared = (settings.memory_mb or before.weight_mb) * settings.copies if asleep else 0
    return Level(
        tier=settings.tier,
        plan=settings.plan,
        running=tuple(running),
        frozen=tuple(frozen),
        ready=ready,
        started=started,
        reserved=reserved,
        rate=rate,
        weight_mb=before.weight_mb,
        spared_mb=spared,
    )


def _draining(facts: Facts, before: Level) -> Level:
    """Its copies keep the price that they had, until they are gone."""
    left = {copy.id for copy in facts.copies}
    running = tuple((copy, price) for copy, price in before.running if copy in left)
    rate = sum(price for _, price in running)
    return replace(
        before, running=running, rate=rate, ready=False, reserved=False, spared_mb=0, retired=True
    )


def _is_frozen(copy: CopyFacts, before: Level) -> bool:
    return copy.phase in DORMANT or (copy.phase in _FROZEN_OR_NOT and copy.id in before.frozen)
