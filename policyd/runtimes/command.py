"""Copies that are process trees on this machine."""

import logging
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import trio

from policyd.output import WATCH_SECONDS, Output, Writer
from policyd.runtimes.cgroup import Cgroup
from policyd.runtimes.errand import end_errands, may_have_errands, run_errand
from policyd.runtimes.gauge import TreeGauge
from policyd.runtimes.interface import (
    WORKER_TRIAL_SECONDS,
    Footprint,
    Instance,
    Job,
    NotReady,
    Record,
    Runtime,
    StartFailed,
)
from policyd.runtimes.job import ProcessJob
from policyd.runtimes.launch import launch, uid_of
from policyd.runtimes.listeners import on_loopback
from policyd.runtimes.locator import Locator, port_taken
from policyd.runtimes.lookout import lookout_of
from policyd.runtimes.mark import Mark
from policyd.runtimes.placement import Placement
from policyd.runtimes.ports import Ports, ephemeral_range, outside
from policyd.runtimes.process import Process, boot_id
from policyd.runtimes.replica import as_replica, variables
from policyd.runtimes.suspension import Suspension
from policyd.runtimes.tree import Tree, topmost
from policyd.settings import ServiceSettings, Size
from protocols.address import Address

log = logging.getLogger(__name__)


class Identity(msgspec.Struct):
    """The record of a copy."""

    name: str
    copy: str
    boot: str
    uid: int
    port: int | None
    stop_signal: int
    stop_seconds: float
    cgroup: Cgroup
    pid: int | None = None
    started: int = 0
    index: int = 0


class CommandRuntime(Runtime):
    def __init__(self, output: Output, placement: Placement) -> None:
        self._output = output
        self._placement = placement
        self._ports = Ports(outside(ephemeral_range()))

    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        service = self._placement.complete(service)
        uid, cgroup, port = (
            uid_of(service.user),
            Cgroup.plan(copy, service.size, self._placement.unit),
            None,
        )
        if service.kind != "worker":
            port = self._ports.hold(copy, service.port) if service.port else self._ports.take(copy)
        stopping = int(service.stop_signal), service.stop_seconds
        identity = Identity(name, copy, boot_id(), uid, port, *stopping, cgroup, index=index)
        return CommandInstance(identity, service, self._output, self._ports, self._placement)

    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        identity = msgspec.convert(record, Identity)
        if identity.boot != boot_id():
            return None
        if may_have_errands(service):
            await end_errands(identity.copy, identity.uid)
        instance = CommandInstance(identity, None, self._output, self._ports, self._placement)
        if service:
            instance.follow(service)
        return instance if await instance.recover() else None

    def job(self, name: str, service: ServiceSettings, identity: str) -> Job:
        return ProcessJob(name, service, identity, self._output, self._placement)


