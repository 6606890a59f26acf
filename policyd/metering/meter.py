"""Watches the services, keeps the book in step with them, and stores it."""

import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress

import trio
from msgspec.structs import replace

from policyd.lifecycle.facts import Facts
from policyd.metering.accounts import Level, Life, Tally
from policyd.metering.book import Book
from policyd.metering.hours import HOUR, Clock, Moment
from policyd.metering.levels import level_of
from policyd.metering.prices import Prices
from policyd.projects.projects import Projects
from policyd.runtimes.interface import NotReady
from policyd.runtimes.process import boot_id
from policyd.store import StoreError
from policyd.store.usage import UsageStore

HEARTBEAT_SECONDS = 10
WRITE_SECONDS = 0.25
"""From a change to its writing."""
WAKE_PATIENCE_SECONDS = 2
"""How much longer a write waits for the wakes that are under way."""
WEIGH_SECONDS = 0.5
AT_ONCE = 50
"""Accounts that are dealt with before everything else gets a turn."""

log = logging.getLogger(__name__)
_UNSEEN = Level(retired=True)


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 10**6


async def pace(count: int) -> None:
    """For each round of a loop over accounts. It is never cancelled."""
    if count % AT_ONCE == AT_ONCE - 1:
        await trio.lowlevel.cancel_shielded_checkpoint()


