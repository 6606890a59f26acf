"""What the `container` and `image` runtimes have in common."""

from abc import abstractmethod
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import partial

import msgspec
import trio

from policyd.docker import Container, Engine
from policyd.runtimes.containers.execs import MARK
from policyd.runtimes.containers.instance import ContainerInstance
from policyd.runtimes.containers.pacer import Pacer
from policyd.runtimes.containers.run import Identity, Run
from policyd.runtimes.containers.vantage import Surveyor
from policyd.runtimes.containers.way import check_network, find_way
from policyd.runtimes.interface import (
    ADOPTION_SECONDS,
    Instance,
    Record,
    Runtime,
    StartFailed,
    Unavailable,
)
from policyd.settings import ServiceSettings, Size


class EngineRuntime(Runtime):
    shared = True
    kind: str

    def __init__(self, engine: Engine, nursery: trio.Nursery) -> None:
        self._engine = engine
        self._nursery = nursery
        self._surveyor = Surveyor(engine)
        self._pacer = Pacer(nursery)
        self._checked: dict[str, dict[str, tuple[str, Size]]] = {}
        """By service and name: a stopped container's id and size, to start with no further look."""
        self._met: dict[tuple[str, int], ServiceSettings] = {}
        """The definitions of the last `tidy`, and any prepared since, by service and `id`."""

    @abstractmethod
    def _name_of(self, name: str, service: ServiceSettings, index: int) -> str:
        """That of a copy's container."""

    @abstractmethod
    async def _obtain(self, name: str, service: ServiceSettings, index: int) -> Container:
        """Raises StartFailed or Unavailable. It may be on the path of a wake."""

    async def prepare(self, name: str, service: ServiceSettings) -> None:
        self._met[name, id(service)] = service
        async with self._pacer.take(name):
            await self._fetch(name, service)
            await self._look(name, service)

    def hurry(self, name: str) -> None:
        self._pacer.hurry(name)

    async def runs(self, name: str, service: ServiceSettings) -> bool:
        async with self._pacer.take(name):
            state = (await self._look(name, service)).state
        return state.running or state.paused

    async def until_running(self, name: str, service: ServiceSettings) -> None:
        with self._engine.watch(own_name := self._name_of(name, service, 0)) as watch:
            while not await self.runs(name, service):
                await watch.changed()
                self._uncheck(name, own_name)

    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        identity = Identity(self._name_of(name, service, index), index=index)
        # It serves once: while there is a copy, nothing keeps it up to date.
        if (checked := self._uncheck(name, identity.name)) and checked[1] == service.size:
            identity.id = checked[0]
        run, find = Run(self._engine, identity), partial(self._find, name, service, index)
        instance = ContainerInstance(run, self._surveyor, self._nursery, find)
        instance.follow(service)
        return instance

    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        run = Run(self._engine, msgspec.convert(record, Identity))
        with trio.move_on_after(ADOPTION_SECONDS), suppress(Unavailable):
            if not await run.look():
                return None
            if run.processes and service and service.schedules:  # Nobody would bound their time.
                await run.processes.kill_those_with(MARK)
        instance = ContainerInstance(run, self._surveyor, self._nursery)
        if service:
            instance.follow(service)
        return instance

    def tidy(self, definitions: Sequence[tuple[str, ServiceSettings]]) -> None:
        before, self._met = self._met, {(name, id(each)): each for name, each in definitions}
        names = {name for name, _ in self._met.keys() ^ before.keys()}
        self._tidy(names, [each for each in definitions if each[0] in names])

    def _tidy(self, names: Set[str], definitions: Sequence[tuple[str, ServiceSettings]]) -> None:
        """Only these services have changed, and these are all their definitions."""
        before = {name: self._checked.pop(name) for name in names if name in self._checked}
        for name, service in definitions:
            if name in before and service.runtime == self.kind:
                own_name = self._name_of(name, service, 0)
                if checked := before[name].get(own_name):
                    self._checked.setdefault(name, {})[own_name] = checked

    async def _fetch(self, name: str, service: ServiceSettings) -> None:
        """Whatever its containers are made from."""
        return

    async def _look(self, name: str, service: ServiceSettings) -> Container:
        self._uncheck(name, own_name := self._name_of(name, service, 0))
        container = await self._find(name, service, 0)
        if not container.state.running:
            self._checked.setdefault(name, {})[own_name] = container.id, service.size
        return container

    def _uncheck(self, name: str, own_name: str) -> tuple[str, Size] | None:
        return self._checked.get(name, {}).pop(own_name, None)

    async def _find(self, name: str, service: ServiceSettings, index: int) -> Container:
        vantage = await self._surveyor.vantage()
        container = await self._obtain(name, service, index)
        if vantage.own and vantage.own.name == container.name:
            raise StartFailed(f"container {container.name} is the one that policyd runs in")
        if service.sleeps:
            _check_sleep(container, service)
        check_network(container, service)
        # If it were taken over and then found to be out of reach, it would be stopped.
        if container.state.alive and service.port:
            await find_way(self._engine, container, service, vantage)
        return container


def _check_sleep(container: Container, service: ServiceSettings) -> None:
    idle = service.idle
    if container.host_config.auto_remove and (idle.mode == "stop" or idle.stop_after):
        raise StartFailed(
            f"container {container.name} was made with --rm, and would vanish at its first sleep;"
            " make it again without that"
        )
    for mount in container.mounts or ():
        if mount.writable and mount.type in ("volume", "bind") and not idle.stateful:
            raise StartFailed(
                f"container {container.name} can write to a volume at {mount.destination};"
                " if the app is safe to stop when idle, set idle.stateful = true,"
                " or else make the volume read-only"
            )
