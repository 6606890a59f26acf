"""Traffic, orders and faults: at random moments, and just as policyd takes a step."""

from collections.abc import Callable
from functools import partial

from simulation.machine import Process
from simulation.network import Direction
from simulation.orders import Operator
from simulation.scenario import App
from simulation.site import Site
from simulation.worker import Worker

MAX_CRASHES = 3
_DIRECTIONS: list[list[Direction]] = [["up"], ["down"], ["up", "down"]]
_ROUTINE = ("send welcome", "send keys", "send routes", "send lease", "write gateways")


class Storm:
    """A seed has only some kinds of trouble, so that each kind also comes thick and fast."""

    def __init__(self, site: Site, operator: Operator) -> None:
        self._site, self._operator = site, operator
        self._stage, self._dice = stage, dice = site.stage, site.stage.dice
        faults = [
            *(self._kill_worker, self._kill_gateway, self._upgrade, self._hang_worker),
            *(self._break_link, self._cut_path, self._kill_copy, self._deafen_copy),
            *(self._stall_policyd, self._kill_policyd, self._kill_policyd_and_cut_path),
        ]
        orders = [partial(self._order, name) for name in operator.orders if name != "reload"]
        self._troubles: list[Callable[[], None]] = [
            *dice.sample(faults, dice.randint(1, 3)),
            *dice.sample(orders, dice.randint(0, 4)),
        ]
        self._crash_odds = dice.choice([0, 0.02, 0.08])
        self._crashes = 0
        self.seconds = dice.choice([2, 2, 3, 3, 4, 7])
        self._ambushes = dice.randint(1, self.seconds + 1)
        stage.clock.call_later(stage.seconds(0.001, 0.3), self._visit)
        for event in (self._visit, self._trouble):
            for _ in range(dice.randint(1, self.seconds)):
                stage.clock.call_later(self.seconds * dice.random(), event)
        self._last_calls = dice.randint(0, 2)
        site.before_step, site.machine.on_halt = self._before_step, self._call_at_the_last

    def _before_step(self, step: str) -> None:
        stage = self._stage
        rarity = 0.2 if step in _ROUTINE else 0.5 if step == "send pool" else 1
        if self._crashes < MAX_CRASHES and stage.mishap(self._crash_odds * rarity):
            self._crashes += 1
            self._site.crash_policyd(f"before: {step}")
        if self._ambushes and stage.mishap(0.4 if step == "send seal" else 0.1 * rarity):
            self._ambushes -= 1
            ambush = self._visit if stage.chance(0.6) else self._trouble
            stage.clock.call_later(stage.seconds(1e-4, 0.3), ambush)

    def _call_at_the_last(self, process: Process) -> None:
        """Whoever still has this copy in its pool shows that now, and most likely one cut off."""
        workers = self._site.entrances(process.app)
        if not (cut_off := [worker for worker in workers if worker.is_cut_off]):
            if self._stage.calm or not self._last_calls:
                return
            self._last_calls -= 1
        for worker in cut_off or workers:
            worker.call_later(0, self._site.request, process.app, worker)

    def _visit(self, app: App | None = None) -> None:
        app = app or self._dice.choice(self._site.scenario.apps)

        def arrive() -> None:
            if not self._stage.calm and (workers := self._site.entrances(app)):
                self._site.request(app, self._dice.choice(workers))

        arrive()
        for _ in range(self._dice.choice([0, 0, 1, 4])):
            self._stage.clock.call_later(self._stage.seconds(1e-4, 0.5), arrive)

    def _trouble(self) -> None:
        self._unless_calm(self._dice.choice(self._troubles))

    def _unless_calm(self, trouble: Callable[[], None]) -> None:
        if not self._stage.calm and self._site.workers:
            trouble()

    def _order(self, name: str) -> None:
        app = self._dice.choice(self._site.scenario.apps)
        if self._stage.chance(0.6):  # So that the order finds it at work.
            self._visit(app)
        delay = self._stage.seconds(0.01, 0.5)
        self._stage.clock.call_later(delay, self._unless_calm, partial(self._give, name, app))

    def _give(self, name: str, app: App) -> None:
        self._operator.give(name, app)
        sequels = [self._visit, self._kill_policyd, self._trouble]
        if name == "stop":
            sequels += [self._kill_policyd, partial(self._operator.give, "start", app)]
        for sequel in self._dice.sample(sequels, self._dice.randint(0, 2)):
            self._stage.clock.call_later(self._stage.seconds(0.001, 1), self._unless_calm, sequel)

    def _note(self, who: object, what: str, seconds: float = 0) -> None:
        self._stage.tell(who, f"fault: {what}", f"for {seconds:.3f} s" * bool(seconds))
        self._stage.count(f"faults: {what}")

    def _worker(self) -> Worker:
        return self._dice.choice(self._site.workers)

    def _kill_policyd(self) -> None:
        self._site.crash_policyd("at any moment")

    def _kill_policyd_and_cut_path(self) -> None:
        self._kill_policyd()
        self._cut_path()

    def _stall_policyd(self) -> None:
        self._note("policyd", "policyd hangs", seconds := self._stage.seconds(0.05, 4))
        self._stage.clock.stall_trio(seconds)

    def _kill_worker(self) -> None:
        self._note(worker := self._worker(), "a worker is killed")
        worker.gateway.end(worker)

    def _kill_gateway(self) -> None:
        gateway = self._worker().gateway
        self._note(gateway.name, "a gateway is killed")
        for worker in list(gateway.workers):
            gateway.end(worker)

    def _upgrade(self) -> None:
        gateway = self._worker().gateway
        self._note(gateway.name, "a gateway is upgraded")
        gateway.upgrade()

    def _hang_worker(self) -> None:
        worker, seconds = self._worker(), self._stage.seconds(0.2, 8)
        self._note(worker, "a worker hangs", seconds)
        worker.pause(seconds)

    def _break_link(self) -> None:
        worker, seconds = self._worker(), self._stage.seconds(0.01, 5)
        self._note(worker, "a link breaks", seconds)
        worker.link.barred_until = self._stage.clock.now + seconds
        if worker.link.connection:
            worker.link.connection.reset()

    def _cut_path(self) -> None:
        local, *remote = self._site.gateways
        gateway, seconds = self._dice.choice(remote or [local]), self._dice.uniform(0.5, 7)
        self._note(gateway.name, "messages are held up", seconds)
        for direction in self._dice.choice(_DIRECTIONS):
            gateway.path.cut(direction, seconds)

    def _kill_copy(self) -> None:
        if running := list(self._site.machine.running.values()):
            self._note(process := self._dice.choice(running), "a copy is killed")
            self._site.machine.crash(process)

    def _deafen_copy(self) -> None:
        if running := list(self._site.machine.running.values()):
            self._note(process := self._dice.choice(running), "a copy stops listening")
            self._site.machine.deafen(process, self._stage.seconds(0.05, 15))
