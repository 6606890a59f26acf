"""A copy that is one invocation of a unit."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import trio

from policyd.runtimes.errand import run_errand
from policyd.runtimes.interface import (
    Footprint,
    Instance,
    NotReady,
    Record,
    Unavailable,
)
from policyd.runtimes.listeners import on_loopback
from policyd.runtimes.locator import Locator, port_taken
from policyd.runtimes.lookout import LOOK_SECONDS, lookout_of
from policyd.runtimes.placement import Placement
from policyd.runtimes.ports import Ports
from policyd.runtimes.process import Process
from policyd.runtimes.replica import as_replica
from policyd.runtimes.systemd.bus import Refusal
from policyd.runtimes.systemd.cgroup import UnitCgroup
from policyd.runtimes.systemd.checks import refused
from policyd.runtimes.systemd.environment import remove_variables, write_variables
from policyd.runtimes.systemd.freezer import UnitFreezer
from policyd.runtimes.systemd.journal import last_line_of
from policyd.runtimes.systemd.limits import UnitGauge, forget_limits, set_limits
from policyd.runtimes.systemd.unit import SERVICE, UNIT, Invocation, Unit
from policyd.settings import ServiceSettings
from protocols.address import Address

STOP_SECONDS = 120
"""After which a stop that is still under way is reported, and waited for again."""
STOP_ROUNDS = 4
_NOT_STARTED = {
    "dependency": "a unit that it requires has failed",
    **dict.fromkeys(("done", "skipped", "assert"), "one of its conditions is not met"),
}

log = logging.getLogger(__name__)


class Identity(msgspec.Struct):
    """The record of a copy."""

    name: str
    copy: str
    unit: str
    uid: int | None
    """Whose systemd it is; None for the system's."""
    port: int | None
    errand_uid: int
    exclusive: bool
    """Whether the unit is an instance that was named for this copy alone."""
    invocation: str = ""
    index: int = 0


