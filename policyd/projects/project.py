"""One service's stored definition, and the operation that it is going through."""

import logging
import secrets
from typing import Any, Protocol

from msgspec.structs import replace

from policyd.bell import Bell
from policyd.lifecycle.service import Service
from policyd.lifecycle.services import Services
from policyd.lifecycle.world import World
from policyd.projects import layers
from policyd.settings import ServiceSettings, Settings
from policyd.settings.amending import amended
from policyd.store.projects import Activity, Kind, Operation, ProjectStore, Record, Status

log = logging.getLogger(__name__)


class Home(Protocol):
    """What a project needs of the set that it is in."""

    store: ProjectStore
    world: World
    services: Services
    file: Settings

    def put_in_force(self, project: "Project") -> None: ...


class Project:
    def __init__(self, name: str, home: Home, declared: ServiceSettings, record: Record) -> None:
        self.name = name
        self.home = home
        self.declared = declared
        self.wanted = declared
        """Its declaration, with what was set through the API."""
        self.in_force = declared
        """That, but of the release that serves."""
        self.declared_by = "the file"
        self.record = record
        self.operation: Operation | None = None
        """The one that has not finished."""
        self.changed = Bell()

    @property
    def service(self) -> Service:
        return self.home.services.by_name[self.name]

    @property
    def awaits_release(self) -> bool:
        """What is declared is not the release that serves."""
        if self.wanted.fault or not self.wanted.has_runtime:
            return False
        serving = self.record.release is not None and self.in_force.fingerprint()
        return self.wanted.fingerprint() != serving

    @property
    def warning(self) -> str | None:
        if self.awaits_release and self.record.failed == self.wanted.fingerprint():
            return f"its new release is not in force: {self.record.failure}"
        return None

    def candidate(self, operation: Operation) -> ServiceSettings:
        """What a release is to put in force. Raises BadSettings."""
        candidate = amended(self.wanted, operation.changes, self.home.file)
        return candidate.as_deploy(operation.id) if operation.key else candidate

    def draft(self, kind: Kind, actor: str, summary: str, **more: Any) -> Operation:
        now, identity = self.home.world.wall_clock(), secrets.token_hex(8)
        return Operation(identity, self.name, kind, actor, summary, 0, now, **more)

    def accept(self, operation: Operation, record: Record) -> Operation:
        """Stores both or neither. Raises BadSettings or StoreError."""
        record = self._revised(record, anyway=operation.key is not None)
        operation = replace(operation, revision=record.revision)
        with self.home.store.journal.transaction():
            self.home.store.save_operation(operation)
            self.note(operation.actor, f"asked to {operation.summary}", operation)
            self.home.store.save(self.name, record)
        self.take(record)
        self.operation = operation
        self.changed.ring()
        return operation

    def advance(self, record: Record | None = None, **changes: Any) -> None:
        """Stores how far the operation has come, with a record if one is given."""
        assert self.operation
        operation, record = replace(self.operation, **changes), record and self._revised(record)
        with self.home.store.journal.transaction():
            self.home.store.save_operation(operation)
            if operation.finished:
                outcome = f"{operation.status}: {operation.message}".removesuffix(": ")
                self.note(operation.actor, f"{operation.kind} {outcome}", operation)
            if record:
                self.home.store.save(self.name, record)
        if record:
            self.take(record)
        self.operation = None if operation.finished else operation
        self.changed.ring()

    def finish(self, status: Status, message: str, record: Record | None, superseded: bool) -> None:
        assert self.operation
        now = self.home.world.wall_clock()
        if (preview := self.record.preview) and self.operation.key:  # A slow `up` uses up no ttl.
            record = replace(record or self.record, preview=replace(preview, renewed_at=now))
        outcome = {"status": status, "message": message, "superseded": superseded}
        self.advance(record, **outcome, finished_at=now, changes={}, candidate={})

    def take(self, record: Record) -> None:
        """Works out what follows from a record, and stores nothing. Raises BadSettings."""
        wanted = layers.wanted(self.declared, record, self.home.file)
        if record.preview and wanted == self.wanted:  # Or each would be in memory twice.
            wanted = self.wanted
        self.wanted, self.in_force, self.record = wanted, layers.in_force(wanted, record), record

    def revise(self) -> None:
        self.record = self._revised(self.record, self.wanted)

    def note(self, actor: str, text: str, operation: Operation | None = None) -> None:
        log.info("%s: %s (%s)", self.name, text, actor)
        now = self.home.world.wall_clock()
        self.home.store.note(
            self.name, Activity(now, actor, text, operation.id if operation else None)
        )

    def _revised(
        self, record: Record, wanted: ServiceSettings | None = None, anyway: bool = False
    ) -> Record:
        digest = layers.digest(wanted or layers.wanted(self.declared, record, self.home.file))
        if digest == record.digest and not anyway:
            return record
        return replace(record, revision=record.revision + 1, digest=digest)
