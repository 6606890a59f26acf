"""Runs each service's scheduled commands on its first copy."""

import logging
import math
import os
from contextlib import suppress
from itertools import takewhile

import trio

from policyd.bell import Bell
from policyd.lifecycle.copy import Copy
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.service import Service
from policyd.lifecycle.timetable import LOOK_SECONDS
from policyd.lifecycle.words import duration
from policyd.output import Output, printable
from policyd.projects.projects import Projects
from policyd.runtimes.interface import NotReady, StartFailed
from policyd.settings.schedules import Schedule
from policyd.store import StoreError
from policyd.store.projects import Activity
from policyd.store.schedule_runs import ScheduleRuns, forget_all_but

ACTOR = "schedule"
MISSED = "the clock was set forward, or policyd was not running"
GRACE_SECONDS = 300
ERROR_PAUSE = 1

log = logging.getLogger(__name__)


async def keep_schedules(projects: Projects, output: Output) -> None:
    services, world = projects.services, projects.world
    timers: dict[tuple[str, str], _Timer] = {}

    def declared() -> dict[tuple[str, str], Schedule]:
        return {
            (name, schedule.identity): schedule
            for name, service in services.settings.services.items()
            for schedule in service.schedules
        }

    async def keep(key: tuple[str, str]) -> None:
        await timers[key].keep()
        del timers[key]

    with suppress(StoreError):
        forget_all_but(world.journal, declared().keys())
    while True:
        schedules = declared()
        for key in schedules.keys() - timers.keys():
            timers[key] = _Timer(key[0], ScheduleRuns(world.journal, *key), projects, output)
            world.nursery.start_soon(keep, key)
        for key, timer in timers.items():
            timer.follow(schedules.get(key))
        await services.changed.wait()


class _Timer:
    """One schedule. It does one thing at a time, so no run overlaps the last."""

    def __init__(self, name: str, runs: ScheduleRuns, projects: Projects, output: Output) -> None:
        self._name, self._runs, self._projects, self._output = name, runs, projects, output
        self._clock = projects.world.wall_clock
        self._schedule: Schedule | None = None
        self._changed = Bell()
        self._done_until: float | None = None

    def follow(self, schedule: Schedule | None) -> None:
        if schedule != self._schedule:
            self._schedule = schedule
            self._changed.ring()

    async def keep(self) -> None:
        """Returns when the schedule is gone, and its last run has ended."""
        while schedule := self._schedule:
            try:
                await self._step(schedule)
            except Exception as error:  # One service's fault must harm no other.
                unforeseen = not isinstance(error, StoreError)
                text = f"{_title(schedule)} was not run: {error}"
                log.error("%s: %s", self._name, text, exc_info=unforeseen)
                self._tell_owner(text)
                self._done_until = self._clock()
                await trio.sleep(ERROR_PAUSE)
        with suppress(StoreError):
            self._runs.forget()

    async def _step(self, schedule: Schedule) -> None:
        now = self._clock()
        if self._done_until is None:
            self._done_until = self._runs.latest(now) or now
            self._runs.claim(self._done_until)
        since = self._done_until = min(self._done_until, now)  # The clock may have been set back.
        first = next(schedule.times_after(since), math.inf)
        if first > now:
            with trio.move_on_after(min(first - now, LOOK_SECONDS)):
                await self._changed.wait()
            return
        service = self._projects.services.by_name.get(self._name)
        if service is None or service.facts.stopped:
            self._pass(now)
            return
        fresh = schedule.times_after(max(since, now - GRACE_SECONDS))
        due = max(takewhile(lambda time: time <= now, fresh), default=None)
        if due is None:
            unready = f"no copy was ready within {duration(GRACE_SECONDS)}"
            self._skipped(schedule, first, MISSED if service.primary else unready)
            self._pass(now)
        elif copy := service.primary:
            if due != first:
                self._skipped(schedule, first, "its next time came before a copy was ready")
            self._done_until = due
            if self._runs.claim(due):
                await self._run_on(copy, service, schedule, due)
        else:
            with trio.move_on_after(min(due + GRACE_SECONDS - now, LOOK_SECONDS)):
                await service.rested.until(lambda: service.primary or service.facts.stopped)

    async def _run_on(self, copy: Copy, service: Service, schedule: Schedule, due: float) -> None:
        copy.facts.jobs += 1
        try:
            await self._runs.flush()
            await self._note(schedule, copy, *await _run(schedule, service, copy))
        finally:
            copy.facts.jobs -= 1
            service.poke()
        if (missed := next(schedule.times_after(due), math.inf)) < (now := self._clock()):
            self._skipped(schedule, missed, "its last run had not ended")
            self._pass(now)

    def _pass(self, moment: float) -> None:
        """No time up to then is to be made up for, by this policyd or the next."""
        self._done_until = moment
        self._runs.claim(moment)

    def _skipped(self, schedule: Schedule, first: float, why: str) -> None:
        """It names the first of them, so that a long gap is one line."""
        text = f"{_title(schedule)} skipped {schedule.spell(first)}: {why}"
        log.warning("%s: %s", self._name, text)
        self._tell_owner(text)

    def _tell_owner(self, text: str) -> None:
        """Who cannot read policyd's log."""
        if self._name in self._projects.by_name:
            with suppress(StoreError):
                self._projects.store.note(self._name, Activity(self._clock(), ACTOR, text, None))

    async def _note(self, schedule: Schedule, copy: Copy, well: bool, outcome: str) -> None:
        text = f"{_title(schedule)} {outcome}"
        log.log(logging.INFO if well else logging.WARNING, "%s: %s", self._name, text)
        if not well:
            self._tell_owner(text)
        if copy.entry.runtime == "command":  # The others' output is kept by systemd or the engine.
            with suppress(OSError):
                writer = self._output.open(self._name)
                os.write(writer.fd, f"wakegate: {text}\n".encode())
                await writer.close()


async def _run(schedule: Schedule, service: Service, copy: Copy) -> tuple[bool, str]:
    """Whether it went well, and how, as a clause."""
    assert schedule.command
    began, outcome = trio.current_time(), (False, "was ended, since its copy went")

    async def end_with_copy() -> None:
        await service.rested.until(lambda: copy.facts.phase in (Phase.STOPPING, Phase.GONE))
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(end_with_copy)
        try:
            with trio.fail_after(schedule.timeout):
                code, line = await copy.instance.run(schedule.command)
            ending = f"exited with code {code} after {duration(trio.current_time() - began)}"
            outcome = code == 0, f"{ending}: {line}" if line else ending
        except trio.TooSlowError:
            outcome = False, f"was killed after {duration(schedule.timeout)}"
        except (StartFailed, NotReady) as error:
            outcome = False, f"failed: {error}"
        nursery.cancel_scope.cancel()
    return outcome


def _title(schedule: Schedule) -> str:
    """With no arguments of the command, which may hold a secret."""
    assert schedule.command
    return f'schedule "{schedule.cron}" ({printable(schedule.command[0].encode())})'
