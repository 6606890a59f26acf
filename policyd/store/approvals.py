"""What agents have asked for, each with its approval and its outcome."""

import hashlib
from enum import StrEnum, auto
from typing import Any

import msgspec

from policyd.store.database import as_text
from policyd.store.journal import Journal
from policyd.tokens import Grant

MAX_ENDED = 200
"""For each project. One that is pending is never forgotten."""


class ActionStatus(StrEnum):
    PENDING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    CANCELLED = auto()
    DENIED = auto()
    REVOKED = auto()
    EXPIRED = auto()
    STALE = auto()
    REFUSED = auto()


class Party(msgspec.Struct, frozen=True):
    actor: str
    token: str | None
    """Its id. None for the operator on api.sock."""


class Change(msgspec.Struct, frozen=True):
    field: str
    before: Any
    after: Any


class Receipt(msgspec.Struct, frozen=True):
    id: str
    by: Party
    digest: str
    """Of the action as it was approved."""
    revision: int
    at: float
    """Unix time, as are all times here."""
    expires_at: float
    revoked_by: str | None = None


class Action(msgspec.Struct, frozen=True):
    id: str
    project: str
    agent: Party
    tool: Grant
    request: dict[str, Any]
    changes: list[Change]
    """What the request amounts to at its revision."""
    created_at: float
    expires_at: float
    """Unless it is approved by then."""
    approval: Receipt | None = None
    operation: str | None = None
    status: ActionStatus = ActionStatus.PENDING
    message: str = ""
    finished_at: float | None = None

    @property
    def is_pending(self) -> bool:
        return self.status is ActionStatus.PENDING

    @property
    def revision(self) -> int:
        return int(self.request["expected_revision"])

    @property
    def digest(self) -> str:
        exact = self.id, self.project, self.agent, self.tool, self.request, self.changes
        return hashlib.sha256(msgspec.json.encode(exact, order="sorted")).hexdigest()

    @property
    def operation_key(self) -> str:
        """No request's key may have a tab, so nobody else can take this one."""
        return f"action\t{self.id}"


class ActionStore:
    """Each call may raise StoreError."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.writes = 0
        """Tells a reader whether to read again."""

    def add(self, action: Action) -> None:
        self.writes += 1
        row = action.id, action.project, action.agent.token, action.request["idempotency_key"]
        self._journal.run(
            "INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, TRUE, ?)", *row, as_text(action)
        )

    def update(self, action: Action) -> None:
        self.writes += 1
        self._journal.run(
            "UPDATE actions SET pending = ?, action = ? WHERE id = ?",
            *(action.is_pending, as_text(action), action.id),
        )
        # It is itself spared, since it may have waited while many later ones ended.
        self._journal.run(
            "DELETE FROM actions WHERE serial IN (SELECT serial FROM actions WHERE project = ?"
            " AND NOT pending AND id != ? ORDER BY serial DESC LIMIT -1 OFFSET ?)",
            *(action.project, action.id, MAX_ENDED - (not action.is_pending)),
        )

    def with_id(self, identity: str) -> Action | None:
        return next(iter(self._select("id = ?", identity)), None)

    def with_key(self, agent: str, key: str) -> Action | None:
        return next(iter(self._select("agent = ? AND key = ?", agent, key)), None)

    def newest(
        self,
        project: str | None = None,
        agent: str | None = None,
        only_pending: bool = False,
        most: int = -1,
    ) -> list[Action]:
        wanted = {"project": project, "agent": agent, "pending": only_pending or None}
        given = {column: value for column, value in wanted.items() if value is not None}
        condition = " AND ".join(f"{column} = ?" for column in given) or "TRUE"
        return self._select(f"{condition} ORDER BY serial DESC LIMIT ?", *given.values(), most)

    def _select(self, condition: str, *values: object) -> list[Action]:
        query = f"SELECT action FROM actions WHERE {condition}"
        return self._journal.records(Action, query, *values)
