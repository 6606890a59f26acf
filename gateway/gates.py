"""All the gates, and what policyd hears of them. No I/O."""

import math
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol

from msgspec.structs import replace

from gateway.gate import Gate
from gateway.quota import Ledger
from gateway.roles import Copy, Timer
from protocols.control import Activity, Closure, Member, Message, Pool, Route

REPORT_SECONDS = 0.05
STEADY_REPORT_SECONDS = 0.5
"""For traffic that goes on and on. Where policyd shares the core, each report holds requests up."""
USED_A_BATCH = 16
"""Services with nothing to tell but their traffic take turns: a report costs several requests."""
BATCHES_A_ROUND = 200
"""However many they are, each has its turn within so many batches."""


class CallLater(Protocol):
    def __call__(self, seconds: float, callback: Callable[..., None], /, *args: Any) -> Timer: ...


class Gates:
    def __init__(
        self,
        now: Callable[[], float],
        call_later: CallLater,
        reach: Callable[[Gate, Member], Copy],
        ledger: Ledger,
    ) -> None:
        self.now, self.call_later, self.reach, self.ledger = now, call_later, reach, ledger
        self.by_service: dict[str, Gate] = {}
        self.wanting_slots: set[Gate] = set()
        self._send: Callable[[Message], None] | None = None
        self._unreported: dict[Gate, None] = {}
        self._used: OrderedDict[Gate, None] = OrderedDict()
        self._used_a_batch = USED_A_BATCH
        self._timer: Timer | None = None
        self._pause = 0.0
        """That of the timer."""
        self._reported_at = self._busy_since = -math.inf

    @property
    def policyd_present(self) -> bool:
        return self._send is not None

    def connect(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._unreported = dict.fromkeys(self.by_service.values())
        self.report()

    def disconnect(self) -> None:
        if self._send:
            for gate in self.by_service.values():
                gate.outlook.is_current = False
        self._send = None

    def reroute(
        self, routes: Sequence[Route], pages: Mapping[str, str] = MappingProxyType({})
    ) -> None:
        """These, and no others."""
        gone = self.by_service.keys() - {route.service for route in routes}
        self.amend(routes, sorted(gone), pages)

    def amend(
        self,
        routes: Sequence[Route],
        gone: Iterable[str],
        pages: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        gates = self.by_service
        # All first, since a gate that lets its waiters go asks for other services' addresses.
        closing = [gates.pop(service) for service in gone if service in gates]
        for route in routes:
            if route.service not in gates:
                gates[route.service] = self._new_gate(route)
        for route in routes:
            gate = gates[route.service]
            gate.reroute(_bounded_as_before(route, gate.route), pages.get(route.waiting_page))
        for gate in closing:
            gate.open(Pool(gate.route.service, 0, closed=Closure.STOPPED))

    def addresses_of(self, service: str) -> Container[object]:
        return self.by_service[service].outlook.addresses if service in self.by_service else ()

    def look_for_slots(self) -> None:
        """Another worker may have freed one."""
        for gate in sorted(self.wanting_slots, key=lambda gate: gate.route.service):
            gate.release()

    def used(self, gate: Gate) -> None:
        self._used[gate] = None
        if (now := self.now()) - self._reported_at >= REPORT_SECONDS:
            self._busy_since = now
        self._book(min(max(REPORT_SECONDS, now - self._busy_since), STEADY_REPORT_SECONDS))

    def changed(self, gate: Gate, urgent: bool) -> None:
        self._unreported[gate] = None
        self._book(0 if urgent else REPORT_SECONDS)

    def report(self) -> None:
        """All that there is to tell."""
        self._report_with(len(self._used))

    def _new_gate(self, route: Route) -> Gate:
        return Gate(route, self)

    def _book(self, pause: float) -> None:
        if self._timer and pause < self._pause:
            self._timer.cancel()
            self._timer = None
        if not self._timer:
            self._pause = pause
            self._timer = self.call_later(pause, self._report_in_time)

    def _report_in_time(self) -> None:
        self._timer, self._reported_at = None, self.now()
        if not self._used:  # As for a wake.
            self._busy_since = self._reported_at
        self._used_a_batch = max(self._used_a_batch, math.ceil(len(self._used) / BATCHES_A_ROUND))
        self._report_with(min(self._used_a_batch, len(self._used)))
        if self._used:
            self._book(REPORT_SECONDS)
        else:
            self._used_a_batch = USED_A_BATCH

    def _report_with(self, used: int) -> None:
        gates, self._unreported = self._unreported, {}
        gates.update(self._used.popitem(last=False) for _ in range(used))
        for gate in gates:
            self._used.pop(gate, None)
        current = (gate for gate in gates if self.by_service.get(gate.route.service) is gate)
        reports = tuple(gate.report() for gate in current)
        if reports and self._send:
            self._send(Activity(reports))


def _bounded_as_before(route: Route, before: Route) -> Route:
    """A removed service has a bare route while it drains, which must not let its queue loose."""
    if route != Route(route.service):
        return route
    bounds = ("wake_seconds", "max_requests", "max_concurrency")
    return replace(route, **{bound: getattr(before, bound) for bound in bounds})
