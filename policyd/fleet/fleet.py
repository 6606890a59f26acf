"""Keeps the reconciler in step with the daemon's settings and its swarm."""

import logging
import os

import trio

from policyd.fleet.providers import provider_for
from policyd.fleet.providers.interface import Misconfigured, Provider
from policyd.fleet.reconciler import Reconciler
from policyd.lifecycle.services import Services
from policyd.lifecycle.world import World
from policyd.settings.fleet import FleetSettings

log = logging.getLogger(__name__)


class Fleet:
    def __init__(self, services: Services, world: World) -> None:
        self._services, self._runtimes = services, world.runtimes
        self.reconciler = Reconciler(world.journal, world.wall_clock)
        if any(host.node for host in self.reconciler.roll.hosts.values()):
            # Even if no service uses the swarm any more, only it can tell that they are empty.
            _ = self._runtimes["swarm_service"]
        self._configure()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.reconciler.keep_running)
            while True:
                await self._services.changed.until(lambda: self._inputs() != self._followed)
                self._configure()

    def _inputs(self) -> object:
        settings = self._services.settings
        return settings.fleet, settings.api, self._runtimes.cluster

    def _configure(self) -> None:
        self._followed, settings = self._inputs(), self._services.settings
        fleet, provider = settings.fleet, None
        if fleet.provider and not (provider := _provider(fleet)):
            fleet = fleet.model_copy(update={"provider": None})
        self.reconciler.configure(fleet, provider, self._runtimes.cluster, settings.join_url)


def _provider(settings: FleetSettings) -> Provider | None:
    try:
        return provider_for(settings, os.environ)
    except Misconfigured as error:  # It could be made when the file was read, but can no more.
        log.error("fleet: no host is bought or shed until policyd is restarted: %s", error)
        return None
