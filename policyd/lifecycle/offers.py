"""What a service has for its traffic: a pool for the gateways, a direct route for the kernel."""

import math
from collections.abc import Collection

from policyd.direct.interface import Passage
from policyd.gateways.traffic import Offer
from policyd.lifecycle.copy import Copy
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.needs import obstacle, refusing_until
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.pool import is_unwanted
from protocols.control import Closure, Member


def offer(facts: Facts, copies: Collection[Copy], now: float) -> Offer:
    addresses = tuple(address for copy in copies for address in copy.instance.addresses)
    if facts.closed:
        return Offer(closed=Closure.STOPPED, addresses=addresses)
    if members := _members(facts, copies):
        return Offer(members, addresses=addresses)
    if facts.trial and (facts.trial.swapping or not facts.prepared):
        return Offer(addresses=addresses)  # The new release may yet serve it.
    unable = bool(facts.hindrance.count) and not facts.live
    failed = unable or bool(facts.failures.count or obstacle(facts, now))
    # A copy that is there, if only frozen or under a probe, needs no start.
    until = -math.inf if facts.up else refusing_until(facts, now)
    if now < until and (not facts.live or obstacle(facts, now)):
        if until == math.inf:  # A dependency is stopped.
            return Offer((), Closure.STOPPED, None, True, addresses)
        return Offer((), Closure.START_FAILED, until, True, addresses)
    return Offer(failed=failed, addresses=addresses)


def passage(facts: Facts, copies: Collection[Copy]) -> Passage | None:
    settings = facts.settings
    if not settings or not settings.direct or settings.sleeps or facts.closed:
        return None
    targets = tuple(member.address for member in _members(facts, copies))
    networks = settings.access.networks if settings.access else None
    return Passage(settings.listen, targets, networks) if targets else None


def _members(facts: Facts, copies: Collection[Copy]) -> tuple[Member, ...]:
    """Those about to be taken out are left out already, so that a switch is one step."""
    ready = [] if facts.withheld else facts.all_in(Phase.READY)
    return tuple(
        c.member
        for c in copies
        if c.member and c.facts in ready and not is_unwanted(facts, c.facts)
    )
