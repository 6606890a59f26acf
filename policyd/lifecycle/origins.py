"""How a service comes by a copy: it plans a new one, or finds one of the journal still running."""

import secrets
from contextlib import suppress

from msgspec.structs import replace

from policyd.lifecycle.copy import Copy, Owner, record_of
from policyd.lifecycle.phases import LEAVING, Phase
from policyd.settings import ServiceSettings, Size
from policyd.store import CopyEntry, StoreError


def plan(owner: Owner, settings: ServiceSettings, release: str, position: int) -> Copy:
    """Starts nothing. May raise StartFailed or OSError."""
    name, identity, kind = owner.facts.name, secrets.token_hex(8), settings.runtime
    runtime = owner.world.runtimes[kind]
    instance = runtime.plan(name, settings, position, identity)
    entry = CopyEntry(
        id=identity,
        service=name,
        position=position,
        release=release,
        runtime=kind,
        drain_seconds=settings.drain_seconds if runtime.managed else 0,
        phase=Phase.STARTING,
        record=record_of(instance, settings.demand),
    )
    return Copy(owner, entry, instance, settings, Phase.STARTING)


async def find(owner: Owner, entry: CopyEntry, release: str) -> Copy | None:
    """`release` is the one in force. The entry of a copy that is gone is removed."""
    world, settings = owner.world, owner.facts.settings
    if settings and not settings.fault and entry.release == settings.fingerprint(*Size._fields):
        entry = replace(entry, release=release)  # As version 0.1 journalled it.
        with suppress(StoreError):
            world.journal.save_copy(entry)
    if entry.release != release:
        settings = None  # It must not be probed by a definition that is not its own.
    if not (instance := await world.runtimes[entry.runtime].adopt(entry.record, settings)):
        with suppress(StoreError):
            world.journal.remove_copy(entry.id)
        return None
    phase = Phase(entry.phase) if entry.phase in LEAVING else Phase.ADOPTING
    copy = Copy(owner, entry, instance, settings, phase)
    copy.facts.outdated = settings is None
    return copy
