"""What the journal held when it last acknowledged a change, kept in a file of its own.

SQLite passes over a damaged log in silence, and a snapshot is always behind. By this file such a
loss is noticed, and what it would bring back is kept down.
"""

import sqlite3
from pathlib import Path

import msgspec


class Witness(msgspec.Struct, frozen=True):
    serial: int = 0
    """Counts the acknowledged changes."""
    stopped: frozenset[str] = frozenset()
    tokens: frozenset[str] = frozenset()
    """The hashes of those that have not been revoked."""
    last_line: int = 0
    """The serial of the usage ledger's."""
    usage_clock: str | None = None

    @classmethod
    def of(cls, database: sqlite3.Connection) -> "Witness":
        def column(query: str) -> list[str]:
            return [value for (value,) in database.execute(query)]

        [(last_line,)] = database.execute("SELECT coalesce(max(serial), 0) FROM usage_ledger")
        return cls(
            serial_of(database),
            frozenset(column("SELECT service FROM stopped")),
            frozenset(column("SELECT hash FROM tokens")),
            last_line,
            next(iter(column("SELECT clock FROM usage_clock")), None),
        )

    @classmethod
    def read(cls, path: Path) -> "Witness | None":
        """None if it is missing or damaged. Raises OSError."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
            return None


# This spare field of the header is written with each transaction, and needs no migration.
def serial_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA application_id").fetchone()[0])


def set_serial(database: sqlite3.Connection, serial: int) -> None:
    database.execute(f"PRAGMA application_id = {serial}")
