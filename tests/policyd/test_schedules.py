"""Schedules on the virtual clock, which begins at midnight."""

import logging
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trio

from policyd.lifecycle import verbs
from policyd.output import Output
from policyd.runtimes.interface import StartFailed
from policyd.schedules import keep_schedules
from policyd.store import Journal, schedule_runs
from tests.policyd.lifecycle.world import Process, open_site, settings

MIDNIGHT = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400


def scheduled(cron="0 * * * *", seconds=1, code=0, timeout=HOUR * 5, **keys):
    schedule = {"cron": cron, "command": ["job", str(seconds), str(code)], "timeout": timeout}
    return settings(idle={}, schedules=[schedule], **keys)


class Run:
    def __init__(self, process, at):
        self.process, self.at, self.ended_at, self.whole = process, at, None, False


class Scheduler:
    def __init__(self, journal, output):
        self.journal, self.output, self.runs = journal, output, []

    @property
    def now(self):
        return self.site.wall_clock() - MIDNIGHT

    @property
    def minutes(self):
        return [int(run.at + 0.001) // MINUTE for run in self.runs]

    @property
    def rows(self):
        return len(self.journal.run("SELECT * FROM schedule_runs"))

    @property
    def activity(self):
        entries = self.site.projects.store.activity("app")
        return [each.text for each in entries if each.actor == "schedule"]

    async def run(self, process, command):
        self.runs.append(run := Run(process, self.now))
        try:
            if command[2] == "missing":
                raise StartFailed("could not run job: no such program")
            await trio.sleep(float(command[1]))
            run.whole = process.signalled_at is None
            return int(command[2]), "last words"
        finally:
            run.ended_at = self.now

    @asynccontextmanager
    async def __call__(self, file):
        async with open_site(self.journal, file) as self.site:
            self.set_clock(1)
            await self._keep()
            yield self.site

    def set_clock(self, seconds):
        self.site.epoch += seconds - self.now

    async def until(self, seconds):
        await trio.sleep(seconds - self.now)

    async def start_policyd(self, file):
        await self.site.start_policyd(file)
        await self._keep()

    async def _keep(self):
        world = self.site.app.world
        world.nursery.start_soon(keep_schedules, self.site.projects, self.output)
        await trio.sleep(0.001)


@pytest.fixture
def scheduler(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "policyd.schedules")
    with closing(Journal(Path(":memory:"))) as journal:
        scheduler = Scheduler(journal, Output(tmp_path))
        monkeypatch.setattr(Process, "run", lambda process, words: scheduler.run(process, words))
        yield scheduler


async def test_each_time_runs_once_and_on_the_first_of_three_copies(autojump_clock, scheduler):
    async with scheduler(scheduled("*/20 * * * *", copies=3)) as site:
        await scheduler.until(HOUR + 5)
        assert len(site.machine.running) == 3
    assert [run.at for run in scheduler.runs] == pytest.approx([1200, 2400, 3600], abs=0.01)
    assert {run.process.index for run in scheduler.runs} == {0}


@pytest.mark.parametrize(
    ("keys", "outcome", "level"),
    [
        ({}, "exited with code 0 after 1 s: last words", "INFO"),
        ({"code": 3}, "exited with code 3 after 1 s: last words", "WARNING"),
        ({"seconds": 50, "timeout": 20}, "was killed after 20 s", "WARNING"),
        ({"code": "missing"}, "failed: could not run job: no such program", "WARNING"),
    ],
)
async def test_an_outcome_is_in_the_log_and_the_output_and_a_bad_one_in_the_activity(
    autojump_clock, scheduler, caplog, keys, outcome, level
):
    async with scheduler(scheduled(**keys)) as site:
        await scheduler.until(HOUR + 21)
        assert scheduler.runs[0].ended_at and site.app.primary.facts.jobs == 0
    line = f'schedule "0 * * * *" (job) {outcome}'
    assert (level, f"app: {line}") in [(r.levelname, r.getMessage()) for r in caplog.records]
    assert scheduler.output.tail("app", 5).decode() == f"wakegate: {line}\n"
    assert scheduler.activity == ([line] if level == "WARNING" else [])


async def test_a_time_that_comes_during_the_last_run_is_skipped(autojump_clock, scheduler, caplog):
    async with scheduler(scheduled("* * * * *", seconds=150)):
        await scheduler.until(7.5 * MINUTE)
    assert scheduler.minutes == [1, 4, 7]
    assert "skipped 2026-06-01 00:02:00 UTC: its last run had not ended" in caplog.text
    assert scheduler.activity[-1].endswith("00:02:00 UTC: its last run had not ended")


@pytest.mark.parametrize(
    ("killed", "back", "minutes"),
    [
        (HOUR + 0.5, HOUR + 2, [60, 120]),
        (HOUR + 5, HOUR + 6, [60, 120]),
        (HOUR - 5, HOUR + 4 * MINUTE, [64, 120]),
        (HOUR - 5, HOUR + 6 * MINUTE, [120]),
    ],
    ids=["during a run", "after it", "briefly across its time", "beyond the grace"],
)
async def test_a_restart_of_policyd_repeats_nothing(
    autojump_clock, scheduler, caplog, killed, back, minutes
):
    async with scheduler(scheduled()) as site:
        await scheduler.until(killed)
        await site.kill_policyd()
        await scheduler.until(back)
        await scheduler.start_policyd(scheduled())
        await scheduler.until(2 * HOUR + 5)
    assert scheduler.minutes == minutes
    assert ("or policyd was not running" in caplog.text) == (len(minutes) == 1)


@pytest.mark.parametrize(
    ("cron", "start_seconds", "minutes", "skipped"),
    [
        ("0 * * * *", 130, [62], False),
        ("0 * * * *", 320, [], True),
        ("0-2 1 * * *", 160, [62], True),
    ],
    ids=["within the grace", "beyond it", "only the latest of several"],
)
async def test_a_time_waits_for_the_primary(
    autojump_clock, scheduler, caplog, cron, start_seconds, minutes, skipped
):
    async with scheduler(scheduled(cron, copies=2)) as site:
        await scheduler.until(HOUR - 1)
        site.machine.start_seconds = start_seconds
        site.app.primary.instance.die()
        await scheduler.until(HOUR + 20 * MINUTE)
    assert scheduler.minutes == minutes
    assert all(run.process is site.machine.started[-1] for run in scheduler.runs)
    assert caplog.text.count("skipped 2026-06-01 01:00:00 UTC") == skipped


async def test_a_stopped_service_runs_none_and_makes_up_for_none(autojump_clock, scheduler):
    async with scheduler(scheduled()) as site:
        await verbs.stop(site.app)
        await scheduler.until(HOUR + 5)
        await site.kill_policyd()
        await scheduler.start_policyd(scheduled())
        await verbs.start(site.app)
        await scheduler.until(2 * HOUR + 5)
    assert scheduler.minutes == [120]


@pytest.mark.parametrize(("seconds", "whole"), [(20, True), (500, False)])
async def test_a_release_waits_for_a_run_until_the_drain_ends(
    autojump_clock, scheduler, caplog, seconds, whole
):
    async with scheduler(scheduled(seconds=seconds)) as site:
        await scheduler.until(HOUR + 1)
        assert await site.declare(scheduled(seconds=seconds, env={"V": "2"})) == []
        await scheduler.until(HOUR + (22 if whole else 33))
        (run,) = scheduler.runs
        assert run.whole == whole and run.ended_at and run.process.ended_at
        await scheduler.until(2 * HOUR + 1)
    assert [run.process for run in scheduler.runs] == site.machine.started
    assert ("was ended, since its copy went" in caplog.text) != whole


async def test_a_run_ends_when_its_copy_dies(autojump_clock, scheduler):
    async with scheduler(scheduled(seconds=500)) as site:
        await scheduler.until(HOUR + 10)
        site.app.primary.instance.die()
        await scheduler.until(HOUR + 600)
    assert [run.ended_at for run in scheduler.runs] == [pytest.approx(HOUR + 10, abs=0.1)]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_clock_that_is_set_back_repeats_no_time(autojump_clock, scheduler, restart):
    async with scheduler(scheduled()) as site:
        await scheduler.until(2 * HOUR + 5)
        scheduler.set_clock(HOUR / 2)
        if restart:
            await site.kill_policyd()
            await scheduler.start_policyd(scheduled())
        await scheduler.until(3 * HOUR + 5)
    assert scheduler.minutes == [60, 120, 180]


async def test_a_clock_that_was_a_year_ahead_brings_no_burst_and_no_silence(
    autojump_clock, scheduler
):
    async with scheduler(scheduled()):
        scheduler.set_clock(365 * DAY + HOUR / 2)
        await scheduler.until(365 * DAY + HOUR + 5)
        scheduler.set_clock(HOUR / 2)
        await scheduler.until(HOUR + 5)
    assert scheduler.minutes == [365 * 24 * 60 + 60, 60]


async def test_the_record_is_bounded_and_what_it_forgot_is_not_repeated(
    autojump_clock, scheduler, monkeypatch
):
    monkeypatch.setattr(schedule_runs, "MAX_TIMES", 3)
    async with scheduler(scheduled("* * * * *")):
        await scheduler.until(6.5 * MINUTE)
        scheduler.set_clock(0)
        await scheduler.until(7.5 * MINUTE)
    assert scheduler.minutes == [1, 2, 3, 4, 5, 6, 7] and scheduler.rows == 3


async def test_a_time_that_cannot_be_written_down_is_not_run(autojump_clock, scheduler, caplog):
    async with scheduler(scheduled()):
        await scheduler.until(HOUR - 5)
        scheduler.journal.run("PRAGMA query_only = true")
        await scheduler.until(HOUR + 5)
        scheduler.journal.run("PRAGMA query_only = false")
        await scheduler.until(2 * HOUR + 5)
    assert scheduler.minutes == [120] and caplog.text.count("was not run: cannot use") == 1


async def test_a_schedule_begins_when_it_is_added_and_leaves_nothing_when_removed(
    autojump_clock, scheduler
):
    async with scheduler(settings(idle={})) as site:
        await scheduler.until(HOUR + 5)
        await site.declare(scheduled())
        await scheduler.until(2 * HOUR + 5)
        await site.declare(settings(idle={}))
        await scheduler.until(3 * HOUR + 5)
        assert scheduler.minutes == [120] and scheduler.rows == 0
        assert len(site.machine.started) == 1


async def test_one_that_went_while_policyd_was_down_is_forgotten(autojump_clock, scheduler):
    async with scheduler(scheduled()) as site:
        await site.kill_policyd()
        assert scheduler.rows
        await scheduler.start_policyd(settings(idle={}))
        assert not scheduler.rows


async def test_one_that_is_removed_and_put_back_does_not_overlap_its_run(autojump_clock, scheduler):
    file = scheduled("* * * * *", seconds=150)
    async with scheduler(file) as site:
        await scheduler.until(MINUTE + 5)
        await site.declare(settings(idle={}))
        await trio.sleep(5)
        await site.declare(file)
        await scheduler.until(4.5 * MINUTE)
    assert scheduler.minutes == [1, 4] and scheduler.runs[0].whole
