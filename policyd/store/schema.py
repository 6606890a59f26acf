"""The database file and its numbered migrations."""

import sqlite3
from pathlib import Path

from policyd.store.witness import set_serial

# Append only: a folder made by any released version must open in every later one.
# Each new one needs a kept folder too: see tests/faults/kept/make.py.
MIGRATIONS = [
    """
    CREATE TABLE stopped (service TEXT PRIMARY KEY);
    CREATE TABLE gateways (id TEXT PRIMARY KEY, lock TEXT NOT NULL);
    CREATE TABLE copies (
        id TEXT PRIMARY KEY,
        service TEXT NOT NULL,
        position INTEGER NOT NULL,
        release TEXT NOT NULL,
        runtime TEXT NOT NULL,
        drain_seconds REAL NOT NULL,
        phase TEXT NOT NULL,
        record TEXT NOT NULL
    );
    """,
    "CREATE TABLE discovered (id INTEGER PRIMARY KEY CHECK (id = 1), register TEXT NOT NULL);",
    """
    CREATE TABLE projects (name TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE operations (
        serial INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        project TEXT NOT NULL,
        key TEXT,
        finished INTEGER NOT NULL,
        operation TEXT NOT NULL,
        UNIQUE (project, key)
    );
    CREATE INDEX operations_by_project ON operations (project, serial);
    CREATE TABLE activity (
        serial INTEGER PRIMARY KEY, project TEXT NOT NULL, activity TEXT NOT NULL
    );
    CREATE INDEX activity_by_project ON activity (project, serial);
    CREATE TABLE tokens (hash TEXT PRIMARY KEY, project TEXT, token TEXT NOT NULL);
    CREATE TABLE schedule_runs (
        project TEXT NOT NULL,
        schedule TEXT NOT NULL,
        due REAL NOT NULL,
        PRIMARY KEY (project, schedule, due)
    );
    """,
    """
    CREATE TABLE usage_clock (id INTEGER PRIMARY KEY CHECK (id = 1), clock TEXT NOT NULL);
    CREATE TABLE usage_accounts (id TEXT PRIMARY KEY, account TEXT NOT NULL);
    CREATE TABLE usage_retired (
        serial INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        project TEXT NOT NULL,
        account TEXT NOT NULL
    );
    CREATE TABLE usage_ledger (
        serial INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        project TEXT NOT NULL,
        first_hour INTEGER NOT NULL,
        last_hour INTEGER NOT NULL,
        line TEXT NOT NULL
    );
    CREATE TABLE actions (
        serial INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        project TEXT NOT NULL,
        agent TEXT NOT NULL,
        key TEXT NOT NULL,
        pending INTEGER NOT NULL,
        action TEXT NOT NULL,
        UNIQUE (agent, key)
    );
    CREATE INDEX actions_by_project ON actions (project, serial);
    """,
    """
    CREATE TABLE lease (id INTEGER PRIMARY KEY CHECK (id = 1), seconds REAL NOT NULL);
    CREATE TABLE fleet_ledger (id INTEGER PRIMARY KEY CHECK (id = 1), ledger TEXT NOT NULL);
    CREATE TABLE fleet_hosts (id TEXT PRIMARY KEY, host TEXT NOT NULL);
    CREATE TABLE fleet_history (serial INTEGER PRIMARY KEY, at REAL NOT NULL, text TEXT NOT NULL);
    """,
    """
    CREATE TABLE wakes (id INTEGER PRIMARY KEY, service TEXT NOT NULL, wake TEXT NOT NULL);
    CREATE INDEX wakes_by_service ON wakes (service, id);
    CREATE TABLE tracks (service TEXT PRIMARY KEY, open INTEGER NOT NULL, track TEXT NOT NULL);
    CREATE TABLE sessions (
        hash TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        token_hash TEXT,
        expires_at REAL NOT NULL,
        port INTEGER
    );
    """,
]


class StoreError(Exception):
    pass


def is_damage(error: sqlite3.Error) -> bool:
    """As against a full disk, say, for which nothing must be given up."""
    if _code(error) is None:  # Python's own, for text that is not UTF-8.
        return isinstance(error, sqlite3.OperationalError)
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def may_be_full(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def is_mishap(error: sqlite3.Error) -> bool:
    """It says nothing of what the file holds, and the next try may succeed."""
    busy = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL
    shut = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY  # As for want of descriptors.
    return may_be_full(error) or _code(error) in (*busy, *shut)


def _code(error: sqlite3.Error) -> int | None:
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return extended and extended & 0xFF


def version_of(database: sqlite3.Connection, path: Path) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(f"{path} was written by a newer Wakegate; upgrade this one")
    return int(version)


def open_to_read(path: Path) -> sqlite3.Connection:
    """It changes neither the file nor its log, even when it is closed."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", isolation_level=None, uri=True)


def open_database(path: Path) -> sqlite3.Connection:
    """Opens the file at the newest schema. Each statement is a transaction of its own."""
    database = sqlite3.connect(path, isolation_level=None)
    try:
        version = version_of(database, path)
        database.execute("PRAGMA journal_mode = WAL")
        if not version:
            set_serial(database, 1)  # 0 marks the journal of a version that kept no witness.
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
        database.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        database.close()
        raise
    return database
