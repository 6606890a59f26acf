"""Which gateways there are, the pools that they have been told, and what they report. No I/O."""

import math
import secrets
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from operator import attrgetter

import trio
from msgspec.structs import replace

from policyd.bell import Bell
from policyd.gateways.route_table import Reader, RouteTable
from policyd.gateways.tenants import Tenant, absence
from policyd.gateways.traffic import Calls, Consent, Offer, Traffic
from protocols.control import (
    AMENDMENTS,
    Activity,
    Call,
    Listening,
    Message,
    Pool,
    Release,
    Report,
    Seal,
)

_age = attrgetter("seconds")


@dataclass
class _Gateway:
    reader: Reader
    reports: dict[str, Report] = field(default_factory=dict)
    heard_at: dict[str, float] = field(default_factory=dict)
    """For the reports that tell of a call."""
    listening: Listening = field(default_factory=lambda: Listening(0))

    def report(self, service: str) -> Report:
        return self.reports.get(service) or Report(service)


@dataclass(slots=True)
class _Published:
    changed: Callable[[], None]
    offer: Offer | None = None
    epoch: int = -1
    """No report has this one, so nothing counts as confirmed before something was told."""
    sealing: bool = False
    quiet_since: float = -math.inf


class Roster:
    def __init__(self) -> None:
        self.changed = Bell()
        self.on_release: Callable[[str, Release], None] = lambda service, release: None
        self.tenants: dict[str, Tenant] = {}
        """The remote ones among the gateways, present or away."""
        self.control_problems: list[str] = []
        """What keeps them from joining."""
        # No earlier policyd has used these, and unlike a stored count this needs no free disk.
        self._epoch = secrets.randbits(52)
        self.table = RouteTable(lambda: (gateway.reader for gateway in self._present.values()))
        self._present: dict[str, _Gateway] = {}
        self._away: set[str] = set()
        self._services: dict[str, _Published] = {}

    @property
    def connected(self) -> int:
        return len(self._present)

    @property
    def connected_locally(self) -> int:
        return len(self._present.keys() - self.tenants)

    @property
    def routes_in_force(self) -> bool:
        return all(g.listening.serial == self.table.serial for g in self._present.values())

    @property
    def problems(self) -> list[str]:
        """Of local gateways. Another machine may rightly lack an address that the file names."""
        local = self._present.keys() - self.tenants
        return sorted({text for gateway in local for text in self.problems_of(gateway)})

    @property
    def gateways(self) -> list[str]:
        return sorted([*self._present, *self._away])

    def problems_of(self, gateway: str) -> tuple[str, ...]:
        return self._present[gateway].listening.problems if gateway in self._present else ()

    def is_present(self, gateway: str) -> bool:
        return gateway in self._present

    def is_away(self, gateway: str) -> bool:
        return gateway in self._away

    def join(
        self, gateway: str, send: Callable[[Message], None], capabilities: Set[str] = frozenset()
    ) -> None:
        self._away.discard(gateway)
        self._present[gateway] = _Gateway(Reader(send, AMENDMENTS in capabilities))
        self.show_table(send, capabilities)
        for name, published in self._services.items():
            if published.offer:
                send(_pool(name, published.epoch, published.offer))
        self._roll_call()

    def show_table(self, send: Callable[[Message], None], capabilities: Set[str]) -> int:
        """Gives its serial."""
        self.table.show(Reader(send, AMENDMENTS in capabilities))
        return self.table.serial

    def leave(self, gateway: str) -> None:
        self._present.pop(gateway, None)
        self._away.add(gateway)
        self._roll_call()

    def bury(self, gateway: str, reported: bool = False) -> None:
        """It is dead, or its lease is over. Unless it `reported` last, it may have been busy."""
        self._away.discard(gateway)
        for published in () if reported else self._services.values():
            published.quiet_since = trio.current_time()
        self._roll_call()

    def hear(self, gateway: str, message: Activity | Listening) -> None:
        sender = self._present[gateway]
        if isinstance(message, Listening):
            sender.listening = message
            self.changed.ring()
            return
        for report in message.reports:
            if published := self._services.get(report.service):
                sender.reports[report.service] = report
                if report.quiet_seconds is not None:
                    ended = trio.current_time() - report.quiet_seconds
                    published.quiet_since = max(published.quiet_since, ended)
                if report.cause or report.latest or report.oldest:
                    sender.heard_at[report.service] = trio.current_time()
                else:
                    sender.heard_at.pop(report.service, None)
                if report.release:
                    self.on_release(report.service, report.release)
                published.changed()

    def watch(self, service: str, changed: Callable[[], None]) -> None:
        self._services[service] = _Published(changed)

    def forget(self, service: str) -> None:
        del self._services[service]
        for gateway in self._present.values():
            gateway.reports.pop(service, None)
            gateway.heard_at.pop(service, None)
        self.table.forget(service)

    def offer(self, service: str, offer: Offer) -> None:
        """Opens the pool under a new epoch, unless it is open and unchanged."""
        published = self._services[service]
        if offer != published.offer:
            published.offer, published.sealing = offer, False
            published.epoch = self._next_epoch()
            pool = _pool(service, published.epoch, offer)
            for gateway in self._present.values():
                gateway.reader.send(pool)

    def seal(self, service: str) -> None:
        published = self._services[service]
        published.offer, published.sealing = None, True
        published.epoch = self._next_epoch()
        for gateway in self._present.values():
            gateway.reader.send(Seal(service, published.epoch, gateway.report(service).count))

    def traffic(self, service: str, local: bool = False) -> Traffic:
        """With `local`, no remote gateway can reach its copies, so none of them is waited for."""
        published, present, away = self._services[service], self._present, self._away
        if local:
            present = {name: each for name, each in present.items() if name not in self.tenants}
            away = away - self.tenants.keys()
        reports = [gateway.report(service) for gateway in present.values()]
        current = [report for report in reports if report.epoch == published.epoch]
        confirmed = len(current) == len(reports)
        if not published.sealing or not all(report.sealed for report in current):
            consent = Consent.REFUSED
        else:
            consent = Consent.GIVEN if confirmed else Consent.PENDING
        in_flight: dict[str, int] = {}
        for report in reports:
            for copy, count in report.in_flight.items():
                in_flight[copy] = in_flight.get(copy, 0) + count
        return Traffic(
            held=sum(report.held for report in current),
            in_flight=in_flight,
            quiet_since=published.quiet_since,
            unreachable=frozenset(copy for report in current for copy in report.unreachable),
            confirmed=confirmed,
            awaited=self._awaited(service) if self.tenants and not local else "",
            away=absence(away, self.tenants) if away else "",
            consent=consent,
            untrusted_proxy=next(filter(None, (r.untrusted_proxy for r in reports)), None),
        )

    def epoch(self, service: str) -> int:
        return self._services[service].epoch

    def cause(self, service: str) -> Call | None:
        """The call that has been held the longest."""
        return max(self._aged(service, "cause"), key=_age, default=None)

    def calls(self, service: str) -> Calls:
        latest = min(self._aged(service, "latest"), key=_age, default=None)
        oldest = max(self._aged(service, "oldest"), key=_age, default=None)
        return Calls(self.cause(service), latest, oldest)

    def _aged(self, service: str, which: str) -> list[Call]:
        return [
            replace(call, seconds=call.seconds + trio.current_time() - gateway.heard_at[service])
            for gateway in self._present.values()
            if service in gateway.heard_at and (call := getattr(gateway.reports[service], which))
        ]

    def _awaited(self, service: str) -> str:
        epoch, present = self._services[service].epoch, self._present
        remote = (name for name in self.tenants if name in present)
        return next((name for name in remote if present[name].report(service).epoch != epoch), "")

    def _roll_call(self) -> None:
        # Consent comes from a fixed set of gateways, so any coming or going voids it.
        for published in self._services.values():
            published.sealing = False
            published.changed()
        self.changed.ring()

    def _next_epoch(self) -> int:
        self._epoch += 1
        return self._epoch


def _pool(service: str, epoch: int, offer: Offer) -> Pool:
    seconds = None if offer.closed_until is None else offer.closed_until - trio.current_time()
    return Pool(service, epoch, offer.members, offer.closed, seconds, offer.failed, offer.addresses)
