"""The real meter, watching the real life cycle on a virtual clock."""

from contextlib import asynccontextmanager
from fractions import Fraction

import trio

from policyd.metering import reports
from policyd.metering.meter import Meter
from policyd.metering.prices import CENT
from policyd.settings.metering import MeteringSettings
from policyd.store.usage import Selection
from tests.policyd.lifecycle.world import open_site, several
from tests.policyd.scene import Onlooking

HOUR = 3600
FIRST = 500_000
"""The hour at whose start each scene begins."""
PREVIEW = {"tier": "preview", "plan": "pro", "memory_mb": 512}
PRODUCTION = {"plan": "pro", "memory_mb": 512}


def priced(rates=None, **services):
    """Unless said otherwise, a copy costs a cent a second."""
    rates = MeteringSettings.model_validate(rates or {"copy_hour_cents": HOUR})
    return several(**services).model_copy(update={"metering": rates})


def cents(usage):
    return Fraction(usage.used.cost, CENT)


class Scene(Onlooking):
    def __init__(self, site, journal, settings):
        super().__init__(site, journal, settings)
        self.boot, self._booted_at = "first", 0
        site.epoch = FIRST * HOUR - trio.current_time()

    async def start_meter(self):
        def monotonic():
            return round((trio.current_time() - self._booted_at) * 1000)

        self.meter = Meter(self.site.projects, monotonic, self.boot)
        self.site.projects.world.nursery.start_soon(self.meter.run)
        await trio.sleep(0.001)

    async def restart(self):
        await self.site.start_policyd(self.settings)
        await self.start_meter()

    async def cut_power(self, seconds):
        await self.crash()
        for process in self.site.machine.running:
            process.die()
        await trio.sleep(seconds)
        self.boot, self._booted_at = self.boot + "+", trio.current_time() - 5
        await self.restart()

    async def declare(self, settings):
        self.settings = settings
        assert await self.site.declare(settings) == []
        await trio.sleep(0.001)

    async def sleep_until(self, hours):
        await trio.sleep((FIRST + hours) * HOUR - self.site.wall_clock())

    async def every(self, **wanted):
        report = reports.in_period if wanted.keys() & {"since", "until"} else reports.totals
        async with self.meter.reading() as book:
            return await report(book, self.meter.store, Selection(**wanted))

    async def usage(self, name="app", **wanted):
        (usage,) = await self.every(name=name, **wanted)
        return usage

    def lines(self):
        """As they are stored, without prompting the meter."""
        return [line for some in self.meter.store.lines(Selection()) for _, line in some]

    def ran(self, name="app"):
        """By the machine's own record."""
        own = (process for process in self.site.machine.started if process.name == name)
        return sum((p.ended_at or trio.current_time()) - p.started_at for p in own)


@asynccontextmanager
async def open_scene(journal, rates=None, **services):
    settings = priced(rates, **services)
    async with open_site(journal, settings) as site:
        scene = Scene(site, journal, settings)
        await scene.start_meter()
        yield scene
