"""The `swarm_service` runtime: the user's replicated service, of which only the count is set."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial

import trio

from policyd.docker import Engine
from policyd.output import Output
from policyd.runtimes.errand import end_errands, may_have_errands
from policyd.runtimes.interface import ADOPTION_SECONDS, Instance, Record, Runtime, Unavailable
from policyd.runtimes.launch import uid_of
from policyd.runtimes.placement import Placement
from policyd.runtimes.streams import gathered
from policyd.runtimes.swarm.census import Census
from policyd.runtimes.swarm.cluster import SwarmCluster
from policyd.runtimes.swarm.crew import Crew, Surroundings
from policyd.runtimes.swarm.instance import TaskInstance
from policyd.runtimes.swarm.logs import Logs
from policyd.runtimes.swarm.notices import Notices
from policyd.runtimes.swarm.seats import assign
from policyd.runtimes.swarm.service import SwarmService, read
from policyd.runtimes.swarm.way import Ways
from policyd.settings import ServiceSettings


class SwarmRuntime(Runtime):
    shared = picks = True

    def __init__(
        self, engine: Engine, output: Output, placement: Placement, nursery: trio.Nursery
    ) -> None:
        self._crews: dict[str, Crew] = {}
        self._checked: dict[str, SwarmService] = {}
        self._placement = placement
        self._ways = Ways(engine)
        self._logs = Logs(engine, output)
        self.cluster = SwarmCluster(engine, self._services)
        census = Census(engine, nursery)
        self._around = Surroundings(
            engine, census, nursery, self._logs.keep, self.cluster.note_unplaced
        )
        self.notices = Notices(engine, self._doubt, census.doubt_nodes)
        nursery.start_soon(self.notices.run)

    async def prepare(self, name: str, service: ServiceSettings) -> None:
        await self._check(service)

    async def runs(self, name: str, service: ServiceSettings) -> bool:
        return bool((await self._check(service)).replicas)

    async def until_running(self, name: str, service: ServiceSettings) -> None:
        while True:
            crew = self._crew(_named(service))
            notices = crew.notices
            if await self.runs(name, service):
                return
            if notices == crew.notices:
                await crew.noticed.wait()

    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        record = {"project": name, "service": _named(service), "index": index, "copy": copy}
        return self._instance(record | {"task": ""}, service)

    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        instance, crew = self._instance(record, service), self._crew(record["service"])
        # It asks for no count before it is known to run, but keeps others from setting it to 0.
        instance.seat.copies = None
        instance.take_seat()
        if may_have_errands(service):
            await end_errands(record["copy"], uid_of(self._placement.user))
        with trio.move_on_after(ADOPTION_SECONDS), suppress(Unavailable):
            await crew.look()
            if not (crew.service and (crew.service.replicas or crew.dying())):
                crew.seats.remove(instance.seat)
                return None
        if service:
            instance.follow(service)
            assign(crew.seats, crew.tasks, service.copies)
        return instance

    def logs(
        self, name: str, service: ServiceSettings, lines: int, follow: bool
    ) -> AsyncIterator[bytes]:
        feed = partial(self._logs.tell, name, _named(service), lines, follow)
        return gathered(self._around.nursery, feed)

    def tidy(self, definitions: Sequence[tuple[str, ServiceSettings]]) -> None:
        named = {service.swarm_service for _, service in definitions}
        self._checked = {name: each for name, each in self._checked.items() if name in named}
        for name in self._crews.keys() - named:
            if not self._crews[name].seats:
                self._crews.pop(name).doubt()

    async def _check(self, service: ServiceSettings) -> SwarmService:
        found = await read(self._around.engine, _named(service))
        self._checked[found.spec.name] = found
        if service.port:
            await self._ways.check(found.spec, service.port)
        return found

    def _instance(self, record: Record, service: ServiceSettings | None) -> TaskInstance:
        crew, census = self._crew(record["service"]), self._around.census
        instance = TaskInstance(record, crew, census, self._ways, self._placement)
        if service:
            instance.follow(service)
        return instance

    def _crew(self, name: str) -> Crew:
        if name not in self._crews:
            self._crews[name] = Crew(name, self._around)
        return self._crews[name]

    def _services(self) -> list[SwarmService]:
        awake = {name: c.service for name, c in self._crews.items() if c.seats and c.service}
        return list((self._checked | awake).values())

    def _doubt(self, changed: str | None) -> None:
        for name in [changed] if changed else list(self._crews):
            if crew := self._crews.get(name):
                crew.doubt()


def _named(service: ServiceSettings) -> str:
    assert service.swarm_service
    return service.swarm_service
