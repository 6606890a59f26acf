"""What a repair keeps. tests/faults has the real daemons."""

import random
import resource
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from policyd.metering.accounts import Kind, Level
from policyd.metering.book import Book
from policyd.metering.hours import HOUR, Clock, Moment
from policyd.store import CopyEntry, StoreError
from policyd.store.damage import damage_to
from policyd.store.projects import Activity, ProjectStore, Record
from policyd.store.repair import LOST, reports
from policyd.store.schema import MIGRATIONS
from policyd.store.snapshot import take_snapshot
from policyd.store.usage import Selection, UsageStore
from policyd.store.warden import open_sound
from policyd.tokens import Role, Tokens


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.db"


def tokens(journal):
    return Tokens(journal, lambda: 0)


def snapshot(journal):
    journal.sync(journal.acknowledge())
    take_snapshot(journal.files.journal, journal.files.snapshot)


def test_whatever_page_is_spoilt_the_rest_is_kept_and_nothing_comes_back(path, tmp_path_factory):
    with closing(open_sound(path)) as journal:
        projects = ProjectStore(journal)
        for number in range(100):
            projects.save(f"p{number}", Record(revision=number, failure="x" * 100))
            projects.note("p0", Activity(number, "owner", "x" * 100))
        kept, revoked = (tokens(journal).make("t", Role.OPERATOR, None, None)[0] for _ in range(2))
        snapshot(journal)
        tokens(journal).revoke(revoked)
        journal.set_stopped("p1", True)
        records = projects.records()
    whole, chance = path.read_bytes(), random.Random(0)
    for start in range(0, len(whole), 4096):
        folder = shutil.copytree(path.parent, tmp_path_factory.mktemp("spoilt") / "state")
        rubbish = chance.choice([bytes, chance.randbytes])(4096)
        (folder / path.name).write_bytes(whole[:start] + rubbish + whole[start + 4096 :])
        with closing(open_sound(folder / path.name)) as journal:
            assert ProjectStore(journal).records() == records
            assert len(ProjectStore(journal).activity("p0")) == 100
            assert tokens(journal).all() == [kept] and journal.is_stopped("p1")
            assert len(reports(journal.files)) == 1 and damage_to(journal.files) is None
        shutil.rmtree(folder)


def test_one_bad_record_brings_no_deleted_one_back(path):
    with closing(open_sound(path)) as journal:
        projects = ProjectStore(journal)
        for name in ("spoilt", "retired", "changed"):
            projects.save(name, Record(revision=1))
        snapshot(journal)
        projects.remove("retired")
        projects.save("changed", Record(revision=2))
        journal.run("UPDATE projects SET record = '[]' WHERE name = 'spoilt'")
    with closing(open_sound(path)) as journal:
        assert ProjectStore(journal).records() == {"spoilt": Record(1), "changed": Record(2)}
        assert "may be lost: projects and previews." in reports(journal.files)[0]


def test_whichever_descriptor_a_repair_lacks_nothing_is_lost(path):
    with closing(open_sound(path)) as journal:
        ProjectStore(journal).save("sound", Record(revision=1))
        journal.run("INSERT INTO projects VALUES ('spoilt', '[]')")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        for limit in range(soft):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            with suppress(StoreError):
                open_sound(path).close()
                break
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    with closing(open_sound(path)) as journal:
        assert ProjectStore(journal).records() == {"sound": Record(1)}
        assert len(reports(journal.files)) == 1


def test_an_earlier_versions_journal_that_is_put_back_is_kept_and_then_guarded(path):
    with closing(open_sound(path)) as journal:
        journal.set_stopped("newer", True)
        snapshot(journal)
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        rest = "INSERT INTO stopped VALUES ('older'); PRAGMA user_version = 1"
        database.executescript(MIGRATIONS[0] + rest)
    with closing(open_sound(path)) as journal:
        assert not reports(journal.files)
        journal.set_stopped("since", True)
        without_its_log = path.read_bytes()
    path.write_bytes(without_its_log)
    with closing(open_sound(path)) as journal:
        assert sorted(journal.run("SELECT * FROM stopped")) == [("older",), ("since",)]


def test_a_journal_that_was_emptied_and_then_opened_is_still_rebuilt(path):
    with closing(open_sound(path)) as journal:
        journal.set_stopped("app", True)
    path.write_bytes(b"")
    journal.open()  # As `wakegate run` does at its end.
    journal.close()
    with closing(open_sound(path)) as journal:
        assert journal.is_stopped("app")


def test_a_bad_record_of_a_copy_does_not_get_into_the_journal(path):
    with closing(open_sound(path)) as journal:
        journal.save_copy_apart(CopyEntry("c1", "app", 0, "r1", "command", 30, "starting", {}))
    with closing(open_sound(path)) as journal:
        assert journal.copies() == [] and damage_to(journal.files) is None


def test_a_record_of_a_copy_that_was_cut_short_is_dropped(path):
    with closing(open_sound(path)) as journal:
        (journal.files.copies / "c1").write_text('{"id":"c1","serv')
    with closing(open_sound(path)) as journal:
        assert journal.copies() == [] and not any(journal.files.copies.iterdir())


def test_with_no_witness_every_token_is_revoked_and_the_report_says_so(path):
    with closing(open_sound(path)) as journal:
        tokens(journal).make("t", Role.OPERATOR, None, None)
        snapshot(journal)
    path.write_bytes(b"")
    journal.files.witness.unlink()
    with closing(open_sound(path)) as journal:
        (report,) = reports(journal.files)
        assert tokens(journal).all() == []
        assert "may be lost: stops, " in report and "every token has been revoked" in report


def test_an_hour_that_the_ledger_has_shown_is_not_billed_again(path):
    def go_on(journal, book, until):
        list(book.reach(Moment(until, until)))
        clock, pages = book.some_unwritten(100)
        UsageStore(journal).save(clock, pages)
        book.written(clock, pages)
        journal.sync(journal.acknowledge())
        lines = [each for some in UsageStore(journal).lines(Selection()) for each in some]
        return [(n, line.name, line.hour) for n, line in lines if line.kind is Kind.SETTLEMENT]

    with closing(open_sound(path)) as journal:
        book = Book(Clock("boot", 0, 0, 0), [])
        book.note("app", Level(running=(("copy", 1),), rate=1))
        go_on(journal, book, HOUR // 2)
        snapshot(journal)
        assert go_on(journal, book, 2 * HOUR + 1) == [(1, "app", 0), (2, "app", 1)]
    path.write_bytes(b"")
    with closing(open_sound(path)) as journal:
        book = Book(UsageStore(journal).clock(), UsageStore(journal).accounts())
        book.resume("boot", 2 * HOUR + 2, {"copy"})
        assert go_on(journal, book, 3 * HOUR + 1) == [(2, LOST, 2), (3, "app", 2)]
