"""The connection to the journal: its transactions, its durability, and what it does on a fault."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from policyd.files import replace_file
from policyd.store.files import Files
from policyd.store.reserve import Reserve
from policyd.store.schema import StoreError, is_damage, may_be_full, open_database
from policyd.store.witness import Witness, serial_of, set_serial

IN_MEMORY = Path(":memory:")
AMPLE_LOG_PAGES = 32

_Result = TypeVar("_Result")


def as_text(record: object) -> str:
    return msgspec.json.encode(record).decode()


class Database:
    """Each call may raise StoreError."""

    def __init__(self, path: Path) -> None:
        self.is_on_disk = path != IN_MEMORY
        self.files = Files(path)
        self.reserve = Reserve(self.files.reserve)
        self.damage = ""
        """What a call has found amiss in the file, until that has been seen to."""
        self.tell: Callable[[], None] = lambda: None
        """Called upon damage, a full disk, and each acknowledged change."""
        self._witnessing = threading.Lock()
        self.open()

    def open(self) -> None:
        self._changes_acknowledged: int | None = None
        self._witnessed = Witness()
        try:
            try:
                self._database = open_database(self.files.journal)
            except sqlite3.Error as error:
                if not may_be_full(error):
                    raise
                self.reserve.spend()
                self._database = open_database(self.files.journal)
        except sqlite3.Error as error:
            raise StoreError(f"cannot open {self.files.journal}: {error}") from None

    def close(self) -> None:
        self._database.close()

    @property
    def changes(self) -> int:
        """Rows written since it was opened."""
        return self._database.total_changes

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

    def take_over(self) -> None:
        """Puts an earlier version's journal ahead of any witness and snapshot. Raises OSError."""
        if not self._use(lambda: serial_of(self._database)):
            last = Witness.read(self.files.witness) or Witness()
            self._use(lambda: set_serial(self._database, last.serial + 1))
            self._checkpoint()  # Or the loss of its log would make it an earlier version's again.

    def acknowledge(self) -> Witness | None:
        """For `sync`: what must never be lost in silence. None if there is nothing new to tell."""
        if not self.is_on_disk or self._changes_acknowledged == self.changes:
            return None
        self.tell()
        with suppress(StoreError):  # The change itself has been written.
            self._use(lambda: set_serial(self._database, serial_of(self._database) + 1))
            witness = self._use(lambda: Witness.of(self._database))
            self._changes_acknowledged = self.changes
            return witness
        return None

    def sync(self, witness: Witness | None = None) -> None:
        """Waits until all that was written is on the disk. Any thread may call it."""
        try:
            # SQLite keeps no lock on this file, which closing it would take away.
            with suppress(FileNotFoundError), self.files.log.open("rb") as log:
                os.fsync(log)
        except OSError as error:
            raise StoreError(f"cannot use {self.files.journal}: {error.strerror}") from None
        with self._witnessing, suppress(OSError):
            if witness and witness.serial > (last := self._witnessed).serial:
                grave = (witness.stopped, witness.tokens) != (last.stopped, last.tokens)
                replace_file(self.files.witness, msgspec.json.encode(witness), durable=grave)
                self._witnessed = witness

    def run(self, statement: str, *values: object) -> list[Any]:
        """A write outlasts a crash of policyd at once, and a power cut only after `sync`.

        A cut that loses the row of a process takes the process too, and a wake cannot wait.
        """
        return self._use(lambda: self._database.execute(statement, values).fetchall())

    def records(self, kind: type[_Result], query: str, *values: object) -> list[_Result]:
        """For a query of one column of JSON."""
        return [self._decode(kind, text) for (text,) in self.run(query, *values)]

    def keyed(self, kind: type[_Result], query: str, *values: object) -> dict[Any, _Result]:
        """For a query of a key and a column of JSON."""
        return {key: self._decode(kind, text) for key, text in self.run(query, *values)}

    def _run_durably(self, statement: str, *values: object) -> None:
        before = self.changes
        self.run(statement, *values)
        if self.is_on_disk and self.changes != before:
            self.sync(self.acknowledge())

    def _decode(self, kind: type[_Result], text: str) -> _Result:
        try:
            return msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, TypeError) as error:
            self.damage = f"a record cannot be read ({error})"
            self.tell()
            raise StoreError(f"cannot use {self.files.journal}: {self.damage}") from None

    def _use(self, act: Callable[[], _Result], again: bool = True) -> _Result:
        alone = not self._database.in_transaction
        try:
            return act()
        except sqlite3.Error as error:
            if is_damage(error):
                self.damage = str(error)
                self.tell()
            elif again and may_be_full(error):
                self._make_room()
                if alone:
                    return self._use(act, again=False)
            raise StoreError(f"cannot use {self.files.journal}: {error}") from None

    def _make_room(self) -> None:
        """After a checkpoint the log is written from its start again, and needs no more room."""
        self.tell()
        self._database.rollback()
        while (pages := self._checkpoint()) is None:
            if not self.reserve.spend():
                return
        if pages < AMPLE_LOG_PAGES:
            self.reserve.spend()

    def _checkpoint(self) -> int | None:
        """The pages that the log had room for. None if the file had no room for them."""
        with suppress(sqlite3.Error):
            return int(self._database.execute("PRAGMA wal_checkpoint").fetchone()[1])
        return None
