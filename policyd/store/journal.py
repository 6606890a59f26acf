"""Intent, written down before the act."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple

from policyd.store.schema import StoreError, open_database

IN_MEMORY = Path(":memory:")

# Unlike a REPLACE, the update leaves the index alone, and so writes one page.
_SAVE_COPY = """
    INSERT INTO copies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE
    SET position = ?3, release = ?4, drain_seconds = ?6, phase = ?7, record = ?8
"""


class CopyEntry(msgspec.Struct, frozen=True):
    id: str
    service: str
    position: int
    release: str
    runtime: str
    drain_seconds: float
    phase: str
    record: dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self.is_on_disk = path != IN_MEMORY
        self._path = path
        self._syncing: bool | None = None
        try:
            self._database = open_database(path)
        except sqlite3.Error as error:
            raise StoreError(f"cannot open {path}: {error}") from None

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nothing may be awaited within it."""
        if self._database.in_transaction:
            yield
            return
        self.run("BEGIN")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._database.rollback()

    def sync(self) -> None:
        """Waits until all that was written is on the disk. Any thread may call it."""
        try:
            # SQLite keeps no lock on this file, which closing it would take away.
            with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as log:
                os.fsync(log)
        except OSError as error:
            raise StoreError(f"cannot use {self._path}: {error.strerror}") from None

    def is_stopped(self, service: str) -> bool:
        return bool(self.run("SELECT 1 FROM stopped WHERE service = ?", service))

    def set_stopped(self, service: str, stopped: bool) -> None:
        mark = "INSERT OR IGNORE INTO stopped VALUES (?)"
        self.run(mark if stopped else "DELETE FROM stopped WHERE service = ?", service, sync=True)

    def gateways(self) -> dict[str, str]:
        return dict(self.run("SELECT id, lock FROM gateways"))

    def add_gateway(self, gateway: str, lock: str) -> None:
        self.run("INSERT OR REPLACE INTO gateways VALUES (?, ?)", gateway, lock)

    def remove_gateway(self, gateway: str) -> None:
        self.run("DELETE FROM gateways WHERE id = ?", gateway)

    def lease(self) -> float:
        """The longest that a remote gateway may have, or 0."""
        return next((seconds for (seconds,) in self.run("SELECT seconds FROM lease")), 0)

    def set_lease(self, seconds: float) -> None:
        self.run("INSERT OR REPLACE INTO lease VALUES (1, ?)", seconds, sync=True)

    def copies(self) -> list[CopyEntry]:
        rows = self.run("SELECT * FROM copies")
        return [CopyEntry(*(*columns, msgspec.json.decode(record))) for *columns, record in rows]

    def save_copy(self, entry: CopyEntry) -> None:
        *columns, record = astuple(entry)
        row = (*columns, msgspec.json.encode(record).decode())
        self.run(_SAVE_COPY, *row)

    def remove_copy(self, copy: str) -> None:
        self.run("DELETE FROM copies WHERE id = ?", copy)

    def discovered(self) -> str | None:
        return next((text for (text,) in self.run("SELECT register FROM discovered")), None)

    def save_discovered(self, register: str) -> None:
        self.run("INSERT OR REPLACE INTO discovered VALUES (1, ?)", register, sync=True)

    def run(self, statement: str, *values: object, sync: bool = False) -> list[Any]:
        # Every write outlasts a crash of policyd. Only `sync` ones wait for the disk: a power cut
        # that loses the row of a process takes the process too, and a wake cannot spare the time.
        try:
            if sync != self._syncing:
                self._database.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                self._syncing = sync
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self._path}: {error}") from None
