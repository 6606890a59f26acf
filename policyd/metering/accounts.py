"""One service's account, and the lines that it gives the ledger. All of it is in integers."""

from enum import StrEnum, auto
from operator import add

import msgspec
from msgspec.structs import astuple, replace

from policyd.metering.hours import Clock
from policyd.metering.prices import CENT


class Level(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """How a service stands, as far as the meter cares."""

    tier: str = "production"
    plan: str | None = None
    running: tuple[tuple[str, int], ...] = ()
    """Its copies that are awake, each with its own price."""
    frozen: tuple[str, ...] = ()
    ready: bool = False
    started: bool = False
    """A copy of it has been ready at some time."""
    reserved: bool = False
    """It pays by the hour, awake or asleep."""
    rate: int = 0
    """What a millisecond costs."""
    weight_mb: int = 0
    """The memory of a copy that has no limit, as it was last measured."""
    spared_mb: int = 0
    retired: bool = False

    @property
    def accrues(self) -> bool:
        return bool(self.running or self.reserved)

    @property
    def over(self) -> bool:
        return self.retired and not self.running


class Tally(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    awake_ms: int = 0
    reserved_ms: int = 0
    wakes: int = 0
    cost: int = 0
    saved: int = 0
    """In MiB for a millisecond."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))


NOTHING = Tally()


class Life(msgspec.Struct, frozen=True, gc=False):
    """An account since it was opened."""

    ms: int
    used: Tally
    spared_mb: int
    """What its sleep spares now."""


class Kind(StrEnum):
    ADVANCE = auto()
    SETTLEMENT = auto()
    FINAL = auto()


class Line(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    account: str
    name: str
    project: str
    tier: str
    plan: str | None
    kind: Kind
    hour: int
    cents: int
    """To be billed. Below zero if the advance was more than the hour came to."""
    credited: int = 0
    carry: int = 0
    used: Tally = NOTHING
    rested: int = 0
    """What it saved in the hours before this one, which have no line."""
    rested_from: int = 0


class Account(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    name: str
    project: str
    """The id of its project's account, which may be its own."""
    opened_at: int
    """By the wall clock, as is `retired_at`."""
    since: int
    """Its tallies go up to here, and its level has held from here."""
    rested_from: int
    """The first hour that none of its lines covers."""
    level: Level = Level()
    woken: bool = False
    """The wake that began this awake interval has been counted."""
    hour: int | None = None
    """The one that it has yet to settle."""
    used: Tally = NOTHING
    """In that hour."""
    advance: int | None = None
    rested: int = 0
    settled: Tally = NOTHING
    """The whole cents of its cost have been billed, and the rest is the carry."""
    retired_at: int | None = None

    def enter(self, clock: Clock) -> None:
        """Takes part in the open hour. A sleeper has been passed over until now."""
        if self.hour is None:
            self.hour = clock.hour
            if not self.level.accrues and self.since < clock.began:
                self.rested = self.level.spared_mb * (clock.began - self.since)
                self.since = clock.began

    def accrue(self, until: int) -> None:
        level, ms = self.level, until - self.since
        if ms > 0:
            awake, reserved = ms * bool(level.running), ms * level.reserved
            self.used += Tally(awake, reserved, 0, ms * level.rate, ms * level.spared_mb)
            self.since = until

    def change(self, level: Level, at: int) -> None:
        self.accrue(at)
        if level.ready and not self.woken:
            self.used += Tally(wakes=1)
        self.level, self.woken = level, bool(level.running) and (self.woken or level.ready)

    def charge_ahead(self, clock: Clock, at: int) -> Line | None:
        """Once in an hour: the whole cents that it will come to, if nothing changes."""
        if not (self.level.reserved and self.level.rate) or self.advance is not None:
            return None
        rest = self.level.rate * (clock.next_edge(at) - self.since)
        self.advance = (self.used.cost + rest) // CENT
        return self._line(Kind.ADVANCE, self.advance) if self.advance else None

    def settle(self, at: int, kind: Kind = Kind.SETTLEMENT) -> Line:
        self.accrue(at)
        credited = self.advance or 0
        cents, carry = divmod(self.settled.cost % CENT + self.used.cost, CENT)
        line = replace(self._line(kind, cents - credited), credited=credited, carry=carry)
        line = replace(line, used=self.used, rested=self.rested, rested_from=self.rested_from)
        self.settled += self.used + Tally(saved=self.rested)
        self.hour, self.used, self.advance = None, NOTHING, None
        self.rested, self.rested_from = 0, line.hour + 1
        return line

    def _line(self, kind: Kind, cents: int) -> Line:
        assert self.hour is not None
        level = self.level
        return Line(
            self.id, self.name, self.project, level.tier, level.plan, kind, self.hour, cents
        )
