"""The one admission check that every start passes, and the line of those that wait at it."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import trio

from policyd.bell import Bell
from policyd.gateways.traffic import Traffic
from policyd.lifecycle import sharing
from policyd.lifecycle.capacity import Capacity, shortage
from policyd.lifecycle.facts import Facts, Yielding
from policyd.lifecycle.needs import reached
from policyd.lifecycle.sharing import Claim, Holder, Prospect, Shares, total
from policyd.lifecycle.stance import PATIENCE, stance

LOOK_SECONDS = 0.25
"""While somebody waits, for what changes with time alone."""
REST_SECONDS_A_CLAIM = 0.0002
"""Between two reviews, so that a long line cannot take all of policyd's time."""

log = logging.getLogger(__name__)


class Tenant(Protocol):
    facts: Facts

    @property
    def traffic(self) -> Traffic: ...

    @property
    def neighbours(self) -> Sequence["Tenant"]: ...

    def poke(self) -> None: ...


class Turns:
    def __init__(self, capacity: Capacity, nursery: trio.Nursery) -> None:
        self.claims: dict[Tenant, Claim] = {}
        self._capacity = capacity
        self._nursery = nursery
        self._holders: dict[Tenant, None] = {}
        self._asked: set[Tenant] = set()
        self._promised = Counter[str]()
        self._served_at = -math.inf
        self._reviewing = self._stale = False
        self._bell = Bell()
        capacity.changed = self._look_again

    @property
    def spare(self) -> Counter[str]:
        """What is free, and waited for by nobody."""
        return self._capacity.free - self._promised

    def admit(self, tenant: Tenant, shares: Shares, since: float) -> str:
        """Gives them those shares at least; or else a place in line, and why."""
        capacity, claim = self._capacity, self.claims.get(tenant)
        extra = total(share - capacity.share(each.name) for each, share in shares.items())
        lack = next((f"{each.name} is giving way" for each in shares if each.yielding), None)
        if extra and not lack:
            spare = capacity.free if claim and claim.prospect is Prospect.CLEAR else self.spare
            needed, who = total(shares.values()), "it and its dependencies need"
            left = needed - extra + spare
            lack = shortage(needed, left, who) if len(shares) > 1 else shortage(needed, left)
        if lack:
            self._enqueue(tenant, shares, extra, since)
            if self.claims[tenant].prospect is Prospect.HOPELESS:
                lack += ", since others keep the rest or may not sleep now"
        elif extra:
            for each, share in shares.items():
                capacity.set_share(each.name, capacity.share(each.name) | share)
            if claim:
                self._served_at = trio.current_time()
                self._promised -= extra
                self.withdraw(tenant)
        return lack or ""

    def in_the_way_of(self, tenant: Tenant) -> list[str]:
        """The services that have some of what it lacks."""
        capacity, shares = (
            self._capacity,
            self.claims[tenant].shares if tenant in self.claims else {},
        )
        extra = total(share - capacity.share(each.name) for each, share in shares.items())
        own = {each.name for each in shares}
        return [name for name in capacity.holders(extra - capacity.free) if name not in own]

    def withdraw(self, tenant: Tenant) -> None:
        if self.claims.pop(tenant, None):
            self._look_again()

    def note(self, tenant: Tenant, may_give: bool) -> None:
        """Whatever it is doing may have changed."""
        if may_give:
            self._holders[tenant] = None
        else:
            self._holders.pop(tenant, None)
        if may_give or tenant in self._asked:
            self._look_again()

    def _enqueue(self, tenant: Tenant, shares: Shares, extra: Counter[str], since: float) -> None:
        settings, before = tenant.facts.settings, self.claims.get(tenant)
        assert settings
        made_at = before.made_at if before else trio.current_time()
        claim = Claim(shares, since, settings.idle.wake_seconds, settings.reserves, made_at)
        if before and vars(replace(claim, prospect=before.prospect)) == vars(before):
            return
        self.claims[tenant] = claim
        self._promised += extra
        self._look_again()
        if not self._reviewing:
            self._reviewing = True
            self._nursery.start_soon(self._keep_reviewing)

    def _look_again(self) -> None:
        self._stale = True
        self._bell.ring()

    async def _keep_reviewing(self) -> None:
        while True:
            self._stale = False
            due = self._review(trio.current_time())
            if not self.claims:
                self._reviewing = False
                return
            await trio.sleep(REST_SECONDS_A_CLAIM * len(self.claims))
            with trio.move_on_at(due):
                await self._bell.until(lambda: self._stale)

    def _review(self, now: float) -> float:
        """Tells when it is due again."""
        capacity, claims = self._capacity, self.claims
        for tenant in self._asked:
            _excuse_if_overdue(tenant, now)
        tenants = {each.facts: each for holder in self._holders for each in _with_users(holder)}
        holders = [found for tenant in self._holders if (found := _as_holder(tenant, now))]
        named = [*tenants, *(each for claim in claims.values() for each in claim.shares)]
        shares = {each: capacity.share(each.name) for each in named}
        room = capacity.free, capacity.excess, capacity.passing
        plan = sharing.plan(claims.values(), holders, shares, *room, now)
        self._promised = plan.promised
        self._ask({tenants[each]: claim for each, claim in plan.asked.items()}, now)
        due = math.inf
        for tenant, claim in claims.items():
            prospect = plan.prospects[claim]
            if prospect is Prospect.WAITING:
                insists_at = claim.insists_at if claim.insists_at > now else math.inf
                due = min(due, now + LOOK_SECONDS, insists_at)
                if now >= max(claim.made_at, self._served_at) + claim.wait:
                    prospect = Prospect.STUCK
            if prospect is not claim.prospect or prospect is Prospect.CLEAR:
                claim.prospect = prospect
                tenant.poke()
        return due

    def _ask(self, asked: dict[Tenant, Claim], now: float) -> None:
        for tenant in self._asked - asked.keys():
            tenant.facts.yielding = None
            tenant.poke()
        for tenant, claim in asked.items():
            facts, insists = tenant.facts, now >= claim.insists_at
            if facts.yielding and facts.yielding.insists == insists:
                continue
            if not facts.yielding:
                log.info("%s: giving way to %s", facts.name, next(iter(claim.shares)).name)
            drains = (copy.drain_seconds for copy in facts.copies)
            facts.yielding = Yielding(insists, now + max([claim.wait * (1 - PATIENCE), *drains]))
            tenant.poke()
        self._asked = set(asked)


def _excuse_if_overdue(tenant: Tenant, now: float) -> None:
    """A reply that never ends must not starve its own service as well as the waiter."""
    facts, yielding = tenant.facts, tenant.facts.yielding
    if yielding and yielding.insists and now >= yielding.until and facts.settings and facts.live:
        facts.yielding = None
        facts.excused_until = now + facts.settings.idle.wake_seconds * PATIENCE


def _with_users(tenant: Tenant) -> list[Tenant]:
    def users(each: Tenant) -> list[Tenant]:
        active = {other for other in each.facts.dependants if other.copies or other.demanding}
        return [other for other in each.neighbours if other.facts in active]

    return reached(tenant, users)


def _as_holder(tenant: Tenant, now: float) -> Holder | None:
    members = _with_users(tenant)
    stances = [found for each in members if (found := stance(each.facts, each.traffic, now))]
    if len(stances) < len(members):
        return None
    return Holder(frozenset(each.facts for each in members), max(stances))
