"""The set of services, kept in step with the settings."""

from collections.abc import Iterable, Mapping, Set
from typing import Protocol

import trio

from policyd.bell import Bell
from policyd.lifecycle import needs, routes, verbs
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.service import Service
from policyd.lifecycle.world import World
from policyd.settings import ServiceSettings, Settings
from policyd.signals import OWN_RUNTIMES
from policyd.store import CopyEntry
from protocols.preview_names import project_of

ROUTES_SECONDS = 5


class Overseer(Protocol):
    """Whoever changes the services by operations."""

    def defined(self) -> None:
        """New settings are in force, and no service has acted on them yet."""

    def candidates(self) -> Iterable[tuple[str, ServiceSettings]]:
        """The releases that are on their way, by service."""

    async def wind_up(self) -> None:
        """The copies are about to be stopped."""


class Services:
    def __init__(self, settings: Settings, world: World) -> None:
        self.settings = settings
        self.roster = world.roster
        self.by_name: dict[str, Service] = {}
        self.authorities: dict[str, str] = {}
        """By service, the text of its access.ca."""
        self.changed = Bell()
        """Rings when `settings` has."""
        self.overseer: Overseer | None = None
        self._world = world
        self.shutting_down = False
        self._lent: Set[str] = frozenset()
        self._defined: Mapping[str, ServiceSettings] = {}
        self._routed_with: Mapping[str, str] = {}
        """The `authorities` that the routes have."""
        world.onlookers.append(self._hurry)

    async def recover(self) -> None:
        """Takes up what the journal tells of, before anything is decided."""
        self._follow_tables()
        await self._take_up(self._world.journal.copies())
        if self.overseer:
            self.overseer.defined()
        self.tidy()

    async def sweep(self) -> None:
        """In place of `recover`, with no settings: stops our own processes, and touches no more."""
        self.shutting_down = True
        await self._take_up([e for e in self._world.journal.copies() if e.runtime in OWN_RUNTIMES])

    def let_go(self, names: Set[str]) -> None:
        """These are about to be removed, and their copies are to be left running."""
        self._lent = names

    def define(self, settings: Settings) -> list[Service]:
        """Puts new settings in force. Gives the services for which that calls for new copies.

        A service whose definition is the same object as before costs next to nothing.
        """
        if self.shutting_down:
            raise verbs.Refused("Wakegate is shutting down")
        before, now = self._defined, settings.services
        self.settings, self._defined = settings, now
        self._follow_tables()
        names = [name for name, each in now.items() if each is not before.get(name)]
        names += [name for name in before if name not in now]
        for name in names:
            if name not in self.by_name:
                self._world.nursery.start_soon(self._run, self._add(name))
        changed = [self.by_name[name] for name in names]
        renewed = [service for service in changed if self._define(service)]
        self._link(changed)
        self._publish_routes(names)
        if self.overseer:
            self.overseer.defined()
        self.tidy()
        return renewed

    async def apply(self, settings: Settings) -> list[str]:
        """Puts new settings in force, waits for the outcome, and tells of what failed."""
        before, failures = self.settings.services, []
        renewed = self.define(settings)

        async def take_up(service: Service) -> None:
            try:
                await verbs.prepare(service)
                if service in renewed and not service.facts.closed:
                    await verbs.wake(service)
            except verbs.Refused as refusal:
                failures.append(str(refusal))

        async with trio.open_nursery() as nursery:
            for name, service in self.by_name.items():
                if service.facts.settings is None:
                    nursery.start_soon(emptied, service)
                elif (
                    service.facts.settings != before.get(name) and not service.facts.settings.fault
                ):
                    nursery.start_soon(take_up, service)
        self.tidy()
        await self.routes_settled()
        return failures + self.roster.problems

    async def routes_settled(self) -> None:
        with trio.move_on_after(ROUTES_SECONDS):
            await self.roster.changed.until(lambda: self.roster.routes_in_force)

    def trust(self, authorities: dict[str, str]) -> None:
        self.authorities = authorities
        self._publish_routes(())

    async def shut_down(self) -> None:
        """Drains and stops our own processes, dependants first. No service is marked as stopped."""
        self.shutting_down = True
        if self.overseer:
            await self.overseer.wind_up()
        done = {name: trio.Event() for name in self.by_name}

        async def take_down(service: Service) -> None:
            for dependant in service.facts.dependants:
                await done[dependant.name].wait()
            settings = service.facts.settings
            if settings is None or settings.runtime in OWN_RUNTIMES:
                service.facts.shutting_down = True
                service.poke()
                await emptied(service)
            done[service.facts.name].set()

        async with trio.open_nursery() as nursery:
            for service in self.by_name.values():
                nursery.start_soon(take_down, service)

    async def _take_up(self, entries: list[CopyEntry]) -> None:
        self._defined = self.settings.services
        for name in [*self.settings.services, *(entry.service for entry in entries)]:
            if name not in self.by_name:
                self._define(self._add(name))
        async with trio.open_nursery() as nursery:
            for entry in entries:
                nursery.start_soon(self.by_name[entry.service].adopt, entry)
        self._link(self.by_name.values())
        self._publish_routes(self.by_name)
        for service in self.by_name.values():
            self._world.nursery.start_soon(self._run, service)

    def _follow_tables(self) -> None:
        self._world.runtimes.docker = self.settings.docker
        self._world.capacity.follow(self.settings.capacity)
        self.changed.ring()

    def _define(self, service: Service) -> bool:
        facts = service.facts
        settings = self.settings.services.get(facts.name)
        facts.let_go = settings is None and (facts.let_go or facts.name in self._lent)
        return service.define(settings)

    def _link(self, changed: Iterable[Service]) -> None:
        """Links them anew, with all that were or are now their neighbours."""
        dependants: dict[Service, dict[Service, None]] = {}

        def dependants_of(service: Service) -> dict[Service, None]:
            if service not in dependants:
                others = service.facts.dependants
                dependants[service] = {self.by_name[other.name]: None for other in others}
            return dependants[service]

        for service in changed:
            for other in list(dependants_of(service)):
                dependants_of(other)
            for facts in service.facts.dependencies:
                dependants_of(self.by_name[facts.name]).pop(service, None)
            for other in self._dependencies(service):
                dependants_of(other)[service] = None
        for service, others in dependants.items():
            service.link(self._dependencies(service), list(others))

    def _dependencies(self, service: Service) -> list[Service]:
        settings = service.facts.settings
        return [self.by_name[name] for name in settings.depends_on] if settings else []

    def _hurry(self, facts: Facts) -> None:
        """After a start, thousands may be waiting to be prepared."""
        if not facts.prepared and facts.settings and not facts.settings.fault:
            traffic = self.roster.traffic(facts.name)
            if facts.copies or needs.needed(facts, traffic, trio.current_time()):
                self._world.runtimes[facts.settings.runtime].hurry(facts.name)

    def tidy(self) -> None:
        if self.overseer and not self.shutting_down:
            self._world.runtimes.tidy(
                [*self.settings.services.items(), *self.overseer.candidates()]
            )

    def _add(self, name: str) -> Service:
        service = self.by_name[name] = Service(name, self._world)
        service.facts.stopped = self._world.journal.is_stopped(name)
        return service

    async def _run(self, service: Service) -> None:
        await service.run()
        del self.by_name[service.facts.name]
        self.roster.forget(service.facts.name)

    def _publish_routes(self, names: Iterable[str]) -> None:
        if self.authorities != self._routed_with:
            names, self._routed_with = self.by_name, dict(self.authorities)
        table = (
            routes.route(name, self.by_name[name].facts.settings, self._authority(name))
            for name in names
        )
        self.roster.table.set_routes(routes.edge(self.settings), table)

    def _authority(self, name: str) -> str:
        return self.authorities.get(name) or self.authorities.get(project_of(name), "")


async def emptied(service: Service) -> bool:
    """Waits for its copies to go, for as long as a drain and a stop may rightly take."""
    copies = list(service.facts.copies)  # It may be declared again meanwhile.
    return await verbs.wait(
        service, lambda: all(c.phase is Phase.GONE for c in copies), service.leave_seconds
    )
