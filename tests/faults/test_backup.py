"""The commands of docs/recovery.md, as it has them."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

from hosts.boot import CHECKOUT
from tests.e2e.api import bearer, make_token, ok
from tests.e2e.lives import act
from tests.faults.watching import problems, undisturbed

PAGE = (CHECKOUT / "docs/recovery.md").read_text()
BACKUP, RESTORE = (line.split() for line in re.findall(r"```sh\nwakegate (.*)\n```", PAGE))


def test_a_backup_of_a_running_wakegate_takes_it_back_from_a_newer_version(wakegate, steady):
    halted, policyd = wakegate.add("halted"), wakegate.run_apart()[0]
    with undisturbed(steady):
        act(wakegate, "stop", halted)
        earlier = make_token(wakegate, "operator")
        wakegate.cli(*BACKUP)
        later = make_token(wakegate, "operator")
        assert "already running" in wakegate.cli(*RESTORE, code=1).stderr
        policyd.terminate()
        policyd.wait()
        with closing(sqlite3.connect(wakegate.state / "journal.db")) as journal:
            journal.execute("PRAGMA user_version = 999")
        newer = (wakegate.state / "journal.db").read_bytes()
        assert "written by a newer Wakegate" in wakegate.cli("policyd", code=1).stderr
        wakegate.cli(*RESTORE)
        wakegate.start("policyd")
        steady.until("awake")
    assert halted.status()["state"] == "stopped" and not problems(wakegate)
    ok(wakegate.api.get("services", headers=bearer(earlier)))
    assert wakegate.api.get("services", headers=bearer(later)).status_code == 401
    assert [path.read_bytes() for path in wakegate.state.glob("replaced-*/journal.db")] == [newer]
    assert (wakegate.folder / BACKUP[-1]).stat().st_mode & 0o777 == 0o600


def test_a_backup_fills_a_new_folder_and_one_that_is_damaged_changes_nothing(wakegate):
    assert "there is no journal" in wakegate.cli(*BACKUP, code=1).stderr
    files = {"images.json": b"pins", "certificates/account-1.pem": b"a key"}
    (wakegate.state / "certificates").mkdir(parents=True)
    for name, content in files.items():
        (wakegate.state / name).write_bytes(content)
    with closing(sqlite3.connect(wakegate.state / "journal.db")) as journal:
        journal.execute("CREATE TABLE stopped (service)")
    wakegate.cli(*BACKUP)
    shutil.rmtree(wakegate.state)
    wakegate.cli(*RESTORE)
    backup = wakegate.folder / BACKUP[-1]
    whole = backup.read_bytes()
    for spoilt in (whole[:-40], whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:]):  # Its checksum.
        backup.write_bytes(spoilt)
        assert "is no backup, or is damaged" in wakegate.cli(*RESTORE, code=2).stderr
    assert {name: (wakegate.state / name).read_bytes() for name in files} == files
    assert not any(path.stat().st_mode & 0o077 for path in wakegate.state.rglob("*"))


def test_a_backup_replaces_an_earlier_one_and_no_other_kind_of_file(wakegate):
    wakegate.state.mkdir(exist_ok=True)
    journal, pipe = wakegate.state / "journal.db", wakegate.folder / "pipe"
    with closing(sqlite3.connect(journal)) as database:
        database.execute("CREATE TABLE stopped (service)")
    os.mkfifo(pipe)
    before = journal.read_bytes()
    for other in (journal, pipe):
        assert "is no archive" in wakegate.cli("backup", str(other), code=2).stderr
    assert journal.read_bytes() == before and pipe.is_fifo()
    backup = wakegate.folder / BACKUP[-1]
    backup.touch()
    for _ in range(2):
        earlier = backup.stat().st_ino
        wakegate.cli(*BACKUP)
        assert backup.stat().st_ino != earlier
