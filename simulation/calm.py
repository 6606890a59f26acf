"""Once the faults have ceased: every service serves, then sleeps, and nothing is left over."""

from collections.abc import Callable

import trio

from policyd.store.projects import ProjectStore
from simulation.network import SLOWEST_SECONDS
from simulation.orders import Operator
from simulation.scenario import App
from simulation.site import Site
from simulation.stage import Check

LOOK_SECONDS = 0.5
PATIENCE_SECONDS = 120
SLEEP_SECONDS = 10
"""For a chain of three to sleep, each after its idle time."""
BACK_OFFS = 3


class Calm:
    def __init__(self, site: Site, operator: Operator) -> None:
        self._site, self._operator, self._stage = site, operator, site.stage
        self._apps, self._running = site.scenario.apps, site.machine.running
        self._store = ProjectStore(site.journal)

    async def check(self) -> None:
        self._stage.calm = True
        self._stage.tell("calm", "no more faults begin")
        await trio.sleep(SLOWEST_SECONDS)
        await self._mend()
        for app in self._apps:
            await self._visit(app)
        await self._until(self._is_at_rest, Check.LEAK, "the copies do not settle", SLEEP_SECONDS)
        await self._take_all_room()

    async def _mend(self) -> None:
        await self._until(self._is_whole, Check.UNSERVED, "the daemons do not come together")
        if changed := [app for app in self._apps if app.broken or not app.declared]:
            for app in changed:
                app.broken, app.declared = False, True
            await self._order("reload", changed[0])
        for app in self._apps:
            if app.name in self._operator.ever_stopped:
                await self._order("start", app)
        # A release that a fault or a stopped dependency made fail waits for a reload, and says so.
        projects = self._site.policyd.projects.by_name
        if behind := [app for app in self._apps if projects[app.name].warning]:
            await self._order("reload", behind[0])

    async def _visit(self, app: App) -> None:
        """Only a back-off, which says when it ends, is reason to ask again."""
        for _ in range(BACK_OFFS):
            await self._until(lambda: self._site.entrances(app), Check.UNSERVED, "no port is open")
            request = self._site.request(app, self._stage.dice.choice(self._site.entrances(app)))
            await self._until(lambda: not self._site.oracle.open, Check.LATE, "a request hangs")
            if not request or request.ending != "refused: start_failed":
                break
            await trio.sleep(request.retry_after + LOOK_SECONDS)
        if not request or request.ending != "served":
            ending = request.ending if request else "not routed"
        elif request.process and request.process.label != app.label:
            ending = f"served by {request.process.label}, and the file has {app.label}"
        else:
            return
        self._stage.fail(Check.UNSERVED, f"in the calm, a request for {app.name} is {ending}")

    async def _take_all_room(self) -> None:
        """A newcomer that needs all there is gets it only if every reservation was given back."""
        site = self._site
        if not any(app.gpus for app in self._apps) or self._stage.chance(0.6):
            return
        whole = site.oracle.apps["whole"] = App("whole", gpus=site.scenario.gpus)
        self._apps[:] = [whole]
        await self._order("reload", whole)
        await self._order("wake", whole)
        if (names := [process.app.name for process in self._running.values()]) != ["whole"]:
            self._stage.fail(Check.LEAK, f"one that needs all the room is alone, and {names} run")

    def _is_whole(self) -> bool:
        site, now = self._site, self._stage.clock.now
        linked = all(w.accepts and w.has_heard_all and not w.is_cut_off for w in site.workers)
        staffed = all(gateway.workers for gateway in site.gateways)
        well = all(now >= max(p.listens_at, p.ready_at) for p in self._running.values())
        idle = not (site.oracle.open or self._operator.waiting or self._store.unfinished())
        leases_over = now >= site.leases_end_at
        return site.policyd.listening and linked and staffed and well and idle and leases_over

    def _is_at_rest(self) -> bool:
        awake = [each for app in self._apps if not app.sleeps for each in app.with_dependencies()]
        for app in self._apps:
            own = [process for process in self._running.values() if process.app is app]
            if app in awake:
                if sorted(p.index for p in own if not p.frozen) != list(range(app.copies)):
                    return False
            elif any(not process.frozen for process in own):
                return False
        return {entry.id for entry in self._site.journal.copies()} == self._running.keys()

    async def _order(self, name: str, app: App) -> None:
        self._operator.give(name, app)
        await self._until(lambda: not self._operator.waiting, Check.LATE, f"`{name}` hangs")

    async def _until(
        self, done: Callable[[], object], check: Check, reason: str, seconds: float = 0
    ) -> None:
        deadline = trio.current_time() + (seconds or PATIENCE_SECONDS)
        while not done():
            if trio.current_time() > deadline:
                self._stage.fail(check, f"in the calm, {reason}")
            await trio.sleep(LOOK_SECONDS)
