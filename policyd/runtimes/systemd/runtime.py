"""Finds the unit of a service, and watches it while the service has no copy."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

import msgspec
import trio

from policyd.output import Output
from policyd.runtimes.errand import end_errands, may_have_errands
from policyd.runtimes.interface import ADOPTION_SECONDS, Instance, Job, NotReady, Record, Runtime
from policyd.runtimes.job import ProcessJob
from policyd.runtimes.launch import uid_of
from policyd.runtimes.placement import Placement
from policyd.runtimes.ports import Ports, ephemeral_range, outside
from policyd.runtimes.streams import Send, gathered, pass_on
from policyd.runtimes.systemd.checks import check
from policyd.runtimes.systemd.environment import write_variables
from policyd.runtimes.systemd.instance import Identity, UnitInstance
from policyd.runtimes.systemd.journal import send_output
from policyd.runtimes.systemd.manager import Manager
from policyd.runtimes.systemd.names import Target
from policyd.runtimes.systemd.unit import Unit
from policyd.settings import ServiceSettings


class UnitRuntime(Runtime):
    shared = True

    def __init__(self, output: Output, placement: Placement, nursery: trio.Nursery) -> None:
        self._output = output
        self._placement = placement
        self._nursery = nursery
        self._ports = Ports(outside(ephemeral_range()))
        self._managers: dict[int | None, Manager] = {}
        self._watched: dict[tuple[str, str], Unit] = {}
        """By service and release. A wake then has no state to ask for."""

    async def prepare(self, name: str, service: ServiceSettings) -> None:
        target = Target.of(service)
        # A template is examined through an instance, of a port that none has.
        unit = self._watched[name, service.fingerprint()] = self._unit(target.on(0))
        await check(unit, target, service)
        if not target.is_template:
            write_variables(unit.name, 0)
            await unit.poise()

    def tidy(self, definitions: Sequence[tuple[str, ServiceSettings]]) -> None:
        wanted = {(name, service.fingerprint()) for name, service in definitions if service.unit}
        self._watched = {key: unit for key, unit in self._watched.items() if key in wanted}

    async def runs(self, name: str, service: ServiceSettings) -> bool:
        unit = self._unit(Target.of(service).on(0))
        await unit.refresh(anyway=True)
        return bool(unit.invocation.id)

    async def until_running(self, name: str, service: ServiceSettings) -> None:
        unit = self._unit(Target.of(service).on(0))
        while True:
            epoch = unit.manager.epoch
            await self.prepare(name, service)
            await unit.until(lambda: unit.invocation.id or unit.manager.epoch != epoch)  # noqa: B023
            if unit.invocation.id:
                return

    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        target, port = Target.of(service), service.port
        errand_uid = uid_of(self._placement.complete(service).user)
        if exclusive := target.is_template:
            target = target.on(port := self._ports.take(copy))
        elif port:
            self._ports.hold(copy, port)
        identity = Identity(name, copy, target.name, target.uid, port, errand_uid, exclusive)
        identity.index = index
        return self._instance(identity, service)

    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        identity = msgspec.convert(record, Identity)
        instance = self._instance(identity, service)
        with trio.move_on_after(ADOPTION_SECONDS), suppress(NotReady):
            if not await instance.recover():
                return None
            if may_have_errands(service):
                await end_errands(identity.copy, identity.errand_uid)
        return instance

    def logs(
        self, name: str, service: ServiceSettings, lines: int, follow: bool
    ) -> AsyncIterator[bytes]:
        target, output = Target.of(service), self._output

        async def feed(send: Send) -> None:
            async with trio.open_nursery() as nursery:
                if service.release_command:  # It is no part of the unit, so we keep its output.
                    later = output.follow(name, 0)
                    await send(await trio.to_thread.run_sync(output.tail, name, lines))
                    if follow:
                        nursery.start_soon(pass_on, later, send)
                await send_output(target, lines, follow, send)

        return gathered(self._nursery, feed)

    def job(self, name: str, service: ServiceSettings, identity: str) -> Job:
        return ProcessJob(name, service, identity, self._output, self._placement)

    def _instance(self, identity: Identity, service: ServiceSettings | None) -> UnitInstance:
        unit = self._unit(Target(identity.unit, identity.uid))
        instance = UnitInstance(identity, unit, self._ports, self._placement)
        if service:
            instance.follow(service)
        return instance

    def _unit(self, target: Target) -> Unit:
        if target.uid not in self._managers:
            self._managers[target.uid] = manager = Manager(target.uid)
            self._nursery.start_soon(manager.keep_connected)
        return Unit.named(self._managers[target.uid], target.name)
