"""Looks after the journal: its snapshot, its reserve, and its repair."""

import logging
import math
import sqlite3
from contextlib import suppress
from pathlib import Path

import msgspec
import trio
from msgspec.structs import astuple

from policyd.bell import Bell
from policyd.store.damage import damage_to, is_sound
from policyd.store.database import as_text
from policyd.store.files import Files
from policyd.store.journal import CopyEntry, Journal
from policyd.store.repair import repair, reports
from policyd.store.reserve import BYTES, Reserve, free_bytes
from policyd.store.schema import StoreError, may_be_full
from policyd.store.snapshot import take_snapshot

WELL_AGAIN = "the state folder is in order again"
RETRY_SECONDS = 2
REPAIR_REST_SECONDS = 600
"""Each repair keeps a whole journal, and a failing disk must not be filled with them."""
LONGEST_REST_SECONDS = 3600
SNAPSHOT_BYTES_A_SECOND = 10_000
"""On average, so that snapshots of a large journal do not wear the disk out."""

log = logging.getLogger(__name__)


def open_sound(path: Path) -> Journal:
    """Repairs it first if need be. For the holder of policyd's lock. Raises StoreError."""
    files = Files(path)
    try:
        if damage := _first_look(files):
            log.error("%s", repair(files, damage))
        path.touch(0o600)  # SQLite would let others read it.
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"cannot open {path}: {error}") from None
    try:
        journal = Journal(path)
    except StoreError as error:
        if free_bytes(path.parent) < BYTES:
            raise StoreError(f"{error}; the disk of {path.parent} is full") from None
        raise
    _catch_up(journal)
    return journal


def _first_look(files: Files) -> str | None:
    try:
        return damage_to(files)
    except sqlite3.Error as error:
        if not may_be_full(error):  # Even to read it takes room.
            raise
    Reserve(files.reserve).spend()
    return damage_to(files)


def _catch_up(journal: Journal) -> None:
    """Brings the journal and the files beside it into line. A full disk may leave that undone."""
    with suppress(OSError, StoreError):
        journal.take_over()
        journal.files.copies.mkdir(0o700, exist_ok=True)
        known = {entry.id for entry in journal.copies()}
        for path in journal.files.copies.iterdir():
            if path.name in known:
                continue
            if entry := _copy_in(path):
                journal.save_copy(entry)
            else:
                path.unlink()
        journal.sync(journal.acknowledge())


def _copy_in(path: Path) -> CopyEntry | None:
    """None for one cut short, and for one that would damage the journal anew after each repair."""
    with suppress(msgspec.DecodeError, UnicodeError):
        entry = msgspec.json.decode(path.read_bytes(), type=CopyEntry)
        *columns, record = astuple(entry)
        if entry.id == path.name and is_sound("copies", (*columns, as_text(record))):
            return entry
    return None


class Warden:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._files = journal, journal.files
        self._news = Bell()
        self._told = True
        self._trouble = ""
        self._rested_at = self._next_repair = -math.inf
        self._changes_kept: int | None = None
        journal.tell = self._hear

    @property
    def problems(self) -> list[str]:
        with suppress(OSError):
            return [*filter(None, [self._trouble]), *reports(self._files)]
        return []

    async def run(self) -> None:
        while True:
            trouble = await self._see_to_it()
            if trouble != self._trouble:
                log.log(logging.ERROR if trouble else logging.INFO, "%s", trouble or WELL_AGAIN)
            self._trouble = trouble
            if trouble:
                await trio.sleep(RETRY_SECONDS)
            else:
                hourly = trio.current_time() + LONGEST_REST_SECONDS
                await self._news.wait(self._rested_at if self._told else hourly)

    def _hear(self) -> None:
        self._told = True
        self._news.ring()

    async def _see_to_it(self) -> str:
        """Tells what stands in the way."""
        journal, folder = self._journal, self._files.journal.parent
        try:
            if not journal.reserve.fill():
                return f"the disk of {folder} is full, so starts and changes may fail"
            if trio.current_time() >= self._rested_at and not journal.damage:
                await self._take_snapshot()
            if journal.damage and trio.current_time() < self._next_repair:
                return f"the journal is damaged again ({journal.damage}); the disk may be failing"
            if journal.damage:
                self._repair()
        except (sqlite3.Error, OSError, StoreError) as error:
            if journal.damage:
                return f"the journal is damaged ({journal.damage}), and cannot be repaired: {error}"
            return f"cannot take a snapshot of the journal: {error}"
        return ""

    async def _take_snapshot(self) -> None:
        """Through a connection of its own, which sees damage that the journal's cache may hide."""
        journal, files = self._journal, self._files
        self._told, changes = False, journal.changes
        if changes == self._changes_kept:
            return
        self._require_room()
        if damage := await trio.to_thread.run_sync(damage_to, files):
            journal.damage = damage
            return
        await trio.to_thread.run_sync(take_snapshot, files.journal, files.snapshot)
        rest = min(files.snapshot.stat().st_size / SNAPSHOT_BYTES_A_SECOND, LONGEST_REST_SECONDS)
        self._changes_kept, self._rested_at = changes, trio.current_time() + rest

    def _require_room(self) -> None:
        """Asked first, or seconds of work would be done in vain at every retry."""
        files = self._files
        size = sum(path.stat().st_size for path in (files.journal, files.snapshot) if path.exists())
        if free_bytes(files.journal.parent) < size + 2 * BYTES:
            raise OSError("the disk has too little room")

    def _repair(self) -> None:
        """On the loop, so that nothing finds the journal closed."""
        self._require_room()
        journal = self._journal
        journal.close()
        try:
            log.error("%s", repair(self._files, journal.damage))
        finally:
            journal.open()
        journal.damage, self._changes_kept = "", None
        self._next_repair = trio.current_time() + REPAIR_REST_SECONDS
        _catch_up(journal)
