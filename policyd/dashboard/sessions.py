"""Who is signed in to the dashboard. Like a token, each is kept only as the hash of its secret."""

import secrets
from enum import StrEnum
from typing import NamedTuple

from policyd.store import Journal
from policyd.tokens import Token, Tokens, hashed

MAX_OF_A_KIND = 16
"""For each token, and for the operator on api.sock. The oldest makes room."""


class Kind(StrEnum):
    """Each is how its secrets begin."""

    CODE = "wgc_"
    """In a link. It is good for beginning one session, and for nothing else."""
    SESSION = "wgs_"


LIFE_SECONDS = {Kind.CODE: 5 * 60, Kind.SESSION: 12 * 3600}


class Ticket(NamedTuple):
    kind: Kind
    token: Token | None
    """Whose rights it has. None for the operator on api.sock."""
    token_hash: str | None
    expires_at: float
    """Unix time."""
    port: int | None
    """The loopback port that stays open for it."""


class Sessions:
    """Each call may raise StoreError."""

    def __init__(self, journal: Journal, tokens: Tokens) -> None:
        self._journal, self._tokens = journal, tokens

    def issue(self, kind: Kind, by: str, port: int | None) -> tuple[Ticket, str] | None:
        """Gives its secret too. `by` is that of a token, or of a code, which this uses up.

        It is empty for the operator on api.sock. If it holds no longer, nothing is issued.
        """
        code, now = self.with_secret(by), self._tokens.clock()
        token_hash = code.token_hash if code else hashed(by) if by else None
        token = self._tokens.with_hash(token_hash) if token_hash else None
        if token_hash and not token:
            return None
        expires_at = now + LIFE_SECONDS[kind]
        if token and token.expires_at:
            expires_at = min(expires_at, token.expires_at)
        secret = kind + secrets.token_urlsafe(32)
        with self._journal.transaction():
            self.end(by)
            self._journal.run(
                "DELETE FROM sessions WHERE expires_at <= ?"
                " OR token_hash IS NOT NULL AND token_hash NOT IN (SELECT hash FROM tokens)",
                now,
            )
            self._journal.run(
                "DELETE FROM sessions WHERE hash IN (SELECT hash FROM sessions"
                " WHERE kind = ? AND token_hash IS ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                *(kind, token_hash, MAX_OF_A_KIND - 1),
            )
            row = hashed(secret), kind, token_hash, expires_at, port
            self._journal.run("INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", *row)
        return Ticket(kind, token, token_hash, expires_at, port), secret

    def with_secret(self, secret: str) -> Ticket | None:
        return next(iter(self._valid("hash = ?", hashed(secret))), None)

    def ports(self) -> set[int]:
        return {ticket.port for ticket in self._valid("port IS NOT NULL") if ticket.port}

    def end(self, secret: str) -> None:
        self._journal.run("DELETE FROM sessions WHERE hash = ?", hashed(secret))

    def end_all(self, token_hash: str | None) -> list[Ticket]:
        """Those of a token, or with None of the operator on api.sock. Gives those that held."""
        ended = self._valid("token_hash IS ?", token_hash)
        self._journal.run("DELETE FROM sessions WHERE token_hash IS ?", token_hash)
        return ended

    def end_on(self, port: int) -> None:
        self._journal.run("DELETE FROM sessions WHERE port = ?", port)

    def _valid(self, condition: str, *values: object) -> list[Ticket]:
        rows = self._journal.run(
            "SELECT kind, token_hash, expires_at, port FROM sessions"
            f" WHERE {condition} AND expires_at > ?",
            *(*values, self._tokens.clock()),
        )
        tickets = (
            Ticket(Kind(kind), token_hash and self._tokens.with_hash(token_hash), token_hash, *rest)
            for kind, token_hash, *rest in rows
        )
        return [ticket for ticket in tickets if ticket.token or not ticket.token_hash]
