"""The series of each service. Their text is kept, and made anew only for one that has changed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from policyd.history.wakes import Wake
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.services import Services
from policyd.metrics import families
from policyd.metrics.histogram import Histogram
from policyd.metrics.pace import Pace
from protocols.exposition import Family, folded, label

WAKE_BOUNDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class _Reading(NamedTuple):
    state: State
    held: int
    in_flight: int
    desired: int
    copies: tuple[Phase, ...]
    has_gateway: bool


_shared_reading = lru_cache(maxsize=64)(_Reading)
"""Most services read the same."""


@dataclass(slots=True)
class _Row:
    """One service, or all the previews of one."""

    readings: Counter[_Reading] = field(default_factory=Counter)
    outcomes: Counter[str] | None = None
    times: Histogram | None = None


class Sheet:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._unread = set(services.by_name)
        self._readings: dict[str, _Reading] = {}
        self._rows: defaultdict[str, _Row] = defaultdict(_Row)
        self._unwritten: set[str] = set()
        self._text: dict[Family, dict[str, bytes]] = {each: {} for each in families.OF_SERVICES}

    def notice(self, facts: Facts) -> None:
        """A wake waits for this."""
        if facts.settings:
            self._unread.add(facts.name)
        else:  # At once, since there may never be another scrape.
            self._read(facts.name)

    def count(self, name: str, wake: Wake) -> None:
        if name not in self._readings:
            self._read(name)
        if row := self._rows.get(folded(name)):
            row.outcomes = row.outcomes or Counter()
            row.outcomes[wake.outcome] += 1
            if wake.outcome == "ready":
                row.times = row.times or Histogram(WAKE_BOUNDS)
                row.times.observe(wake.seconds)
            self._unwritten.add(folded(name))

    async def text(self, pace: Pace) -> list[bytes]:
        for name in list(self._unread):
            self._read(name)
            await pace.give_way()
        for name in list(self._unwritten):
            self._write(name)
            await pace.give_way()
        parts = []
        for family, lines in self._text.items():
            parts.append(b"".join([family.head.encode(), *lines.values()]))
            await pace.give_way()
        return parts

    def _read(self, name: str) -> None:
        reading, before = self._reading(name), self._readings.get(name)
        self._unread.discard(name)
        if reading == before:
            return
        row = self._rows[key := folded(name)]
        self._unwritten.add(key)
        if reading:
            self._readings[name] = reading
            row.readings[reading] += 1
        else:
            del self._readings[name]
        if before:
            row.readings -= Counter([before])
        if not row.readings:
            del self._rows[key]
            self._unwritten.remove(key)
            for lines in self._text.values():
                lines.pop(key, None)

    def _reading(self, name: str) -> _Reading | None:
        """It settles nothing, which other onlookers would take for news."""
        service = self._services.by_name.get(name)
        if not service or not service.facts.settings or not (state := service.facts.state):
            return None
        traffic, has_gateway = service.traffic, bool(self._services.roster.connected)
        phases = tuple(copy.phase for copy in service.facts.copies)
        in_flight, desired = sum(traffic.in_flight.values()), service.settings.copy_count
        return _shared_reading(state, traffic.held, in_flight, desired, phases, has_gateway)

    def _write(self, name: str) -> None:
        self._unwritten.discard(name)
        if row := self._rows.get(name):
            for family, lines in _lines(label("service", name), row).items():
                self._text[family][name] = lines.encode()


def _lines(whose: str, row: _Row) -> dict[Family, str]:
    def by(family: Family, name: str, counts: dict[str, int]) -> str:
        return "".join(family.line(n, whose, label(name, key)) for key, n in counts.items())

    states: dict[str, int] = dict.fromkeys(State, 0)
    copies = Counter[str]({Phase.READY: 0})
    held = in_flight = desired = 0
    for reading, services in row.readings.items():
        states[reading.state] += services
        held += services * reading.held
        in_flight += services * reading.in_flight
        desired += services * reading.desired
        for phase in reading.copies:
            copies[phase] += services
    known = all(reading.has_gateway for reading in row.readings)
    outcomes = dict.fromkeys(families.OUTCOMES, 0) | (row.outcomes or {})
    return {
        families.STATE: by(families.STATE, "state", states),
        families.HELD: families.HELD.line(held, whose) if known else "",
        families.IN_FLIGHT: families.IN_FLIGHT.line(in_flight, whose) if known else "",
        families.COPIES: by(families.COPIES, "phase", copies),
        families.DESIRED: families.DESIRED.line(desired, whose),
        families.SERVICE_WAKES: by(families.SERVICE_WAKES, "outcome", outcomes),
        families.WAKE_TIME: row.times.lines(families.WAKE_TIME, whose) if row.times else "",
    }
