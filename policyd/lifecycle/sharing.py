"""Who of those that wait gets room, and who must give it. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from policyd.lifecycle.facts import Facts
from policyd.lifecycle.stance import PATIENCE, Stance, Use

Shares = Mapping[Facts, Counter[str]]


class Prospect(Enum):
    WAITING = auto()
    CLEAR = auto()
    """Its room is free, and is kept for it."""
    STUCK = auto()
    """For the whole of its wait, nobody has got room."""
    HOPELESS = auto()


@dataclass(eq=False)
class Claim:
    shares: Shares
    """What the waiter and its dependencies are to have, all or none."""
    since: float
    wait: float
    reserves: bool
    made_at: float
    """Later than `since`, if it has the place of one that gave up."""
    prospect: Prospect = Prospect.WAITING

    @property
    def insists_at(self) -> float:
        return self.since + self.wait * PATIENCE


@dataclass(frozen=True)
class Holder:
    """A service that has room, and the dependants that would have to stop before it."""

    members: frozenset[Facts]
    stance: Stance


@dataclass
class Plan:
    prospects: dict[Claim, Prospect] = field(default_factory=dict)
    asked: dict[Facts, Claim] = field(default_factory=dict)
    """Those that are to give way, and to whom."""
    promised: Counter[str] = field(default_factory=Counter)
    """What no newcomer may take."""


def total(amounts: Iterable[Counter[str]]) -> Counter[str]:
    whole = Counter[str]()
    for each in amounts:
        whole.update(each)
    return whole


def plan(
    claims: Iterable[Claim],
    holders: Sequence[Holder],
    shares: Shares,
    free: Counter[str],
    excess: Counter[str],
    passing: Mapping[str, Counter[str]],
    now: float,
) -> Plan:
    """First come, first served, but for reservations. `shares` has all who are named.

    Each claim uses up what is `free`, then what is `coming` from the holders that were `taken` for
    earlier ones, and then takes holders of its own. An `excess` must go before anything is free.
    What is `passing` comes back unasked, so it is worth waiting for.
    A Counter's subtraction stops at zero, so `a - b` is what `b` leaves wanting of `a`.
    """
    outcome, taken, coming = Plan(), set[Facts](), Counter[str]()
    holders = sorted(holders, key=lambda holder: holder.stance)
    yielders = {member for holder in holders for member in holder.members}
    obtainable = free + total(shares[each] for each in yielders) - excess
    unasked = passing.keys() - {each.name for each in yielders}
    for claim in sorted(claims, key=lambda claim: (not claim.reserves, claim.since)):
        extra = total(share - shares[each] for each, share in claim.shares.items())
        of_others = unasked - {each.name for each in claim.shares}
        hoped_for = obtainable + total(passing[name] for name in of_others)
        if extra - (hoped_for - total(shares[each] for each in yielders & claim.shares.keys())):
            outcome.prospects[claim] = Prospect.HOPELESS
            continue
        clear = not extra - free and outcome.asked.keys().isdisjoint(claim.shares)
        outcome.prospects[claim] = Prospect.CLEAR if clear else Prospect.WAITING
        outcome.promised += extra
        taken.update(claim.shares)
        short = extra - free
        short += Counter({name: excess[name] for name in short})
        free, excess = free - extra, excess - short
        holders = [holder for holder in holders if holder.members - taken]
        for holder in holders:
            if not (missing := short - coming):
                break
            freed = total(shares[each] for each in holder.members - taken)
            if freed & missing and holder.members.isdisjoint(claim.shares):
                coming += freed
                most = Use.BUSY if now >= claim.insists_at else Use.IDLE
                if holder.stance.use <= most:
                    members = sorted(holder.members, key=lambda each: each.name)
                    outcome.asked = dict.fromkeys(members, claim) | outcome.asked
                taken |= holder.members
        coming -= short
    return outcome
