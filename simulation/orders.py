"""What the operator asks for, through the same calls as the API makes."""

from collections import Counter
from collections.abc import Awaitable, Callable

import trio

from policyd.lifecycle import verbs
from policyd.lifecycle.service import Service
from policyd.projects.requests import ReleaseRequest
from simulation.daemon import reload
from simulation.oracle import Dismissal
from simulation.scenario import MAX_COPIES, App
from simulation.site import Site
from simulation.stage import Check

Order = Callable[[App], Awaitable[None]]


class Operator:
    def __init__(self, site: Site) -> None:
        self.waiting = 0
        """For so many orders to return."""
        self.ever_stopped: set[str] = set()
        self._site, self._stage, self._oracle = site, site.stage, site.oracle
        self._starts = Counter[str]()
        self.orders: dict[str, Order] = {
            "wake": lambda app: verbs.wake(self._service(app)),
            "sleep": lambda app: verbs.sleep(self._service(app)),
            "hold": self._hold,
            "stop": self._stop,
            "start": self._start,
            "restart": self._restart,
            "deploy": self._deploy,
            "release": self._release,
            "scale": self._scale,
            "remove": self._remove,
            "reload": self._reload,
        }

    def give(self, name: str, app: App) -> None:
        if (policyd := self._site.policyd).listening:
            self.waiting += 1
            policyd.nursery.start_soon(self._follow, name, app)

    async def _follow(self, name: str, app: App) -> None:
        stage, policyd = self._stage, self._site.policyd
        try:
            if policyd.listening and (app.declared or name in ("remove", "reload")):
                stage.tell("operator", name, app.name)
                stage.count(f"orders to {name}")
                await self.orders[name](app)
                stage.tell("operator", name, app.name, "is done")
        except verbs.Refused as refusal:
            stage.tell("operator", name, app.name, "is refused:", refusal)
        finally:
            self.waiting -= 1

    async def _reload(self, app: App) -> None:
        # Any reload tries again the releases of the file that are not yet in force.
        apps = self._site.scenario.apps
        dismissals = [self._dismiss(each) for each in apps if each is app or self._lags(each)]
        self._site.save_file()
        failures = await reload(self._site.policyd.projects, self._site.settings)
        for dismissal in dismissals:
            self._done(dismissal)
        if failures:
            raise verbs.Refused("; ".join(failures))

    def _lags(self, app: App) -> bool:
        running = self._site.machine.running.values()
        return any(process.app is app and process.label != app.label for process in running)

    def _service(self, app: App) -> Service:
        return self._site.policyd.projects.services.by_name[app.name]

    def _dismiss(self, app: App) -> Dismissal:
        self._oracle.dismissals.append(Dismissal(app, trio.current_time()))
        return self._oracle.dismissals[-1]

    def _done(self, dismissal: Dismissal) -> None:
        dismissal.done_at = trio.current_time()

    async def _hold(self, app: App) -> None:
        with verbs.holding(self._service(app)):
            await verbs.wake(self._service(app))
            await trio.sleep(self._stage.seconds(0.1, 2))

    async def _stop(self, app: App) -> None:
        policyd, starts = self._site.policyd, self._starts[app.name]
        self.ever_stopped.add(app.name)
        dismissal, refusal = self._dismiss(app), None
        try:
            await verbs.stop(self._service(app))
        except verbs.Refused as error:  # It holds, though a gateway has not confirmed it.
            refusal = error
        if policyd.alive and self._starts[app.name] == starts:
            self._oracle.stopped.add(app.name)
            if not refusal and any(p.app is app for p in self._site.machine.running.values()):
                self._stage.fail(Check.STOPPED, f"`stop` has returned, and {app.name} runs")
        if refusal:
            raise refusal
        self._done(dismissal)

    async def _start(self, app: App) -> None:
        self._starts[app.name] += 1
        self._oracle.stopped.discard(app.name)
        await verbs.start(self._service(app))

    async def _restart(self, app: App) -> None:
        dismissal = self._dismiss(app)
        await verbs.restart(self._service(app))
        self._done(dismissal)

    async def _deploy(self, app: App) -> None:
        dismissal, projects = self._dismiss(app), self._site.policyd.projects
        request = ReleaseRequest(idempotency_key=str(len(self._oracle.dismissals)), env={})
        operation = await projects.ask(app.name, request, "operator")
        if app.name in projects.by_name:
            await projects.finished(app.name, operation.id)
        self._done(dismissal)

    async def _release(self, app: App) -> None:
        app.version, app.broken = app.version + 1, self._stage.chance(0.25)
        await self._reload(app)

    async def _scale(self, app: App) -> None:
        if app.scales:
            app.copies = self._stage.dice.choice(
                [copies for copies in range(1, MAX_COPIES + 1) if copies != app.copies]
            )
            await self._reload(app)

    async def _remove(self, app: App) -> None:
        """Or puts it back."""
        if not any(app in other.depends_on for other in self._site.scenario.apps):
            app.declared = not app.declared
            await self._reload(app)
