"""Whether a request costs more when there are many routes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from bench import cores, load, proxies
from bench.apps import fast
from bench.counters import await_rest, cpu_seconds
from bench.plan import Plan
from bench.programs import scratch
from bench.report import Panel, Result, Row, costs_more
from bench.rounds import alternate
from bench.works import PAGES

PROGRAMS = ("cc", "taskset")
FEW = 10
MANY = 10_000
QUICK_MANY = 100
LAUNCHES = 3
TURNS = 60
SECONDS = 0.05
MOST_ADDED_PERCENT = 5


def measure(plan: Plan) -> Result:
    many, launches, turns = (QUICK_MANY, 1, 1) if plan.quick else (MANY, LAUNCHES, TURNS)
    few = f"{FEW} routes"
    shapes = {
        few: (FEW, 0),
        "all in use, of one service": (many, 0),
        f"{FEW} in use, the rest a sleeping service each": (FEW, many - FEW),
    }
    samples: dict[str, list[float]] = {name: [] for name in shapes}
    for _ in range(launches):
        with ExitStack() as stack:
            sides = {name: stack.enter_context(_loaded(*shape)) for name, shape in shapes.items()}
            alternate(sides, 1)  # To warm up.
            for name, costs in alternate(sides, turns).items():
                samples[name] += costs
    rows = [
        _row(f"**{many:,} routes**, {name}: CPU a request", costs, samples[few])
        for name, costs in samples.items()
        if name != few
    ]
    note = f"Routes: launches: {launches}; turns of {SECONDS} s in each: {turns}."
    return Result(rows, [note], dict(samples), [Panel(f"{many:,} routes", "µs a request", samples)])


@contextmanager
def _loaded(hosts: int, sleepers: int) -> Iterator[Callable[[], float]]:
    """Gives a way to take the microseconds a request."""
    traffic = replace(PAGES, hosts=hosts)
    app = {"command": cores.on(cores.other(), fast.command()), "hosts": traffic.host_names()}
    services = {"app": app | proxies.sleepy(), **proxies.sleepers(sleepers)}
    with (
        scratch() as folder,
        proxies.wakegate_with(services, folder) as wakegate,
        load.towards(wakegate.port, traffic) as run,
    ):
        await_rest(wakegate.pids)
        cores.pin(wakegate.pids, cores.MEASURED)
        run.exactly(hosts)

        def cost() -> float:
            before = cpu_seconds(wakegate.pids)
            requests = run.flat_out(SECONDS).requests
            return 1e6 * (cpu_seconds(wakegate.pids) - before) / requests

        yield cost


def _row(measure: str, ours: list[float], theirs: list[float]) -> Row:
    row, more = costs_more(measure, ours, f"{FEW} routes", theirs)
    return replace(
        row, target=f"at most {MOST_ADDED_PERCENT}% more", met=more <= MOST_ADDED_PERCENT
    )
