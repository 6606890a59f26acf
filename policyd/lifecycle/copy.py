"""The task that sees one copy through its phases."""

import logging
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import trio
from msgspec.structs import replace

from policyd.gateways.reach import ROUTABLE_RUNTIMES
from policyd.lifecycle.checkup import Checkup
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import LEAVING, TRANSITIONS, Phase
from policyd.lifecycle.pool import is_unwanted
from policyd.lifecycle.vetoes import Vetoes
from policyd.lifecycle.words import duration
from policyd.lifecycle.world import World
from policyd.probes import Passed
from policyd.runtimes.interface import (
    ENGINE_RETRY_SECONDS,
    Freezer,
    Instance,
    NotReady,
    StartFailed,
    Unavailable,
)
from policyd.settings import ServiceSettings
from policyd.store import CopyEntry, StoreError
from protocols.address import Address
from protocols.control import Member

ADOPTION_SECONDS = 5
RECHECK_SECONDS = 10
RECHECK_PAUSE = 0.01
THAW_SECONDS = 2
STEP_ASIDE_SECONDS = 0.005
STOP_RETRY_SECONDS = 5
FLOWS_SECONDS = 0.2
HAND_OVER_PAUSE = 0.1

log = logging.getLogger(__name__)


class Owner(Protocol):
    """What a copy needs of its service."""

    world: World
    facts: Facts

    def poke(self) -> None: ...

    def dependants(self) -> Iterable[Instance]: ...

    def copy_moved(self, copy: "Copy") -> None: ...

    def copy_failed(self, copy: "Copy", reason: str) -> None: ...


