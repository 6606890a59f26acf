"""One copy: what is known of it, and its moves from phase to phase."""

import logging
import math
from collections.abc import Iterable
from typing import Protocol

import trio
from msgspec.structs import replace

from policyd.gateways.reach import ROUTABLE_RUNTIMES
from policyd.lifecycle.checkup import Checkup
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import LEAVING, TRANSITIONS, Phase
from policyd.lifecycle.vetoes import Vetoes
from policyd.lifecycle.world import World
from policyd.probes import Passed
from policyd.runtimes.interface import Freezer, Instance, Record
from policyd.settings import ServiceSettings
from policyd.store import CopyEntry, StoreError
from protocols.address import Address
from protocols.control import Member

_DEMAND = "demand"

log = logging.getLogger(__name__)


def record_of(instance: Instance, demand: dict[str, int]) -> Record:
    """With the room that it takes, which the next policyd may have no definition to tell it."""
    return instance.record() | {_DEMAND: demand} if demand else instance.record()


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
        self.owner = owner
        self.entry = entry
        self.instance = instance
        self.runtime = owner.world.runtimes[entry.runtime]
        self.passed: Passed | None = None
        self.member: Member | None = None
        self.start_took: float | None = None
        self.left_running = False
        """When it goes, the next copy is to take up what it ran."""
        self.duty: trio.CancelScope | None = None
        """Round what it does in its phase."""
        self.facts = CopyFacts(
            entry.id, entry.position, phase, trio.current_time(), entry.drain_seconds, entry.release
        )
        self.facts.begun_at = self.facts.since
        self.facts.launched_at = None if phase is Phase.STARTING else -math.inf
        self.facts.demand = self.facts.due = (
            settings.demand if settings else entry.record.get(_DEMAND, {})
        )
        self.vetoes = Vetoes(owner.world, instance, owner.dependants)
        self.vetoes.routed = bool(settings and settings.direct)
        self._settings = settings

    @property
    def settings(self) -> ServiceSettings:
        """Its own definition, which an outdated copy keeps."""
        assert self._settings
        return self._settings

    @property
    def address(self) -> Address | None:
        return self.passed.address if self.passed else None

    @property
    def is_routed(self) -> bool:
        return self.vetoes.routed and self.address is not None

    @property
    def checkup(self) -> Checkup:
        return Checkup(self.owner.world, self.instance, self.facts, self.settings)

    @property
    def freezer(self) -> Freezer:
        assert self.instance.freezer, "the settings allow a freeze only where there can be one"
        return self.instance.freezer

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
            self.owner.facts.note_sleep()
        facts.phase, facts.since, facts.vetted, facts.asking = to, now, False, False
        facts.flows = int(to is Phase.DRAINING and self.is_routed)  # Until they are counted.
        if to in LEAVING or (to is Phase.READY and self.entry.phase != to):
            self._journal(to)
        self._interrupt()
        self.owner.copy_moved(self)

    def fail(self, reason: str, to: Phase) -> None:
        if self.facts.phase not in (Phase.DRAINING, Phase.STOPPING):
            self.owner.copy_failed(self, reason)
        if to in TRANSITIONS[self.facts.phase]:
            self.move(to)

    def renumber(self, position: int) -> None:
        self.facts.position, self.entry = position, replace(self.entry, position=position)
        self._journal(Phase(self.entry.phase))

    def ask_if_busy(self) -> None:
        self.facts.asking = True
        self._interrupt()

    def follow(self, settings: ServiceSettings) -> None:
        """Takes up new times and a new probe, and begins its phase again under them."""
        self._settings = settings
        self.instance.follow(settings)
        self.facts.due = settings.demand
        self.note_probe(self.passed)
        self.vetoes.routed |= settings.direct
        self.facts.vetted = False
        if self.runtime.managed:
            self.facts.drain_seconds = settings.drain_seconds
        self._interrupt()

    def note_probe(self, passed: Passed | None) -> None:
        self.passed = passed
        if address := self.address:
            speaks = self.settings.http2, self.settings.proxy_version
            local = self.entry.runtime not in ROUTABLE_RUNTIMES
            self.member = Member(self.facts.id, address, self.runtime.managed, *speaks, local)

    def _interrupt(self) -> None:
        if self.duty:
            self.duty.cancel()

    def _journal(self, phase: Phase) -> None:
        record = record_of(self.instance, self.facts.demand)
        self.entry = replace(self.entry, phase=phase, record=record)
        journal = self.owner.world.journal
        try:
            if phase is Phase.GONE:
                journal.remove_copy(self.entry.id)
            else:
                journal.save_copy(self.entry)
        except StoreError as error:
            # Its first row is enough to find it by, and a full disk must not keep it running.
            log.error("%s: %s", self.entry.service, error)