class CommandInstance(Instance):
    def __init__(
        self,
        identity: Identity,
        service: ServiceSettings | None,
        output: Output,
        ports: Ports,
        placement: Placement,
    ) -> None:
        self._identity = identity
        self._service = service
        self._planned_size = service.size if service else Size(None, None)
        self._output = output
        self._ports = ports
        self._placement = placement
        self._mark = Mark(identity.copy, identity.uid)
        main = Process(identity.pid, identity.started) if identity.pid else None
        self._tree = Tree(self._mark, main, identity.cgroup.pids)
        self._locator = Locator(identity.port, self._tree) if identity.port else None
        self._writer: Writer | None = None
        self.freezer = Suspension(self._tree)
        self.gauge = TreeGauge(identity.copy, self._tree, identity.cgroup, placement.unit)

    def record(self) -> Record:
        record: Record = msgspec.to_builtins(self._identity)
        return record

    def describe(self) -> dict[str, str | int]:
        identity = self._identity
        facts: dict[str, Any] = {"pid": identity.pid, "limits": identity.cgroup.describe()}
        return {name: fact for name, fact in facts.items() if fact}

    def follow(self, service: ServiceSettings) -> None:
        self._service = self._placement.complete(service)
        self._identity.stop_signal = int(service.stop_signal)
        self._identity.stop_seconds = service.stop_seconds

    async def start(self) -> None:
        try:
            await self._start()
        except OSError as error:
            raise StartFailed(f"could not be started: {error.strerror}") from None

    async def _start(self) -> None:
        identity, service, cgroup = self._identity, self._service, self._identity.cgroup
        assert service and service.command
        if service.port:
            await self._ports.turn_of(identity.copy)
            if on_loopback(service.port):
                raise port_taken(service.port)
        cgroup.create()
        if cgroup.folders:
            await trio.to_thread.run_sync(cgroup.limit, self._planned_size)
        try:
            self._writer = writer = self._output.open(identity.name)
            if service.user:
                os.fchown(writer.fd, identity.uid, -1)  # Lets it open /dev/stdout.
        except OSError as error:
            raise StartFailed(f"could not open its output file: {error}") from None
        setting = self._mark, writer.fd, cgroup.every_folder, variables(identity.index)
        self._note(launch(service.command, service, identity.port, *setting))

    async def recover(self) -> bool:
        """Takes charge of what is left of the copy, if anything is."""
        identity, tree = self._identity, self._tree
        if not (tree.main and tree.main.runs()):
            if not (members := await tree.members()):
                await identity.cgroup.remove()
                return False
            leaders = [process for process in topmost(members) if process.session == process.pid]
            if leaders and not tree.main:
                self._note(min(leaders, key=lambda process: (process.started, process.pid)))
        if identity.port:
            self._ports.take_back(identity.copy, identity.port)
        try:
            self._writer = self._output.open(identity.name)
        except OSError as error:  # No reason to lose a running copy.
            log.warning("%s: cannot watch its output: %s", identity.name, error)
        return True

    async def first_sign(self) -> None:
        if self._identity.port:
            await lookout_of(self._identity.name).wait(self._identity.port)
        elif self._service and not self._service.ready.explicit:
            await trio.sleep(WORKER_TRIAL_SECONDS)

    async def locate(self) -> Address | None:
        await trio.lowlevel.checkpoint_if_cancelled()
        main = self._tree.main
        if main and self._locator:
            return await self._locator.locate()
        if main and main.runs():
            return None
        raise NotReady("its process does not run")

    async def run(self, command: Sequence[str]) -> tuple[int, str]:
        assert self._service
        service = as_replica(self._service, self._identity.index)
        return await run_errand(self._identity.copy, command, service, self._identity.port)

    async def footprint(self) -> Footprint:
        pids = frozenset(process.pid for process in await self._tree.members())
        return Footprint(pids, self._identity.port)

    async def wait(self) -> str:
        if self._tree.main:
            await self._bound_output_until_end(self._tree.main)
        others = await self._tree.members()
        code = self._tree.exit_code
        if code == 0 and others:
            return "exited with code 0 and left processes behind; it must stay in the foreground"
        clause = _ending(code)
        if self._identity.cgroup.ran_out_of_memory():
            clause = f"ran out of memory and {clause}"
        line = self._writer and self._writer.last_line()
        return f"{clause}: {line}" if line else clause

    async def stop(self) -> None:
        identity = self._identity
        if self.freezer and await self.freezer.is_frozen():  # A master may need its workers.
            with suppress(NotReady):
                await self.freezer.thaw()
        await self._tree.stop(identity.stop_signal, identity.stop_seconds)
        await identity.cgroup.remove()
        self._ports.release(identity.copy)
        if writer := self._writer:
            self._writer = None
            await writer.close()

    async def _bound_output_until_end(self, main: Process) -> None:
        if writer := self._writer:
            await writer.bound()
        with trio.move_on_after(WATCH_SECONDS):  # Till then, a start is spared another task.
            await main.wait()
            return
        async with trio.open_nursery() as nursery:
            if writer:
                nursery.start_soon(writer.keep_bounded)
            await main.wait()
            nursery.cancel_scope.cancel()

    def _note(self, main: Process) -> None:
        self._tree.main = main
        self._identity.pid, self._identity.started = main.pid, main.started


def _ending(code: int | None) -> str:
    if code is None:  # Only a parent is told the code.
        return "exited"
    if code >= 0:
        return f"exited with code {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"