class Copy:
    def __init__(
        self,
        owner: Owner,
        entry: CopyEntry,
        instance: Instance,
        settings: ServiceSettings | None,
        phase: Phase,
    ) -> None:
        """With no `settings` it can only leave."""
        self.entry = entry
        self.instance = instance
        self.runtime = owner.world.runtimes[entry.runtime]
        self.passed: Passed | None = None
        self.member: Member | None = None
        self.start_took: float | None = None
        self.left_running = False
        """When it goes, the next copy is to take up what it ran."""
        self.facts = CopyFacts(
            entry.id, entry.position, phase, trio.current_time(), entry.drain_seconds, entry.release
        )
        self.facts.begun_at = self.facts.since
        self.facts.launched_at = None if phase is Phase.STARTING else -math.inf
        self.vetoes = Vetoes(owner.world, instance, owner.dependants)
        self.vetoes.routed = bool(settings and settings.direct)
        self._owner = owner
        self._world = owner.world
        self._settings = settings
        self._phase_scope = trio.CancelScope()
        self.facts.demand = self.facts.due = settings.demand if settings else {}

    @property
    def settings(self) -> ServiceSettings:
        """Its own definition, which an outdated copy keeps."""
        assert self._settings
        return self._settings

    @property
    def address(self) -> Address | None:
        return self.passed.address if self.passed else None

    def move(self, to: Phase) -> None:
        facts, now = self.facts, trio.current_time()
        assert to in TRANSITIONS[facts.phase], f"{facts.phase} cannot become {to}"
        if to is Phase.READY and facts.phase in (Phase.STARTING, Phase.THAWING):
            self.start_took, facts.ready_at = now - facts.since, now
        elif to is Phase.READY and facts.ready_at is None:
            facts.ready_at = now
        elif to in (Phase.STOPPING, Phase.THAWING):
            facts.note = ""
        if to is Phase.THAWING:
            facts.begun_at, facts.launched_at, facts.thawed = now, None, True
        if facts.vetted and to in (Phase.STOPPING, Phase.FREEZING):
            self._owner.facts.note_sleep()
        facts.phase, facts.since, facts.vetted, facts.asking = to, now, False, False
        facts.flows = int(to is Phase.DRAINING and self._is_routed)  # Until they are counted.
        if to in LEAVING or (to is Phase.READY and self.entry.phase != to):
            self._journal(to)
        self._phase_scope.cancel()
        self._owner.copy_moved(self)

    def renumber(self, position: int) -> None:
        self.facts.position, self.entry = position, replace(self.entry, position=position)
        self._journal(Phase(self.entry.phase))

    def ask_if_busy(self) -> None:
        self.facts.asking = True
        self._phase_scope.cancel()

    def follow(self, settings: ServiceSettings) -> None:
        """Takes up new times and a new probe, and begins its phase again under them."""
        self._settings = settings
        self.instance.follow(settings)
        self.facts.due = settings.demand
        self._describe()
        self.vetoes.routed |= settings.direct
        self.facts.vetted = False
        if self.runtime.managed:
            self.facts.drain_seconds = settings.drain_seconds
        self._phase_scope.cancel()

    async def live(self) -> None:
        """Runs until the copy is gone. Cancelling this leaves the copy as it is."""
        try:
            if self.facts.phase is Phase.STARTING:
                self._world.journal.save_copy(self.entry)
                await self.instance.start()
                self.facts.launched_at = trio.current_time()
                if self.instance.addresses:
                    self._owner.poke()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._notice_exit)
                if self.runtime.picks:
                    nursery.start_soon(self._notice_recall)
                while self.facts.phase is not Phase.STOPPING:
                    await self._spend_phase()
                nursery.cancel_scope.cancel()
        except (StartFailed, Unavailable, StoreError) as error:
            self._fail(str(error), Phase.STOPPING)
        except Exception:  # One service's fault must harm no other.
            log.exception("%s: lost track of copy %s", self.entry.service, self.entry.id)
            self._fail("met an error in policyd; see its log", Phase.STOPPING)
        await self._stop()
        self.move(Phase.GONE)

    async def _notice_exit(self) -> None:
        self._fail(await self.instance.wait(), Phase.STOPPING)

    async def _notice_recall(self) -> None:
        await self.instance.until_recalled()
        if Phase.DRAINING in TRANSITIONS[self.facts.phase]:
            self.move(Phase.DRAINING)

    async def _spend_phase(self) -> None:
        phase = self.facts.phase
        spend = {
            Phase.STARTING: self._starting,
            Phase.ADOPTING: self._adopting,
            Phase.READY: self._ready,
            Phase.CHECKING: self._checking,
            Phase.VETTING: self._vetting,
            Phase.FREEZING: self._freezing,
            Phase.FROZEN: self._frozen,
            Phase.THAWING: self._thawing,
            Phase.DRAINING: self._draining,
        }.get(phase, trio.sleep_forever)
        with trio.CancelScope() as self._phase_scope:
            try:
                await spend()
            except (StartFailed, NotReady) as error:
                await trio.lowlevel.checkpoint_if_cancelled()
                unused = phase in (Phase.STARTING, Phase.FREEZING)
                self._fail(str(error), Phase.STOPPING if unused else Phase.DRAINING)

    async def _starting(self) -> None:
        with trio.move_on_at(self.facts.since + self._start_seconds):
            await self.instance.first_sign()
            await self._admit(await self._checkup.until_ready(math.inf))
            return
        found = self.facts.note or "its probe got no answer"
        raise StartFailed(f"was not ready within {duration(self._start_seconds)}: {found}")

    async def _adopting(self) -> None:
        ready, was_ready = self.settings.ready, self.entry.phase == Phase.READY
        with suppress(NotReady), trio.move_on_after(math.inf if was_ready else ADOPTION_SECONDS):
            if self.instance.freezer and await self.instance.freezer.is_frozen():
                await self._conclude(Phase.FREEZING)  # The freeze may have been cut short.
            elif was_ready:
                await self._admit(
                    await self._checkup.still_well(ready.period * (ready.failures - 1))
                )
            else:
                await self._admit(await self._checkup.once())
            return
        await self._conclude(Phase.CHECKING if was_ready else Phase.STARTING)

    async def _ready(self) -> None:
        # The traffic that was held may need this very core.
        await trio.sleep_until(self.facts.since + STEP_ASIDE_SECONDS)
        self._owner.poke()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._notice_freeze)
            if self.facts.asking or self.facts.veto:
                nursery.start_soon(self._outlast_veto)
            try:
                await self._checkup.until_failing()
                await self._conclude(Phase.CHECKING)
            except StartFailed as error:
                await trio.lowlevel.checkpoint_if_cancelled()
                self._fail(str(error), Phase.DRAINING)

    async def _notice_freeze(self) -> None:
        if self.runtime.shared and self.instance.freezer:
            await self.instance.freezer.until(frozen=True)
            await trio.lowlevel.checkpoint_if_cancelled()
            self._owner.facts.note_outside_freeze(trio.current_time())
            self.move(Phase.FROZEN)

    async def _outlast_veto(self) -> None:
        if self.facts.asking:
            asked_at = trio.current_time()
            self.facts.veto = await self.vetoes.busy(self.settings, self.address)
            self.facts.asking, self.facts.not_busy_at = False, asked_at
            self._owner.poke()
        while self.facts.veto:
            wanted = self.settings.sleeps
            self.facts.veto = (
                await self.vetoes.look_again(self.settings, self.address) if wanted else ""
            )
            self.facts.veto_ended_at = trio.current_time()
        self._owner.poke()

    async def _checking(self) -> None:
        # Most often it has died, and the news is a moment behind the refused connection.
        await trio.sleep(RECHECK_PAUSE)
        with trio.move_on_after(self._start_seconds):
            patience = RECHECK_SECONDS if self.runtime.managed else math.inf
            await self._admit(await self._checkup.until_ready(patience))
            return
        raise NotReady("stopped answering")

    async def _vetting(self) -> None:
        veto = await self.vetoes.last_look(self.settings, self.address)
        await trio.lowlevel.checkpoint_if_cancelled()
        self.facts.veto, self.facts.vetted = veto, not veto
        self._owner.poke()
        await trio.sleep_forever()

    async def _freezing(self) -> None:
        try:
            await self._freezer.freeze()
        except NotReady as error:
            raise NotReady(f"could not be frozen: {error}") from None
        await self._conclude(Phase.FROZEN)

    async def _frozen(self) -> None:
        await self._freezer.until(frozen=False)
        await self._conclude(Phase.THAWING)

    async def _thawing(self) -> None:
        try:
            await self._freezer.thaw()
            self.facts.launched_at = trio.current_time()
            await self._admit(await self._checkup.still_well(THAW_SECONDS))
        except Unavailable as error:  # To start afresh would need the engine no less.
            self.facts.note = str(error)
            await trio.sleep(ENGINE_RETRY_SECONDS)
        except NotReady as error:
            raise NotReady(f"did not come back from its freeze: {error}") from None

    async def _draining(self) -> None:
        while self.facts.flows and self.address:
            with suppress(Unavailable):  # Then the drain lasts until its deadline.
                self.facts.flows = await self._world.bypass.flows(self.address)
                self._owner.poke()
            await trio.sleep(FLOWS_SECONDS)
        await trio.sleep_forever()

    async def _stop(self) -> None:
        while True:
            try:
                if self._owner.facts.let_go or (self.left_running and not self._owner.facts.closed):
                    return await self._release()
                if self.address and self._is_routed and self.runtime.managed:
                    await self._world.bypass.cut(self.address)
                if await self._is_handed_over():
                    return None
                return await self.instance.stop()
            except NotReady as error:
                self.facts.note = str(error)
                await trio.sleep(ENGINE_RETRY_SECONDS)
            except Exception:
                log.exception("%s: cannot stop copy %s yet", self.entry.service, self.entry.id)
                await trio.sleep(STOP_RETRY_SECONDS)

    async def _is_handed_over(self) -> bool:
        def is_wanted() -> bool:
            return not (is_unwanted(self._owner.facts, self.facts) or self.facts.outdated)

        if not (self.runtime.picks and is_wanted() and await self.instance.hand_over()):
            return False
        # Until the next copy may start, only this one could stop what it leaves.
        while is_wanted() and trio.current_time() < self._owner.facts.failures.retry_at:
            await trio.sleep(HAND_OVER_PAUSE)
        return is_wanted()

    async def _release(self) -> None:
        with suppress(NotReady):  # It may be gone.
            if await self._freezer.is_frozen():
                await self._freezer.thaw()

    @property
    def _checkup(self) -> Checkup:
        return Checkup(self._world, self.instance, self.facts, self.settings)

    @property
    def _freezer(self) -> Freezer:
        assert self.instance.freezer, "the settings allow a freeze only where there can be one"
        return self.instance.freezer

    @property
    def _start_seconds(self) -> float:
        return self.settings.start_seconds if self.runtime.managed else math.inf

    @property
    def _is_routed(self) -> bool:
        return self.vetoes.routed and self.address is not None

    async def _admit(self, passed: Passed) -> None:
        self.passed = passed
        self._describe()
        await self._conclude(Phase.READY)

    def _describe(self) -> None:
        if self.address:
            speaks = self.settings.http2, self.settings.proxy_version
            local = self.entry.runtime not in ROUTABLE_RUNTIMES
            self.member = Member(self.facts.id, self.address, self.runtime.managed, *speaks, local)

    async def _conclude(self, to: Phase) -> None:
        # If the copy was moved while the answer was on its way, the answer is void.
        await trio.lowlevel.checkpoint_if_cancelled()
        self.move(to)

    def _fail(self, reason: str, to: Phase) -> None:
        if self.facts.phase not in (Phase.DRAINING, Phase.STOPPING):
            self._owner.copy_failed(self, reason)
        if to in TRANSITIONS[self.facts.phase]:
            self.move(to)

    def _journal(self, phase: Phase) -> None:
        self.entry = replace(self.entry, phase=phase, record=self.instance.record())
        try:
            if phase is Phase.GONE:
                self._world.journal.remove_copy(self.entry.id)
            else:
                self._world.journal.save_copy(self.entry)
        except StoreError as error:
            # Its first row is enough to find it by, and a full disk must not keep it running.
            log.error("%s: %s", self.entry.service, error)
