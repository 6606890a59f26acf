"""What is kept of each project: its record, its operations and its activity."""

from collections import Counter
from enum import StrEnum, auto
from typing import Any

import msgspec

from policyd.store.database import as_text
from policyd.store.flushing import flush
from policyd.store.journal import Journal

MAX_OPERATIONS = 200
MAX_ACTIVITY = 1000
"""Both for each project."""
A_RELEASE = "a new release"


class Override(msgspec.Struct, frozen=True):
    """A value that was set through the API."""

    value: Any
    over: Any
    """What was declared then. When that changes, it has the last word again."""
    runtime: str = ""
    """For a variable. What is harmless in a container may name a program of this machine."""


class Preview(msgspec.Struct, frozen=True):
    """All that a preview has of its own."""

    name: str
    ttl: float
    renewed_at: float
    """Unix time."""
    image: str | None = None
    """That of the last `up` that succeeded."""
    tried: str = ""
    """The fingerprint, with its release command, that this `up` put to the test."""

    @property
    def expires_at(self) -> float:
        return self.renewed_at + self.ttl


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    revision: int = 0
    digest: str = ""
    """Of the definition at that revision."""
    table: dict[str, Any] | None = None
    """Its declaration, if it was made through the API."""
    retired: str = ""
    """The digest of the file's declaration, while that is not to count."""
    overrides: dict[str, Override] = {}
    deploy: str = ""
    """The operation of the last `deploy`, which makes a new release of the same definition."""
    release: dict[str, Any] | None = None
    """The keys of the release that serves."""
    shape: tuple[int | None, ...] = ()
    """The copies, memory and CPU that an operation has last been asked for."""
    failed: str = ""
    """The fingerprint of a declared release that is not to be tried again unasked."""
    failure: str = ""
    preview: Preview | None = None


class Kind(StrEnum):
    SCALE = auto()
    RESIZE = auto()
    RELEASE = auto()


class Status(StrEnum):
    PENDING = auto()
    RUNNING = auto()
    UNKNOWN = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    CANCELLED = auto()


class Step(StrEnum):
    """How far a release has come."""

    PREPARE = auto()
    COMMAND = auto()
    START = auto()
    DRAIN = auto()


class Operation(msgspec.Struct, frozen=True):
    id: str
    project: str
    kind: Kind
    actor: str
    summary: str
    """What was asked for, with no secret."""
    revision: int
    created_at: float
    """Unix time, as is `finished_at`."""
    key: str | None = None
    """None if it follows from a changed declaration, and not from a request."""
    digest: str = ""
    """Of the request."""
    changes: dict[str, Any] = {}
    """For a release, those that take effect with it. For a resize, those that undo it."""
    grows: bool = False
    release: str = ""
    candidate: dict[str, Any] = {}
    """The keys of the release, once its command may have begun."""
    step: Step | None = None
    status: Status = Status.PENDING
    message: str = ""
    finished_at: float | None = None
    superseded: bool = False
    """It was cancelled only because its definition changed."""

    @property
    def finished(self) -> bool:
        return self.finished_at is not None

    @property
    def standing(self) -> str:
        """Agents read this too, and a release's summary names its image and its variables."""
        what = A_RELEASE if self.kind is Kind.RELEASE else self.summary
        return f"operation {self.id} is {self.status} ({what})"


class Activity(msgspec.Struct, frozen=True):
    at: float
    actor: str
    text: str
    operation: str | None = None


class ProjectStore:
    """Each call may raise StoreError."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.ended = Counter[tuple[Kind, Status]]()
        """Operations, since policyd started."""

    async def flush(self) -> None:
        await flush(self.journal)

    def records(self) -> dict[str, Record]:
        return self.journal.keyed(Record, "SELECT name, record FROM projects")

    def save(self, name: str, record: Record) -> None:
        self.journal.run("INSERT OR REPLACE INTO projects VALUES (?, ?)", name, as_text(record))

    def remove(self, name: str) -> None:
        """A later project of the name inherits nothing, and above all no token."""
        with self.journal.transaction():
            self.journal.run("DELETE FROM projects WHERE name = ?", name)
            for table in ("operations", "activity", "tokens", "schedule_runs", "actions"):
                self.journal.run(f"DELETE FROM {table} WHERE project = ?", name)

    def save_operation(self, operation: Operation) -> None:
        self.journal.run(
            "INSERT INTO operations (id, project, key, finished, operation) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE"
            " SET finished = excluded.finished, operation = excluded.operation",
            *(
                operation.id,
                operation.project,
                operation.key,
                operation.finished,
                as_text(operation),
            ),
        )
        self._trim("operations", operation.project, MAX_OPERATIONS)
        if operation.finished:
            self.ended[operation.kind, operation.status] += 1

    def operations(self, project: str, most: int = MAX_OPERATIONS) -> list[Operation]:
        """The newest first."""
        return self._operations("project = ? ORDER BY serial DESC LIMIT ?", project, most)

    def operation(self, project: str, identity: str) -> Operation | None:
        return next(iter(self._operations("project = ? AND id = ?", project, identity)), None)

    def operation_with_key(self, project: str, key: str) -> Operation | None:
        return next(iter(self._operations("project = ? AND key = ?", project, key)), None)

    def unfinished(self) -> dict[str, Operation]:
        return {operation.project: operation for operation in self._operations("NOT finished")}

    def note(self, project: str, activity: Activity) -> None:
        self.journal.run(
            "INSERT INTO activity (project, activity) VALUES (?, ?)", project, as_text(activity)
        )
        self._trim("activity", project, MAX_ACTIVITY)

    def activity(self, project: str, most: int = MAX_ACTIVITY) -> list[Activity]:
        """The newest first."""
        query = "SELECT activity FROM activity WHERE project = ? ORDER BY serial DESC LIMIT ?"
        return self.journal.records(Activity, query, project, most)

    def _operations(self, condition: str, *values: object) -> list[Operation]:
        query = f"SELECT operation FROM operations WHERE {condition}"
        return self.journal.records(Operation, query, *values)

    def _trim(self, table: str, project: str, most: int) -> None:
        oldest = (
            f"SELECT serial FROM {table} WHERE project = ?1 ORDER BY serial DESC LIMIT 1 OFFSET ?2"
        )
        self.journal.run(
            f"DELETE FROM {table} WHERE project = ?1 AND serial <= ({oldest})", project, most
        )
