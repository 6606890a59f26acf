"""The real history, watching the real life cycle on a virtual clock."""

from contextlib import asynccontextmanager

import trio

from policyd.history.history import History
from tests.policyd.lifecycle.world import open_site
from tests.policyd.scene import Onlooking

EPOCH = 1_800_000_000


class Scene(Onlooking):
    def __init__(self, site, journal, settings):
        super().__init__(site, journal, settings)
        self.machine, self.told = site.machine, []
        site.epoch = EPOCH

    async def start_history(self):
        self.history = History(self.site.projects)
        self.history.listeners.append(lambda name, wake: self.told.append((name, wake)))
        self.site.projects.world.nursery.start_soon(self.history.run)
        await trio.sleep(0.001)

    def wakes(self, name="app"):
        return self.history.wakes(name, 1000)

    def spans(self, name="app"):
        return self.history.archive.track(name).spans(0, self.site.wall_clock())

    def stored(self):
        return self.journal.run("SELECT count(*) FROM wakes")[0][0]

    async def restart(self):
        await self.site.start_policyd(self.settings)
        await self.start_history()


@asynccontextmanager
async def open_scene(journal, settings, **site):
    async with open_site(journal, settings, **site) as opened:
        scene = Scene(opened, journal, settings)
        await scene.start_history()
        yield scene
