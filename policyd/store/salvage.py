"""Filling a new journal with what a damaged one and its snapshot still hold."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from policyd.store.damage import is_sound, tables_of
from policyd.store.schema import is_mishap, open_to_read
from policyd.store.witness import serial_of

Row = tuple[Any, ...]


class Source:
    """A database that may be damaged in any way, or missing. Each call raises a mishap."""

    def __init__(self, path: Path) -> None:
        self.serial = -1
        """As its header has it, if that can be read."""
        self.torn: set[str] = set()
        """The tables of which an unknown part could not be read."""
        self._database = open_to_read(path) if path.exists() else sqlite3.connect(":memory:")
        self._database.text_factory = _text
        try:
            # Without this, SQLite reads nothing of a file that is shorter than its header says.
            self._database.execute("PRAGMA writable_schema = ON")
            if tables_of(self._database):
                self.serial = serial_of(self._database)
        except sqlite3.Error as error:
            if is_mishap(error):
                self.close()
                raise

    def close(self) -> None:
        self._database.close()

    def rows(self, table: str) -> Iterator[Row]:
        """Those before the first damaged page, and those after the last. Some may come twice."""
        for order in ("ASC", "DESC"):
            try:
                with closing(self._database.cursor()) as cursor:
                    yield from cursor.execute(f"SELECT * FROM {table} ORDER BY rowid {order}")
                if table not in self.torn:
                    self._check(table)
                return
            except (sqlite3.Error, UnicodeError) as error:
                if isinstance(error, sqlite3.Error) and is_mishap(error):
                    raise
                self.torn.add(table)

    def _check(self, table: str) -> None:
        """A page that has lost some of its rows may still be read with no error."""
        if self._database.execute(f"PRAGMA integrity_check({table})").fetchall() != [("ok",)]:
            self.torn.add(table)


def salvage(new: sqlite3.Connection, damaged: Source, snapshot: Source) -> set[str]:
    """Gives the tables that may have lost a change."""
    tables = tables_of(new)
    if damaged.serial < snapshot.serial:
        for table in tables:
            for row in snapshot.rows(table):
                _keep(new, table, row)
        return set(tables)
    doubtful = set()
    for table in tables:
        spoilt = {row[0] for row in damaged.rows(table) if not _keep(new, table, row)}
        if spoilt or table in damaged.torn:
            doubtful.add(table)
            for row in snapshot.rows(table):
                # Any other row that the damaged one lacks has been deleted, and must stay so.
                if row[0] in spoilt or table in damaged.torn:
                    _keep(new, table, row)
    return doubtful


def _keep(new: sqlite3.Connection, table: str, row: Row) -> bool:
    """Tells whether it is sound. Of two with one key, the first stays."""
    if any(isinstance(value, bytes) for value in row) or not is_sound(table, row):
        return False
    try:
        new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    except sqlite3.IntegrityError:
        return False
    return True


def _text(data: bytes) -> str | bytes:
    """No column holds bytes, so they mark the row as spoilt."""
    try:
        return data.decode()
    except UnicodeError:
        return data
