"""What a seed draws before anything runs: the services, the gateways and the room."""

from dataclasses import dataclass
from random import Random
from typing import Any

MAX_COPIES = 3
NAMES = ("blog", "shop", "wiki")
FIXED_PORT = 9000


@dataclass
class App:
    """A service as its operator knows it. The checks go by this, and not by policyd's settings."""

    name: str
    routable: bool = False
    """Its copies are on other machines, so remote gateways serve it too."""
    fixed_port: int | None = None
    sleeps: bool = True
    freezes: bool = False
    stop_after: float | None = None
    may_be_busy: bool = False
    probed: bool = False
    scales: bool = False
    gpus: int = 0
    takes_turns: bool = False
    depends_on: tuple["App", ...] = ()
    idle_seconds: float = 1
    wake_seconds: float = 3
    drain_seconds: float = 1
    max_requests: int = 2
    max_concurrency: int | None = None
    # The operator changes the rest as the run goes on.
    copies: int = 1
    version: int = 0
    broken: bool = False
    declared: bool = True

    @property
    def label(self) -> str:
        """Its definition carries this, so that a process can be told to be of it."""
        return f"{'broken' if self.broken else 'sound'}-{self.version}"

    @property
    def most_gpus(self) -> int:
        return self.gpus * (MAX_COPIES if self.scales else 1)

    def with_dependencies(self) -> list["App"]:
        chain = [self]
        for each in chain:
            chain += [other for other in each.depends_on if other not in chain]
        return chain

    def table(self) -> dict[str, Any]:
        idle = {
            "enabled": self.sleeps,
            "no_background_work": True,
            "with_scaling": self.scales,
            "mode": "freeze" if self.freezes else None,
            "stop_after": self.stop_after,
            "busy": {"http": "/busy", "period": 0.3} if self.may_be_busy else None,
            "idle_seconds": self.idle_seconds,
            "wake_seconds": self.wake_seconds,
            "max_requests": self.max_requests,
        }
        table = {
            "hosts": [f"{self.name}.test"],
            **self._runtime(),
            "stateless": True,
            "copies": self.copies,
            "scaling": {"singleton_schedules": True} if self.scales else None,
            "ready": {"command": ["probe"], "period": 2, "failures": 2} if self.probed else None,
            "resources": {"gpu": self.gpus} if self.gpus else None,
            "reserve": False if self.takes_turns else None,
            "depends_on": [other.name for other in self.depends_on] or None,
            "max_concurrency": self.max_concurrency,
            "start_seconds": 4,
            "drain_seconds": self.drain_seconds,
            "idle": _given(idle),
        }
        return _given(table)

    def _runtime(self) -> dict[str, Any]:
        release = self.label
        if not self.routable:
            return {"command": [release], "port": self.fixed_port}
        if not self.fixed_port:
            return {"swarm_service": f"{self.name}-{release}", "port": 80}
        hooks = {"start": ["start"], "stop": ["stop"]}
        return {"hooks": hooks, "upstream": f"10.0.0.9:{self.fixed_port}", "env": {"R": release}}


@dataclass
class Scenario:
    apps: list[App]
    gpus: int
    local_workers: int
    remote_workers: list[int]
    """For each remote gateway."""
    lease_seconds: float

    def file(self) -> dict[str, Any]:
        return {
            "limits": {"min_idle_seconds": 1},
            "capacity": {"resources": {"gpu": self.gpus}},
            "services": {app.name: app.table() for app in self.apps if app.declared},
        }


def draw(dice: Random) -> Scenario:
    remotes = dice.choice([[]] * 7 + [[1], [1], [2], [1, 1]])
    contended = dice.random() < 0.25
    apps: list[App] = []
    for name in NAMES[: dice.choice([2, 2, 2, 3] if contended else [1, 1, 1, 1, 2])]:
        routable = bool(remotes) and (not apps or dice.random() < 0.5)
        apps.append(_draw_app(dice, name, routable, contended, apps))
    reserved = sum(app.most_gpus for app in apps if not app.takes_turns)
    turn = max(sum(e.most_gpus for e in app.with_dependencies() if e.takes_turns) for app in apps)
    gpus = max(reserved + turn + dice.choice([0, 0, 0, 1]), 1)
    return Scenario(apps, gpus, dice.choice([1, 1, 2, 2, 3]), remotes, dice.choice([2, 4]))


def _draw_app(dice: Random, name: str, routable: bool, contended: bool, earlier: list[App]) -> App:
    def chance(odds: float) -> bool:
        return dice.random() < odds

    app = App(name, routable, takes_turns=contended and chance(0.9))
    app.gpus = int(app.takes_turns or chance(0.3))
    app.sleeps = app.takes_turns or chance(0.88)
    app.freezes = app.sleeps and not routable and chance(0.35)
    app.stop_after = 1.5 if app.freezes and chance(0.5) else None
    app.may_be_busy = app.sleeps and chance(0.1)
    app.probed = not routable and chance(0.3)
    by_hooks = routable and bool(app.gpus)  # A swarm finds room for itself.
    app.scales = not by_hooks and chance(0.25)
    app.copies = dice.randint(1, MAX_COPIES) if app.scales else 1
    if by_hooks or (not (routable or app.scales) and chance(0.3)):
        app.fixed_port = FIXED_PORT + len(earlier)
    # One that keeps its own room would keep that of a dependency too, and others would starve.
    fit = [other for other in earlier if app.takes_turns or not other.takes_turns]
    app.depends_on = tuple(other for other in fit if chance(0.2 if contended else 0.6))
    app.wake_seconds, app.drain_seconds = dice.choice([2, 4]), dice.choice([0.5, 2])
    app.max_requests = dice.choice([1, 2, 3, 8])
    app.max_concurrency = dice.choice([None, None, None, 1, 2])
    return app


def _given(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}