class UnitInstance(Instance):
    freezer: UnitFreezer

    def __init__(self, identity: Identity, unit: Unit, ports: Ports, placement: Placement) -> None:
        self.freezer = UnitFreezer(unit, self._find_cgroup)
        self.gauge = UnitGauge(unit, self._find_cgroup)
        self._identity = identity
        self._unit = unit
        self._ports = ports
        self._placement = placement
        self._service: ServiceSettings | None = None
        self._invocation: Invocation | None = None
        """None until it is started or adopted, and again once it is stopped."""
        self._cgroup: UnitCgroup | None = None
        self._locator: Locator | None = None

    def record(self) -> Record:
        if self._invocation and self._invocation.id:
            self._identity.invocation = self._invocation.id
        record: Record = msgspec.to_builtins(self._identity)
        return record

    def describe(self) -> dict[str, str | int]:
        main = self._cgroup and self._cgroup.main
        facts: dict[str, Any] = {"unit": self._unit.name, "pid": main and main.pid}
        return {name: fact for name, fact in facts.items() if fact}

    def follow(self, service: ServiceSettings) -> None:
        self._service = service

    async def start(self) -> None:
        identity = self._identity
        if identity.port:
            await self._ports.turn_of(identity.copy)
        await self._unit.refresh()
        await self._limit()
        try:
            await (self._take() if self._unit.invocation.id else self._launch())
        except Refusal as refusal:
            raise refused(identity.unit, refusal) from None

    async def recover(self) -> bool:
        """Takes charge of what is left of the copy. Until systemd answers, that is all of it."""
        identity = self._identity
        self._invocation = self._unit.recall(identity.invocation)
        if identity.port:
            self._ports.take_back(identity.copy, identity.port)
        await self._unit.refresh()
        if not (remains := self._remains()):
            self._let_go()
        return remains

    async def first_sign(self) -> None:
        unit, ours = self._unit, self._invocation
        assert ours
        with trio.move_on_after(LOOK_SECONDS), suppress(NotReady):
            await unit.until(lambda: ours.id or not unit.job)
            await self._find_cgroup()  # Now, while there is time to spare.
            if (port := self._identity.port) and not on_loopback(port):
                await lookout_of(self._identity.name).wait(port)
            await unit.until(lambda: unit["ActiveState"] != "activating")

    async def locate(self) -> Address | None:
        await trio.lowlevel.checkpoint_if_cancelled()
        await self._find_cgroup()
        if self._unit["ActiveState"] == "activating":
            raise NotReady(f"systemd says that {self._unit.name} is still starting")
        return await self._locator.locate() if self._locator else None

    async def run(self, command: Sequence[str]) -> tuple[int, str]:
        assert self._service
        service = as_replica(self._placement.complete(self._service), self._identity.index)
        return await run_errand(self._identity.copy, command, service, self._identity.port)

    async def footprint(self) -> Footprint:
        try:
            return Footprint((await self._find_cgroup()).pids(), self._identity.port)
        except NotReady as error:
            raise Unavailable(str(error)) from None

    async def wait(self) -> str:
        unit, ours = self._unit, self._invocation
        assert ours
        await unit.patiently_until(lambda: ours.ending or not (ours.id or unit.job))
        if not ours.ending:
            cause = _NOT_STARTED.get(unit.job_result, f"its job ended as {unit.job_result!r}")
            return f"was not started by systemd: {cause}"
        line = ours.failed and await last_line_of(ours.id)
        return f"{ours.ending}: {line}" if line else ours.ending

    async def stop(self) -> None:
        try:
            with trio.fail_after(STOP_SECONDS):
                if self._invocation:
                    await self._stop()
        except trio.TooSlowError:
            raise NotReady(f"{self._unit.name} has not stopped in {STOP_SECONDS} s") from None
        except Unavailable:
            if not self._cgroup or self._cgroup.pids():  # A user's systemd goes at their logout.
                raise
        except Refusal as refusal:
            raise NotReady(str(refused(self._unit.name, refusal))) from None
        self._invocation = None
        self._let_go()

    def _let_go(self) -> None:
        if self._identity.exclusive:
            remove_variables(self._unit.name)
            forget_limits(self._unit)
        self._ports.release(self._identity.copy)

    async def _limit(self) -> None:
        assert self._service
        try:
            await set_limits(self._unit, self._service.size)
        except Refusal as refusal:  # A limit that cannot be had prevents no start.
            log.warning("%s keeps its own limits: %s", self._unit.name, refusal)

    async def _take(self) -> None:
        self._invocation = self._unit.invocation
        with suppress(NotReady):  # Its probe will tell.
            await self.freezer.thaw()

    async def _launch(self) -> None:
        unit, port = self._unit, self._identity.port
        if port and not (unit.stopping or unit.job) and on_loopback(port):
            triggers = await unit.read(UNIT, "TriggeredBy")
            if not any(trigger.endswith(".socket") for trigger in triggers):
                raise port_taken(port)
        if unit.restarting:  # A start would wait out RestartSec.
            job = await unit.order("StopUnit")
            await unit.until(lambda: unit.job != job)
        if self._identity.exclusive:
            write_variables(unit.name, self._identity.index)
        else:
            await unit.forgive()
        self._invocation = unit.invocation
        await unit.order("StartUnit")

    async def _stop(self) -> None:
        unit = self._unit
        for _ in range(STOP_ROUNDS):
            # Somebody else's stop or restart takes its course.
            await unit.until(lambda: not unit.stopping)
            await unit.refresh(anyway=True)  # Signals also tell of states that last no time.
            if unit.stopping:
                continue
            # What Restart= has begun goes too, but not what somebody has started since.
            revived = unit.restarting or (
                unit.invocation.id and await unit.read(SERVICE, "NRestarts")
            )
            if not (self._remains() or revived):
                if self._identity.exclusive:
                    await unit.forgive()  # Or failed instances would pile up.
                return
            with suppress(NotReady):  # Newer versions do not stop a frozen unit.
                await self.freezer.thaw()
            job = await unit.order("StopUnit")
            await unit.until(lambda: unit.job != job)  # noqa: B023
        raise NotReady(f"systemd did not stop {unit.name}: its job ended as {unit.job_result!r}")

    def _remains(self) -> bool:
        """Whether anything of it runs, or is about to."""
        unit, ours = self._unit, self._invocation
        if self._identity.exclusive or ours is unit.invocation:
            return bool(unit.invocation.id or unit.job or unit.stopping or unit.restarting)
        return bool(ours and ours.id == unit.last_id and (unit.stopping or unit.restarting))

    async def _find_cgroup(self) -> UnitCgroup:
        """Raises NotReady unless the copy runs. Once it is found, systemd may be away."""
        unit, ours, identity = self._unit, self._invocation, self._identity
        if not self._cgroup:
            await unit.refresh()
        if not ours or not ours.id or ours.ending:
            raise NotReady(f"{unit.name} does not run")
        if not self._cgroup:
            if unit["MainPID"] is None:  # No signal has told it yet.
                await unit.read(SERVICE, "MainPID")
            if not (path := await unit.read(SERVICE, "ControlGroup")):
                raise NotReady(f"{unit.name} has no process")
            self._cgroup = UnitCgroup(path)
            if identity.port:
                mend = "have it use %i" if identity.exclusive else "set `port` to the one it uses"
                self._locator = Locator(identity.port, self._cgroup, mend)
        self._cgroup.main = Process.with_pid(unit["MainPID"])
        return self._cgroup
