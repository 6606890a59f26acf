"""The routes in force: keeps the gates, the ports' plans and the saved copy in step with them."""

import logging
from asyncio import AbstractEventLoop, TimerHandle
from collections.abc import Callable

from msgspec.structs import replace

from gateway.gates import Gates
from gateway.site import Plans
from protocols.control import Amendment, Edge, Route, Routes

REST_SECONDS_A_ROUTE = 100e-6
"""After a save, so that saving takes a small share of the time however large the table is."""
SHORTEST_REST_SECONDS = 0.01
RETRY_SECONDS = 2

log = logging.getLogger(__name__)


class Table:
    def __init__(
        self, loop: AbstractEventLoop, gates: Gates, save: Callable[[Routes], None]
    ) -> None:
        self.head = Routes(0, Edge(), ())
        """All but the routes themselves, which the gates have."""
        self.plans = Plans()
        self._loop, self._gates, self._save = loop, gates, save
        self._parts: list[Route] = []
        self._rested_at = 0.0
        self._saving: TimerHandle | None = None
        self._failing = False

    def take(self, message: Routes) -> bool:
        """Tells whether that made a whole table, which is then in force."""
        self._parts += message.routes
        if message.more:
            return False
        routes, self._parts = self._parts, []
        self.head, self.plans = replace(message, routes=()), Plans()
        self._gates.reroute(routes, message.edge.pages)
        for route in routes:
            self.plans.add(self._gates.by_service[route.service])
        return True

    def drop_parts(self) -> None:
        self._parts = []

    def amend(self, message: Amendment) -> None:
        gates = self._gates.by_service
        for service in (*message.gone, *(route.service for route in message.routes)):
            if service in gates:
                self.plans.remove(gates[service])
        self.head = replace(self.head, serial=message.serial)
        self._gates.amend(message.routes, message.gone, self.head.edge.pages)
        for route in message.routes:
            self.plans.add(gates[route.service])

    def save_soon(self) -> None:
        if self._saving:
            return
        if (wait := self._rested_at - self._loop.time()) > SHORTEST_REST_SECONDS:
            self._saving = self._loop.call_later(wait, self._save_now)
        else:
            self._save_now()

    def flush(self) -> None:
        if self._saving:
            self._saving.cancel()
            self._save_now()

    def _save_now(self) -> None:
        routes = tuple(gate.route for gate in self._gates.by_service.values())
        rest = REST_SECONDS_A_ROUTE * len(routes)
        try:
            self._save(replace(self.head, routes=routes))
            self._saving, self._failing = None, False
        except OSError as error:
            if not self._failing:
                log.warning("cannot save the routes for now: %s", error.strerror)
            self._saving = self._loop.call_later(RETRY_SECONDS + rest, self._save_now)
            self._failing = True
        self._rested_at = self._loop.time() + rest
