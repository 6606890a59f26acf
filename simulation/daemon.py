"""policyd, from its start to its crash: the real life cycle, operations, roster and journal."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, cast

import trio

from policyd.bell import Bell
from policyd.direct.interface import Bypass, Connections
from policyd.gateways.leases import Leases, Refusal
from policyd.gateways.locks import Locks
from policyd.gateways.roster import Roster
from policyd.lifecycle.services import Services
from policyd.lifecycle.world import World
from policyd.probes import glance, probe
from policyd.projects.projects import Projects
from policyd.runtimes import Runtimes as RealRuntimes
from policyd.settings import Settings
from policyd.settings.service import RUNTIME_KEYS
from policyd.store import Journal
from protocols import control
from protocols.control import FromGateway, Hello, Lease, Message, Unwelcome
from simulation.machine import Machine
from simulation.network import Connection
from simulation.oracle import Oracle
from simulation.runtime import PretendRuntime, Runtimes
from simulation.stage import Stage
from simulation.words import said


async def recover(settings: Settings, world: World) -> Projects:
    services = Services(settings, world)
    projects = Projects(services, world, fixed=False)
    services.settings = projects.lay_over(settings, set(), "the file")
    await services.recover()
    return projects


async def reload(projects: Projects, settings: Settings) -> list[str]:
    """Gives what failed."""
    projects.try_again(settings.services)
    in_force = projects.lay_over(settings, set(), "the file")
    return await projects.services.apply(in_force) + await projects.outcomes(settings.services)


class Policyd:
    """Python cannot stop a task in mid-step. So once it has crashed, nothing it does gets out."""

    projects: Projects
    nursery: trio.Nursery

    def __init__(
        self, stage: Stage, machine: Machine, oracle: Oracle, before: Callable[[str], None]
    ) -> None:
        """`before` is told of each journal write, act and message, and may call `crash`."""
        self.alive, self.listening = True, False
        self._stage, self._oracle, self._before = stage, oracle, before
        self._runtime = PretendRuntime(stage, machine, oracle, self._survives)
        self._connections: list[Connection] = []
        self._scope = trio.CancelScope()

    async def live(
        self, settings: Settings, lease: float, disk: Journal, is_free: Callable[[str], bool]
    ) -> None:
        journal, roster, runtime = _MortalJournal(disk, self._survives), Roster(), self._runtime
        runtimes = cast(RealRuntimes, Runtimes.fromkeys(RUNTIME_KEYS, runtime))
        unused = cast(Connections, None), cast(Bypass, _NoDirectRoutes())
        with self._scope:
            async with trio.open_nursery() as nursery:
                self.nursery = nursery
                self._locks = Locks(roster, journal, nursery, is_free)
                self._leases = Leases(roster, journal, nursery)
                probes = probe, glance, runtime.ask_if_busy
                world = World(
                    roster, journal, runtimes, *probes, *unused, trio.current_time, nursery
                )
                self.projects = await recover(settings, world)
                self._leases.follow(lease)
                self.listening = self.alive
                await trio.sleep_forever()

    def crash(self) -> None:
        self.alive = self.listening = False
        self._scope.cancel()
        for connection in self._connections:
            connection.reset() if self._stage.chance(0.3) else connection.down.close()

    def accept(self, connection: Connection, worker: str, remote: bool) -> None:
        self._connections.append(connection)
        inbox = _Inbox()
        connection.up.reader = inbox.feed
        self.nursery.start_soon(self._converse, connection, inbox, worker, remote)

    async def _converse(
        self, connection: Connection, inbox: "_Inbox", worker: str, remote: bool
    ) -> None:
        def send(message: Message) -> None:
            if self._survives(f"send {type(message).__name__.lower()}"):
                self._stage.tell("policyd", "to", worker, said(message))
                if isinstance(message, Lease):
                    self._oracle.leased(worker, message.seconds)
                connection.down.write(control.encode(message))

        if isinstance(hello := await anext(inbox, None), Hello):
            if remote:
                with suppress(Refusal):
                    await self._leases.attend(worker, "10.0.0.2", hello.capabilities, inbox, send)
            elif reason := self._locks.objection(hello):
                send(Unwelcome(reason))
            else:
                await self._locks.attend(hello, inbox, send)
        self._connections.remove(connection)
        connection.down.close()

    def _survives(self, step: str) -> bool:
        if self.alive:
            self._before(step)
        return self.alive


class _MortalJournal(Journal):
    def __init__(self, disk: Journal, survives: Callable[[str], bool]) -> None:
        vars(self).update(vars(disk))
        self._survives = survives

    def run(self, statement: str, *values: object) -> list[Any]:
        words = statement.split()
        if words[0] in ("SELECT", "BEGIN") or self._survives(_step(words, values)):
            return super().run(statement, *values)
        return []


def _step(words: list[str], values: tuple[object, ...]) -> str:
    if words[0] == "COMMIT":
        return "commit"
    table = next(word for word in words if word.islower())
    if words[0] == "DELETE":
        return f"delete from {table}"
    return f"write a copy as {values[6]}" if table == "copies" else f"write {table}"


class _Inbox:
    def __init__(self) -> None:
        self._decoder, self._bell = control.from_gateway(), Bell()
        self._messages: deque[FromGateway] = deque()
        self._ended = False

    def feed(self, data: bytes) -> None:
        self._messages += self._decoder.feed(data)
        self._ended |= not data
        self._bell.ring()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> FromGateway:
        await self._bell.until(lambda: self._messages or self._ended)
        if not self._messages:
            raise StopAsyncIteration
        return self._messages.popleft()


class _NoDirectRoutes:
    def offer(self, service: str, passage: object) -> None:
        pass
