"""The journal is damaged while policyd is down, or under it, and policyd puts it right."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from tests.e2e.api import bearer, make_token, ok
from tests.e2e.clients import pid_in
from tests.e2e.lives import act, crash
from tests.faults.watching import logged, problems, undisturbed
from tests.support.waiting import until

PAGE = 4096


def overwrite(path, offset, size):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(random.Random(0).randbytes(size))


def edit(journal, statement):
    """This also moves all that the log holds into the file."""
    with closing(sqlite3.connect(journal, isolation_level=None)) as database:
        rows = database.execute(statement).fetchall()
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return rows


def header(journal):
    edit(journal, "SELECT 1")
    overwrite(journal, 0, 100)


def pages(journal):
    names = "'stopped', 'copies', 'tokens', 'projects'"
    for (page,) in edit(journal, f"SELECT rootpage FROM sqlite_master WHERE name IN ({names})"):
        overwrite(journal, (page - 1) * PAGE, PAGE)


def truncated(journal):
    edit(journal, "SELECT 1")
    os.truncate(journal, 5 * PAGE + 100)


def log(journal):
    """SQLite takes the log to end there, and says nothing."""
    overwrite(journal.with_name("journal.db-wal"), 100, 100)


def records(journal):
    edit(journal, "UPDATE projects SET record = substr(record, 2)")
    edit(journal, "UPDATE copies SET record = '{}'")
    edit(journal, "UPDATE tokens SET token = CAST(x'ff' AS TEXT)")


@pytest.mark.parametrize("damage", [header, pages, truncated, log, records])
def test_no_copy_is_doubled_and_no_stop_or_revocation_is_undone(wakegate, steady, damage):
    halted, late, made = (wakegate.add(name) for name in ("halted", "late", "made"))
    table = wakegate.config["services"].pop("made")
    journal, snapshot = wakegate.state / "journal.db", wakegate.state / "journal.snapshot"
    policyd, _ = wakegate.run_apart()
    with undisturbed(steady):
        ok(wakegate.api.put("projects/made", json=table), 201)
        kept, revoked = (make_token(wakegate, "operator") for _ in range(2))
        policyd.terminate()
        policyd.wait()
        snapshot.unlink(missing_ok=True)
        policyd = wakegate.start("policyd")
        until(snapshot.exists)
        before_these = snapshot.read_bytes()
        act(wakegate, "stop", halted)
        ok(wakegate.api.delete(f"tokens/{revoked['token']['id']}"))
        pid = pid_in(late.request())
        crash(policyd.pid)
        snapshot.write_bytes(before_these)
        damage(journal)
        evidence = {
            p.name: p.read_bytes() for p in (journal, *journal.parent.glob("*-wal")) if p.exists()
        }

        wakegate.start("policyd")
        steady.until("awake")
        assert [pid_in(late.request())] == late.running() == [pid]
        assert halted.request().status == 503 and made.request().status == 200
        assert wakegate.api.get("services", headers=bearer(kept)).status_code == 200
        assert wakegate.api.get("services", headers=bearer(revoked)).status_code == 401
    (aside,) = wakegate.state.glob("damaged-*")
    assert {name: (aside / name).read_bytes() for name in evidence} == evidence
    told = problems(wakegate)
    assert "the journal was damaged" in told and "may be lost: " in told and str(aside) in told
    assert told in wakegate.log()
    aside.rename(wakegate.folder / "evidence")
    assert not problems(wakegate)


def test_a_record_that_goes_bad_under_policyd_is_repaired_with_no_restart(wakegate, steady):
    app = wakegate.add()
    policyd, _ = wakegate.run_apart()
    with undisturbed(steady):
        app.request().json()
        act(wakegate, "sleep", app)  # Only then is its wake stored for the last time.
        spoil = "UPDATE wakes SET wake = '{' WHERE wake LIKE '%slept_at%' RETURNING id"
        until(lambda: edit(wakegate.state / "journal.db", spoil))
        wakegate.api.get("services/app/wakes")
        logged(wakegate, "the journal was damaged (a record cannot be read")
        ok(wakegate.api.get("services/app/wakes"))
        app.request().json()
    assert "may be lost: the history of wakes." in wakegate.cli("status").stderr
    assert policyd.poll() is None
