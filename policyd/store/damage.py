"""Telling a sound journal from a damaged one."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from policyd.discovery.register import Register
from policyd.history.track import Track
from policyd.history.wakes import Wake
from policyd.lifecycle.phases import Phase
from policyd.metering.accounts import Account, Line
from policyd.metering.hours import Clock
from policyd.runtimes.command import Identity
from policyd.settings.service import RUNTIME_KEYS
from policyd.store.approvals import Action
from policyd.store.files import Files
from policyd.store.fleet import Host, Ledger
from policyd.store.projects import Activity, Operation, Record
from policyd.store.schema import is_damage, open_to_read, version_of
from policyd.store.witness import Witness, serial_of
from policyd.tokens import Token

RECORDS: dict[str, type] = {
    "copies": dict,
    "discovered": Register,
    "projects": Record,
    "operations": Operation,
    "activity": Activity,
    "tokens": Token,
    "usage_clock": Clock,
    "usage_accounts": Account,
    "usage_retired": Account,
    "usage_ledger": Line,
    "actions": Action,
    "fleet_ledger": Ledger,
    "fleet_hosts": Host,
    "wakes": Wake,
    "tracks": Track,
}
"""By table, what its last column holds as JSON."""
LONG_TABLES = {"activity", "usage_ledger", "usage_retired", "wakes"}
"""A start must not wait for their records, so a bad one is found only when it is asked for."""


def damage_to(files: Files) -> str | None:
    """What is wrong, as a clause. Raises sqlite3.Error or OSError if that cannot be told."""
    witness = Witness.read(files.witness)  # First, since the journal may move on meanwhile.
    if not (files.journal.exists() and files.journal.stat().st_size):
        return "it is missing or empty" if witness or files.snapshot.exists() else None
    try:
        with closing(open_to_read(files.journal)) as database:
            return _damage_in(database, files.journal, witness)
    except UnicodeError:  # In SQLite's complaint, which quotes the schema.
        return "its schema cannot be read"
    except sqlite3.Error as error:
        if is_damage(error) or "unsupported file format" in str(error):
            return str(error)
        raise


def tables_of(database: sqlite3.Connection) -> list[str]:
    return [
        name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    ]


def is_sound(table: str, row: tuple[Any, ...]) -> bool:
    try:
        if table == "copies":
            return _is_a_copy(row)
        if kind := RECORDS.get(table):
            msgspec.json.decode(row[-1], type=kind)
    except (msgspec.DecodeError, TypeError, UnicodeError):
        return False
    return True


def _is_a_copy(row: tuple[Any, ...]) -> bool:
    *_, runtime, _, phase, record = row
    msgspec.json.decode(record, type=Identity if runtime == "command" else dict)
    return runtime in RUNTIME_KEYS and phase in set(Phase)


def _damage_in(database: sqlite3.Connection, path: Path, witness: Witness | None) -> str | None:
    # The witness knows nothing of one that an earlier version made, and somebody has put back.
    is_inherited = version_of(database, path) and not serial_of(database)
    (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        return str(verdict.splitlines()[-1])
    if witness and not is_inherited and serial_of(database) < witness.serial:
        return "changes that it had acknowledged are missing from it"
    for table in RECORDS.keys() - LONG_TABLES & set(tables_of(database)):
        if not all(is_sound(table, row) for row in database.execute(f"SELECT * FROM {table}")):
            return f"a record of its {table} cannot be read"
    return None
