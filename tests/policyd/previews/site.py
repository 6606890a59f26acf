"""The life cycle's rig, with the real definitions and previews, and make-believe images."""

import tomli_w
import trio

from policyd.definitions import Definitions
from policyd.gateways.roster import Roster
from policyd.lifecycle.world import World
from policyd.output import Output
from policyd.previews.previews import Previews
from policyd.settings import load
from simulation.runtime import Runtimes
from tests.policyd.lifecycle.world import Gateway, Machine, Site


def blog(previews=(), name="blog", **keys):
    own = {"host": f"{{name}}.{name}.test", "ttl": "1d"} | dict(previews)
    return {"hosts": f"{name}.test", "port": 80, "image": "live", "previews": own} | keys


class Engine(Machine):
    def __init__(self):
        super().__init__()
        self.tags, self._pins = {}, {}
        """What each tag means now. An image named "broken" crashes."""

    async def prepare(self, name, service):
        await super().prepare(name, service)
        self._pins.setdefault((name, service.deploy), self.tags.get(service.image, service.image))

    def image_id(self, name, service):
        return self._pins.get((name, service.deploy))

    def plan(self, name, service, index, copy):
        process = super().plan(name, service, index, copy)
        process.image = self.image_id(name, service)
        self.crashes = process.image == "broken" and name
        return process


class _NoCertificates:
    async def follow(self, settings):
        return {}


class PreviewSite(Site):
    def __init__(self, journal, nursery, folder, tables):
        super().__init__(journal, nursery, gateways=1)
        self.machine = Engine()
        self.gateways = [self.gateway] = [Gateway("g", self.machine, nursery)]
        self.folder, self.tables = folder, tables

    async def start_policyd(self):
        file = self.folder / "wakegate.toml"
        file.write_text(tomli_w.dumps({"services": {}} | self.tables))

        async def live(task_status):
            async with trio.open_nursery() as nursery:
                self._policyd, self.roster, machine = nursery.cancel_scope, Roster(), self.machine
                world = World(
                    *(self.roster, self._journal, Runtimes(command=machine, image=machine)),
                    *(machine.probe, machine.glance, machine.ask_if_busy, machine.connections),
                    *(self.kernel, self.wall_clock, nursery),
                )
                self.definitions = Definitions(load(file), None, world, _NoCertificates(), False)
                self.services, self.projects = self.definitions.services, self.definitions.projects
                self.previews = Previews(self.definitions, Output(self.folder))
                await self.definitions.recover()
                self.at_first = set(self.services.settings.services)
                task_status.started()
                await self.previews.run()

        await self._nursery.start(live)
        self.gateway.connect(self.roster)
        await self.services.routes_settled()
        await trio.sleep(0.01)

    async def restart(self, after=0):
        await self.kill_policyd()
        await trio.sleep(after)
        await self.start_policyd()

    async def ask(self, name="one", image="branch", project="blog"):
        return await self.previews.up(project, name, image, "a test", lambda: None)

    async def outcome(self, operation):
        await self.projects.finished(operation.project, operation.id)
        return self.projects.store.operation(operation.project, operation.id)

    async def up(self, *arguments, **more):
        return await self.outcome((await self.ask(*arguments, **more))[0])

    async def visit(self, name="one"):
        return (await self.request(to=f"blog.{name}")).served_by

    @property
    def names(self):
        return sorted(self.previews.of("blog"))

    @property
    def starts(self):
        return [process.image for process in self.machine.started if "." in process.name]
