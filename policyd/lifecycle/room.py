"""One service's share of the capacity: what it asks for, keeps and gives back."""

from collections import Counter
from collections.abc import Iterable

import trio

from policyd.lifecycle import needs
from policyd.lifecycle.capacity import Capacity
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.sharing import Prospect, Shares, total
from policyd.lifecycle.turns import Tenant, Turns
from policyd.settings import ServiceSettings
from policyd.settings.capacity import whole_pool

RETRY_SECONDS = 5
"""If it is asked for again so soon after its waiters gave up, it has its old place in line."""


class Room:
    """Each settling of the service asks anew, so its claim lasts only as long as its need."""

    def __init__(self, tenant: Tenant, capacity: Capacity, turns: Turns) -> None:
        self._tenant = tenant
        self._facts = tenant.facts
        self._capacity = capacity
        self._turns = turns
        self._waits_since: float | None = None
        self._gave_up: tuple[float, float] | None = None
        """When, and since when it had waited."""
        self._on_account = False

    @property
    def is_waited_for_in_vain(self) -> bool:
        claim = self._turns.claims.get(self._tenant)
        vain = claim is not None and claim.prospect in (Prospect.STUCK, Prospect.HOPELESS)
        return vain and bool(self._facts.crowded)

    def in_use(self) -> Counter[str]:
        return _taken_by(self._facts.copies)

    def staying(self) -> Counter[str]:
        """What is in use, but for the copies that are leaving."""
        return _taken_by(self._facts.live)

    def count_in(self) -> None:
        """For copies that are found running, before any other service may ask."""
        self._capacity.set_share(self._facts.name, self.in_use())

    def look_ahead(self, now: float) -> None:
        """Before any decision: asks for what is needed other than by the start of one copy."""
        facts = self._facts
        facts.crowded = facts.unreserved = ""
        if facts.yielding and not facts.copies:
            facts.yielding = None
            self._capacity.set_share(facts.name, Counter())
        if facts.closed:
            return
        if facts.yielding:
            if self._tenant.traffic.held:
                self._waits_since = self._waits_since or now
        elif self._admit_resize() and self._wakes_with_others(now):
            self._admit_wake()

    def admit(self, settings: ServiceSettings) -> bool:
        """Takes what one more copy needs, or notes why it cannot."""
        if not (demand := settings.demand) or self._facts.found:  # Then it runs already.
            return True
        return self._ask({self._facts: self.in_use() + Counter(demand)})

    def settle(self, wanted: bool) -> None:
        """While it is `wanted`, what a copy leaves is kept for the one that takes its place."""
        facts, capacity, settings = self._facts, self._capacity, self._facts.settings
        share = capacity.share(facts.name)
        takes = (settings and settings.demand) or any(copy.demand for copy in facts.copies)
        if not (share or takes or self._on_account or facts.dependencies):
            return
        pool = whole_pool(settings) if settings else Counter()
        reserved = pool if settings and settings.reserves and not facts.closed else Counter()
        due = pool if wanted else reserved
        if facts.trial:
            due = due | whole_pool(facts.trial.settings)
        capacity.set_share(facts.name, share := self.in_use() | (share & due))
        if reserved - share:
            facts.unreserved = facts.crowded or self._queue({facts: reserved})
        waits = facts.crowded or facts.unreserved
        # What is held is not known for a moment after each new pool.
        if not waits and (facts.closed or self._tenant.traffic.confirmed):
            if self._waits_since and self._tenant in self._turns.claims:
                self._gave_up = trio.current_time(), self._waits_since
                self._turns.withdraw(self._tenant)
            self._waits_since = self._waits_since if facts.yielding else None
        share, gives = capacity.share(facts.name), bool(settings and settings.takes_turns)
        kept = Counter() if gives else share | reserved
        capacity.set_kept(facts.name, kept, passing=kept if facts.closed else kept - pool)
        self._turns.note(self._tenant, may_give=bool(share) and (gives or facts.closed))
        self._on_account = bool(share or reserved or self._waits_since)

    def _admit_resize(self) -> bool:
        facts = self._facts
        if not (resized := [c for c in facts.live if not c.outdated and c.demand != c.due]):
            return True
        growth = total(Counter(copy.due) - Counter(copy.demand) for copy in resized)
        if admitted := self._ask({facts: self.in_use() + growth}):
            for copy in resized:
                copy.demand = copy.due
        return admitted

    def _wakes_with_others(self, now: float) -> bool:
        """Or from a freeze, which is no start either."""
        facts = self._facts
        if facts.up or facts.found or not (facts.dependencies or facts.live):
            return False
        able = facts.live or (facts.prepared and now >= facts.retry_at)
        needed = needs.needed(facts, self._tenant.traffic, now)
        return bool(able and needed and not needs.obstacle(facts, now))

    def _admit_wake(self) -> None:
        """All or none, or two that each had a part could wait for each other."""
        chain = needs.with_dependencies(self._facts)
        if self._ask({each: _to_wake(each) for each in chain}):
            for each in chain:
                each.demanding = True  # From now on, so that none gives its part back.

    def _ask(self, shares: Shares) -> bool:
        self._facts.crowded = self._queue(shares)
        return not self._facts.crowded

    def _queue(self, shares: Shares) -> str:
        """Gives why it must wait, if it must."""
        since = now = trio.current_time()
        if self._gave_up and now < self._gave_up[0] + RETRY_SECONDS:
            since = self._gave_up[1]
        since, self._gave_up = self._waits_since or since, None
        if lack := self._turns.admit(self._tenant, shares, since):
            self._waits_since = since
        return lack


def _taken_by(copies: Iterable[CopyFacts]) -> Counter[str]:
    taken = Counter[str]()
    for copy in copies:
        taken.update(copy.demand)
        if copy.phase is Phase.FROZEN:
            taken["cpu_millicores"] -= copy.demand.get("cpu_millicores", 0)
    return +taken


def _to_wake(facts: Facts) -> Counter[str]:
    if facts.live or not facts.settings:
        return total(Counter(copy.demand) for copy in facts.live)
    return Counter(facts.settings.demand)
