"""Who may use the API. A token is kept only as the hash of its secret."""

import hashlib
import secrets
from collections.abc import Callable, Iterable
from enum import StrEnum, auto

import msgspec

from policyd.lifecycle.verbs import Refused
from policyd.store.database import as_text
from policyd.store.journal import Journal

MAX_TOKENS = 100
"""For each project, and for the operator."""


class Role(StrEnum):
    """Each may do all that those before it may, but for the first two, which stand alone."""

    PREVIEWS = auto()
    AGENT = auto()
    MEMBER = auto()
    ADMIN = auto()
    OWNER = auto()
    OPERATOR = auto()

    def covers(self, other: "Role") -> bool:
        if {self, other} & {Role.PREVIEWS, Role.AGENT}:
            return self is other
        return list(Role).index(self) >= list(Role).index(other)


class Grant(StrEnum):
    """What an agent may ask for, each by the tool of that name. None implies another."""

    SCALE = "project.scaling.request"
    RESIZE = "project.scaling.resize"
    RESIZE_DATABASE = "database.scaling.request"


class Token(msgspec.Struct, frozen=True):
    id: str
    name: str
    role: Role
    project: str | None
    created_at: float
    """Unix time, as is `expires_at`."""
    expires_at: float | None
    grants: tuple[Grant, ...] = ()
    made_by: str | None = None
    """The id of a token. None if the operator made it on api.sock."""


class Tokens:
    """Each call may raise StoreError. Nothing is cached: a project takes its rows along."""

    def __init__(self, journal: Journal, clock: Callable[[], float]) -> None:
        self._journal = journal
        self.clock = clock

    def make(
        self,
        name: str,
        role: Role,
        project: str | None,
        expires_at: float | None,
        grants: Iterable[Grant] = (),
        made_by: str | None = None,
    ) -> tuple[Token, str]:
        """Gives its secret too, for the only time. Raises Refused."""
        self._delete(filter(self._has_expired, self._stored("project IS ?", project)))
        if len(self._stored("project IS ?", project)) >= MAX_TOKENS:
            raise Refused(f"{project or 'the operator'} has {MAX_TOKENS} tokens; revoke one")
        identity, granted = secrets.token_hex(8), tuple(sorted(set(grants)))
        token = Token(identity, name, role, project, self.clock(), expires_at, granted, made_by)
        secret = f"wg_{secrets.token_urlsafe(32)}"
        row = hashed(secret), project, as_text(token)
        self._journal.run("INSERT INTO tokens VALUES (?, ?, ?)", *row)
        return token, secret

    def with_secret(self, secret: str) -> Token | None:
        return self.with_hash(hashed(secret))

    def with_hash(self, digest: str) -> Token | None:
        return next(iter(self._valid("hash = ?", digest)), None)

    def with_id(self, identity: str) -> Token | None:
        return next(iter(self._valid("json_extract(token, '$.id') = ?", identity)), None)

    def of_project(self, project: str) -> list[Token]:
        return self._valid("project = ?", project)

    def all(self) -> list[Token]:
        return self._valid("TRUE")

    def descendants(self, token: Token) -> list[Token]:
        """Those that it made, those that they made, and so on."""
        makers, found = {token.id}, []
        # Each is listed after its maker.
        for other in self.of_project(token.project) if token.project else self.all():
            if other.made_by in makers:
                makers.add(other.id)
                found.append(other)
        return found

    def revoke(self, token: Token) -> list[Token]:
        """Gives its descendants, which go too: with one of them, a thief would outlast this."""
        self._delete([token, *(descendants := self.descendants(token))])
        return descendants

    def revoke_alone(self, token: Token) -> None:
        """Those that it made pass to its own maker, and so can still be revoked with that."""
        with self._journal.transaction():
            self._journal.run(
                "UPDATE tokens SET token = json_set(token, '$.made_by', ?)"
                " WHERE json_extract(token, '$.made_by') = ?",
                *(token.made_by, token.id),
            )
            self._delete([token])

    def _delete(self, tokens: Iterable[Token]) -> None:
        if identities := [token.id for token in tokens]:
            self._journal.run(
                "DELETE FROM tokens"
                " WHERE json_extract(token, '$.id') IN (SELECT value FROM json_each(?))",
                msgspec.json.encode(identities).decode(),
            )

    def _valid(self, condition: str, *values: object) -> list[Token]:
        return [t for t in self._stored(condition, *values) if not self._has_expired(t)]

    def _stored(self, condition: str, *values: object) -> list[Token]:
        query = f"SELECT token FROM tokens WHERE {condition} ORDER BY rowid"
        return self._journal.records(Token, query, *values)

    def _has_expired(self, token: Token) -> bool:
        return token.expires_at is not None and token.expires_at <= self.clock()


def hashed(secret: str) -> str:
    """256 random bits need neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
