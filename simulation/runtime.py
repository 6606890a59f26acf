"""One policyd's hold on the make-believe processes. It may crash before any act."""

from collections.abc import Callable, Sequence

import trio

from policyd.runtimes.interface import Footprint, Instance, NotReady, Record, Runtime, StartFailed
from policyd.settings import ServiceSettings
from protocols.address import Address
from simulation.machine import Machine, Process
from simulation.oracle import Oracle
from simulation.stage import Stage

FIRST_PORT = 20000


class Runtimes(dict[str, Runtime]):
    def tidy(self, services: object) -> None:
        pass


class PretendRuntime(Runtime):
    def __init__(
        self, stage: Stage, machine: Machine, oracle: Oracle, survives: Callable[[str], bool]
    ) -> None:
        self.stage, self.machine, self.oracle, self.survives = stage, machine, oracle, survives

    async def dawdle(self) -> None:
        if self.stage.mishap(0.3):
            await trio.sleep(self.stage.seconds(0.001, 0.3))

    async def act(self, step: str) -> None:
        await self.dawdle()
        if not self.survives(step):
            await trio.sleep_forever()

    async def ask_if_busy(self, *_: object) -> str | None:
        await self.dawdle()
        return "it says so" if self.stage.mishap(0.3) else None

    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        app = self.oracle.apps[name]
        port = app.fixed_port or FIRST_PORT + int(copy, 16)
        address = Address("10.0.0.9" if app.routable else "127.0.0.1", port)
        carrier = service.swarm_service or "".join(service.command or ()) or service.env["R"]
        label = carrier.removeprefix(f"{name}-")
        release, now = service.fingerprint(), self.stage.clock.now
        return Handle(self, Process(copy, app, index, release, label, address, now))

    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        await self.dawdle()
        if not (process := self.machine.running.get(record["identity"])):
            return None
        self.stage.count("copies adopted")
        return Handle(self, process)


class Handle(Instance):
    health_check = ("probe",)
    """So that the real probe comes to `run`, and needs no socket."""

    def __init__(self, runtime: PretendRuntime, process: Process) -> None:
        self._runtime, self._process = runtime, process
        self._stage, self._machine, self._oracle = runtime.stage, runtime.machine, runtime.oracle
        self.freezer = None if process.app.routable else self

    def record(self) -> Record:
        return {"identity": self._process.identity}

    def describe(self) -> dict[str, str | int]:
        return {}

    def follow(self, service: ServiceSettings) -> None:
        pass

    async def start(self) -> None:
        await self._runtime.act("launch")
        if self._stage.mishap(0.02):
            raise StartFailed("could not be launched")
        self._oracle.launching(self._process)
        self._machine.launch(self._process)
        await self._runtime.dawdle()

    async def first_sign(self) -> None:
        await trio.sleep_until(min(self._process.listens_at, trio.current_time() + 1))

    async def locate(self) -> Address:
        await trio.lowlevel.checkpoint_if_cancelled()
        if self._machine.listener(self._process.address) is not self._process:
            await self._take_time_to_fail()
            raise NotReady("nothing listens")
        return self._process.address

    async def run(self, command: Sequence[str]) -> tuple[int, str]:
        if self._process.frozen:
            await trio.sleep_forever()
        if trio.current_time() < self._process.ready_at:
            await self._take_time_to_fail()
            return 1, ""
        await self._runtime.dawdle()  # So a pass may be out of date when it comes.
        return 0, ""

    async def _take_time_to_fail(self) -> None:
        """Probing every millisecond would be most of a run."""
        left = max(self._process.listens_at, self._process.ready_at) - trio.current_time()
        await trio.sleep(min(max(left / 2, 0.03), 0.5))

    async def footprint(self) -> Footprint | None:
        await self._runtime.dawdle()
        return None

    async def wait(self) -> str:
        await self._process.changed.until(lambda: self._process.ended)
        await self._runtime.dawdle()
        return "exited"

    async def stop(self) -> None:
        process = self._process
        await self._runtime.act("signal")
        if process.identity in self._machine.running:
            if not process.signalled:
                self._oracle.halting(process, "told to stop")
                self._machine.signal(process)
            await process.changed.until(lambda: process.ended)

    async def freeze(self) -> None:
        await self._runtime.act("freeze")
        if self._stage.mishap(0.05):
            raise NotReady("it would not freeze")
        if not (self._process.frozen or self._process.ended):
            self._oracle.halting(self._process, "frozen")
            self._machine.set_frozen(self._process, True)
        await self._runtime.dawdle()

    async def thaw(self) -> None:
        await self._runtime.act("thaw")
        if self._process.frozen:
            self._stage.count("copies thawed")
            self._machine.set_frozen(self._process, False)

    async def is_frozen(self) -> bool:
        return self._process.frozen

    async def until(self, frozen: bool) -> None:
        await self._process.changed.until(lambda: self._process.frozen == frozen)
