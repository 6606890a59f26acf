"""Putting a sound journal in the place of a damaged one, and saying what that may have cost."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import msgspec

from policyd.files import replace_file
from policyd.metering.accounts import Account, Kind, Level, Line
from policyd.metering.hours import Clock
from policyd.store.database import as_text
from policyd.store.files import Files, set_aside
from policyd.store.salvage import Source, salvage
from policyd.store.schema import open_database
from policyd.store.witness import Witness, set_serial

REPORT = "journal-report.txt"
LOST = "(lost)"
"""The name on a line that stands for those of the ledger that were lost."""

_SUBJECTS = {
    "stopped": "stops",
    "discovered": "discovered services",
    "projects": "projects and previews",
    "operations": "operations",
    "activity": "activity",
    "tokens": "tokens",
    "sessions": "dashboard sessions",
    "actions": "approvals",
    "usage_accounts": "usage",
    "usage_clock": "usage",
    "usage_retired": "usage",
    "usage_ledger": "usage",
    "fleet_ledger": "the fleet",
    "fleet_hosts": "the fleet",
    "fleet_history": "the fleet",
    "wakes": "the history of wakes",
    "tracks": "the history of wakes",
}
_NOT_TO_COME_BACK = {
    "sessions": "TRUE",
    "actions": "pending",
    "operations": "NOT finished",
    "schedule_runs": "TRUE",
}
"""Each may since have been ended or carried out."""


def repair(files: Files, damage: str) -> str:
    """Gives the report. Nothing may have the journal open. Raises sqlite3.Error or OSError."""
    draft = Files(files.journal.with_suffix(".draft"))
    report = files.journal.with_name(REPORT)
    try:
        _remove(draft)  # What a crash may have left.
        draft.journal.touch(0o600)
        with closing(open_database(draft.journal)) as new:
            losses = _rebuild(new, files)
            new.execute("PRAGMA wal_checkpoint")  # Closing would do it, but fail in silence.
        text = f"the journal was damaged ({damage}) and has been rebuilt; {losses}"
        replace_file(report, text.encode())
        # From here on, nothing waits for the disk or opens a file.
        folder = set_aside([report, *files.of_sqlite], files.journal.parent, "damaged")
        draft.journal.rename(files.journal)
    finally:
        _remove(draft)
        report.unlink(missing_ok=True)
    return told(folder)


def reports(files: Files) -> list[str]:
    return [told(path.parent) for path in sorted(files.journal.parent.glob(f"damaged-*/{REPORT}"))]


def told(folder: Path) -> str:
    report = (folder / REPORT).read_text(errors="replace")
    return f"{report}. The damaged files are in {folder}; move that away to end this warning"


def _remove(files: Files) -> None:
    for path in files.of_sqlite:
        path.unlink()


def _rebuild(new: sqlite3.Connection, files: Files) -> str:
    witness = Witness.read(files.witness)
    with closing(Source(files.journal)) as damaged, closing(Source(files.snapshot)) as snapshot:
        new.execute("BEGIN")
        doubtful = salvage(new, damaged, snapshot)
        serial = max(damaged.serial, snapshot.serial)
    if witness and serial < witness.serial:
        doubtful |= {*_SUBJECTS, *_NOT_TO_COME_BACK}
    for table in doubtful & _NOT_TO_COME_BACK.keys():
        new.execute(f"DELETE FROM {table} WHERE {_NOT_TO_COME_BACK[table]}")
    clauses = _keep_down(new, doubtful, witness if witness and witness.serial >= serial else None)
    if witness and any(table.startswith("usage") for table in doubtful):
        _keep_settled(new, witness)
    set_serial(new, max(serial, witness.serial if witness else 0) + 1)
    new.execute("COMMIT")
    return "; ".join([_extent(doubtful, files, snapshot.serial >= 0), *clauses])


def _extent(doubtful: set[str], files: Files, has_snapshot: bool) -> str:
    subjects = ", ".join(dict.fromkeys(_SUBJECTS[each] for each in _SUBJECTS if each in doubtful))
    if not subjects:
        return "nothing was lost"
    if not has_snapshot:
        return f"it had no snapshot, so any part of these may be lost: {subjects}"
    taken = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(files.snapshot.stat().st_mtime))
    return f"changes to these since its snapshot of {taken} may be lost: {subjects}"


def _keep_down(new: sqlite3.Connection, doubtful: set[str], witness: Witness | None) -> list[str]:
    """What was stopped or revoked stays so. Takes the doubt from what the witness settles."""
    clauses = []
    if "stopped" in doubtful and witness:
        new.execute("DELETE FROM stopped")
        new.executemany("INSERT INTO stopped VALUES (?)", zip(witness.stopped))
        doubtful.remove("stopped")
    if "tokens" in doubtful:
        found = {digest for (digest,) in new.execute("SELECT hash FROM tokens")}
        valid = witness.tokens if witness else frozenset()
        new.executemany("DELETE FROM tokens WHERE hash = ?", zip(found - valid))
        if not witness:
            clauses.append("every token has been revoked, since nothing tells which ones were")
        elif valid <= found:
            doubtful.remove("tokens")
    return clauses


def _keep_settled(new: sqlite3.Connection, witness: Witness) -> None:
    """No hour is billed again, and no serial is used again. What is not known is not billed."""
    texts = [
        witness.usage_clock,
        *(text for (text,) in new.execute("SELECT clock FROM usage_clock")),
    ]
    clocks = [msgspec.json.decode(text, type=Clock) for text in texts if text]
    if not (clock := max(clocks, key=lambda each: each.known_until, default=None)):
        return
    new.execute("INSERT OR REPLACE INTO usage_clock VALUES (1, ?)", [as_text(clock)])
    for (text,) in new.execute("SELECT account FROM usage_accounts").fetchall():
        account = msgspec.json.decode(text, type=Account)
        if account.hour not in (None, clock.hour):
            account.settle(account.since)
            account.since = max(account.since, clock.known_until)
            account.enter(clock)
            row = as_text(account), account.id
            new.execute("UPDATE usage_accounts SET account = ? WHERE id = ?", row)
    if Witness.of(new).last_line < witness.last_line:
        line = Line(LOST, LOST, "", Level().tier, None, Kind.SETTLEMENT, clock.hour, cents=0)
        columns = witness.last_line, LOST, clock.hour, clock.hour, as_text(line)
        new.execute("INSERT INTO usage_ledger VALUES (?, ?, '', ?, ?, ?)", columns)