class Meter:
    def __init__(
        self, projects: Projects, monotonic: Callable[[], int] = _monotonic_ms, boot: str = ""
    ) -> None:
        """`monotonic` gives milliseconds, and holds for that `boot`."""
        self.store = UsageStore(projects.store.journal)
        self.sync = projects.store.flush
        self._services, self._world = projects.services, projects.world
        self._monotonic, self._boot = monotonic, boot or boot_id()
        wall = self._wall()
        clock = self.store.clock() or Clock(self._boot, -monotonic(), wall, wall // HOUR)
        self._book = Book(clock, self.store.accounts())
        self._prices = Prices(self._services.settings.metering)
        self._levels: dict[str, Level] = {}
        """With the notes that the book has yet to get."""
        self._notes: list[tuple[Moment, str, Level]] = []
        self._waking: set[str] = set()
        self._rest = trio.CancelScope()
        """Until the next write. A note moves its deadline, and so costs a wake no turn."""
        self._urgent = self._failing = False
        self._lock = trio.Lock()

    async def run(self) -> None:
        """To be started as soon as the services have been recovered."""
        services = self._services.by_name
        adopted = {copy for service in services.values() for copy in service.copies}
        self._book.resume(self._boot, self._monotonic(), adopted)
        self._levels = {name: account.level for name, account in self._book.accounts.items()}
        for name in self._levels.keys() - services.keys():
            self._look(Facts(name))
        self._look_at(services)
        self._world.onlookers.append(self._look)
        self._world.nursery.start_soon(self._follow_rates)
        try:
            while True:
                await self._until_due()
                async with self._lock:
                    await self._catch_up()
        finally:
            with trio.CancelScope(shield=True):
                async with self._lock:
                    await self._catch_up()

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Book]:
        """The book as of now. Neither it nor the store changes meanwhile."""
        async with self._lock:
            self._look_at(self._waking)  # They tell of being ready a moment late.
            await self._catch_up()
            yield self._book

    def so_far(self, name: str) -> Life | None:
        """Unlike `reading`, it neither waits nor writes, and may miss the last moment's change."""
        if name not in self._book.accounts:
            return None
        account, now = replace(self._book.accounts[name]), self._moment()
        account.accrue(now.at)
        used = account.settled + account.used + Tally(saved=account.rested)
        return Life(now.wall - account.opened_at, used, self._levels.get(name, _UNSEEN).spared_mb)

    def _look(self, facts: Facts, weight_mb: int = 0) -> None:
        """A wake waits for this."""
        name, before = facts.name, self._levels.get(facts.name, _UNSEEN)
        if facts.settings is None and before is _UNSEEN:
            return
        known = replace(before, weight_mb=weight_mb) if weight_mb else before
        level = level_of(facts, known, self._prices)
        if level == before and not level.over:
            return
        self._levels[name] = level
        if level.over:
            del self._levels[name]
        self._notes.append((self._moment(), name, level))
        if level.running and not level.ready and (name in self._waking or not before.running):
            self._waking.add(name)
        else:
            self._waking.discard(name)
        if level.ready and not before.ready and facts.settings and not facts.settings.memory_mb:
            self._world.nursery.start_soon(self._weigh, facts)
        # After a crash a frozen copy would pass for running, and a forerunner for its successor.
        self._urgent |= level.retired or len(level.frozen) > len(before.frozen)
        self._shorten_rest()

    def _look_at(self, names: Iterable[str]) -> None:
        for name in list(names):
            if service := self._services.by_name.get(name):
                self._look(service.facts)

    async def _follow_rates(self) -> None:
        services = self._services
        while True:
            await services.changed.until(lambda: services.settings.metering != self._prices.rates)
            self._prices = Prices(services.settings.metering)
            for count, name in enumerate(list(self._levels)):
                self._look_at([name])
                await pace(count)

    async def _weigh(self, facts: Facts) -> None:
        """With no memory_mb, its sleep saves what a copy uses when it has just woken."""
        await trio.sleep(WEIGH_SECONDS)
        service = self._services.by_name.get(facts.name)
        copy = service.primary if service else None
        if not copy or not copy.instance.gauge:
            return
        if trio.current_time() < (copy.facts.ready_at or 0) + WEIGH_SECONDS:
            return  # It has woken again since, and is left to serve.
        try:
            with suppress(NotReady):
                sample = await copy.instance.gauge.sample()
                if facts.settings:  # Or its name may be another's by now.
                    self._look(facts, sample.memory_bytes >> 20)
        except Exception:  # One service's fault must harm no other.
            log.exception("%s: cannot measure its memory", facts.name)

    async def _until_due(self) -> None:
        book, pause = self._book, math.inf
        if book.unsettled:
            pause = (book.clock.next_edge(book.now) - self._moment().at + 1) / 1000
        if book.accruing or book.unwritten:
            pause = min(pause, HEARTBEAT_SECONDS)
        with trio.move_on_at(trio.current_time() + max(pause, 0) + WRITE_SECONDS) as self._rest:
            if self._notes:
                self._shorten_rest()
            await trio.sleep_forever()
        for _ in range(round(WAKE_PATIENCE_SECONDS / WRITE_SECONDS)):
            if self._waking and not self._urgent:
                await trio.sleep(WRITE_SECONDS)

    def _shorten_rest(self) -> None:
        due = trio.current_time() + (0 if self._urgent else WRITE_SECONDS)
        self._rest.deadline = min(self._rest.deadline, due)

    async def _catch_up(self) -> None:
        """It cannot be cancelled, so no hour is ever left half turned."""
        book, now = self._book, self._moment()
        notes, self._notes, self._urgent = self._notes, [], False
        for count, (moment, name, level) in enumerate(notes):
            await self._reach(moment)
            book.note(name, level)
            await pace(count)
        await self._reach(now)
        try:
            await self._write()
            self._failing = False
        except StoreError as error:
            if not self._failing:
                log.error("usage is kept in memory until it can be stored: %s", error)
            self._failing = True

    async def _reach(self, moment: Moment) -> None:
        for count, _ in enumerate(self._book.reach(moment)):
            await pace(count)

    async def _write(self) -> None:
        book = self._book
        while True:
            clock, pages = book.some_unwritten(AT_ONCE)
            self.store.save(clock, pages)
            book.written(clock, pages)
            if not book.unwritten:
                return
            await trio.lowlevel.cancel_shielded_checkpoint()

    def _moment(self) -> Moment:
        return Moment(self._book.clock.base + self._monotonic(), self._wall())

    def _wall(self) -> int:
        return round(self._world.wall_clock() * 1000)
