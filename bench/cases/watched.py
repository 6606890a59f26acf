"""How soon the dashboard shows, and what it and a scrape each second cost wakes and requests."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import mean, median

import psutil

from bench import client, cores, load, proxies
from bench.apps import fast
from bench.browser import Visit, visit_overview
from bench.cases import wake
from bench.counters import cpu_seconds
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import LOOPBACK, free_port
from bench.report import Result, Row, added, costs_more, spread
from bench.rounds import alternate
from bench.watchers import Watchers
from bench.works import PAGES

PROGRAMS = ("chromium", "cc", "taskset")
MOST_OVERVIEW_MS = 1000
MOST_ADDED_MS = 1
MOST_ADDED_PERCENT = 2
STALE_SECONDS = 1.1
"""After this, neither daemon answers a scrape from the last one."""


@dataclass(frozen=True)
class Size:
    services: int = 1000
    visits: int = 9
    wake_rounds: int = 20
    wakes_a_round: int = 5
    load_rounds: int = 15
    load_seconds: float = 3
    quick: bool = False


@dataclass
class Wakes:
    """Milliseconds of overhead."""

    mean: float
    with_the_scrapes: float


@dataclass
class Cost:
    microseconds_a_request: float
    policyd_percent: float


def measure(plan: Plan) -> Result:
    size = Size(20, 1, 1, 1, 1, 0.3, plan.quick) if plan.quick else Size()
    app = wake.app_with(0 if plan.quick else wake.calibrate(trials=9))
    with _installation(app, size, size.visits) as (wakegate, watchers, visits):
        _pin(wakegate)
        with cores.confined_to([cores.MEASURED]):
            wake.through(wakegate)
            sides = {"watched": _watched_wakes, "unwatched": _unwatched_wakes}
            wakes = alternate(
                {name: partial(side, wakegate, watchers, size) for name, side in sides.items()},
                size.wake_rounds,
            )
    costs = _costs(cores.on(cores.other(), fast.command()), size)
    shown = [visit.milliseconds for visit in visits]
    overview = Row(
        f"**Overview of {size.services:,} services** in Chromium", spread(shown, "ms", 0)
    )
    overview.target, overview.met = "within 1 s", median(shown) <= MOST_OVERVIEW_MS
    paths = ", ".join(url.partition("/api/v1/")[2] for url in watchers.gets)
    note = (
        f"Watched: both daemons are scraped each second, and Chromium's GETs ({paths}) are replayed"
        f" with no browser. Rounds: {size.wake_rounds} of wakes, {size.load_rounds} of load."
    )
    rows = [overview, *_wake_rows(wakes["watched"], wakes["unwatched"]), *_cost_rows(costs)]
    return Result(rows, [note], {"overview": shown, "wakes": wakes, "costs": costs})


@contextmanager
def _installation(
    app: Sequence[str], size: Size, visits: int
) -> Iterator[tuple[proxies.Wakegate, Watchers, list[Visit]]]:
    others = proxies.sleepers(size.services - 1)
    with proxies.wakegate_for({"command": app}, beside=others) as wakegate:
        ports = free_port(), free_port()
        api, gateway = ({"metrics": f"{LOOPBACK}:{port}"} for port in ports)
        wakegate.reload_keys(api=api, gateway=gateway)
        made = visit_overview(lambda: wakegate.do("dashboard").strip(), size.services, visits)
        watchers = Watchers(made[-1].gets, ports, list(others)[-1])
        for port in ports:
            watchers.scrape(port)
        yield wakegate, watchers, made


def _gateway(wakegate: proxies.Wakegate) -> list[int]:
    """With the metrics' process, which came later."""
    supervisor = psutil.Process(wakegate.relay_pids[0])
    return [each.pid for each in (supervisor, *supervisor.children(recursive=True))]


def _pin(wakegate: proxies.Wakegate) -> None:
    cores.pin([wakegate.supervisor_pid, wakegate.policyd_pid, *_gateway(wakegate)], cores.MEASURED)


def _overhead(wakegate: proxies.Wakegate) -> float:
    return wake.through(wakegate).overhead


def _mean_overhead(wakegate: proxies.Wakegate, size: Size) -> float:
    """The pauses keep the wakes out of step with the scrapes."""
    overheads = []
    for _ in range(size.wakes_a_round):
        time.sleep(0 if size.quick else random.random())
        overheads.append(_overhead(wakegate))
    return mean(overheads)


def _watched_wakes(wakegate: proxies.Wakegate, watchers: Watchers, size: Size) -> Wakes:
    with watchers.dashboard():
        with watchers.scrapes():
            usual = _mean_overhead(wakegate, size)
        time.sleep(0 if size.quick else STALE_SECONDS)
        with watchers.scrapes(first_after=wake.REST_SECONDS):
            return Wakes(usual, _overhead(wakegate))


def _unwatched_wakes(wakegate: proxies.Wakegate, _: Watchers, size: Size) -> Wakes:
    usual = _mean_overhead(wakegate, size)
    time.sleep(0 if size.quick else STALE_SECONDS)
    return Wakes(usual, _overhead(wakegate))


def _wake_rows(watched: list[Wakes], unwatched: list[Wakes]) -> list[Row]:
    ours, theirs = ([each.mean for each in side] for side in (watched, unwatched))
    usual = added("**Wake overhead**, watched", ours, "unwatched", theirs, 2)
    usual.target = f"under {MOST_ADDED_MS} ms more"
    usual.met = median(ours) - median(theirs) < MOST_ADDED_MS
    ours, theirs = ([each.with_the_scrapes for each in side] for side in (watched, unwatched))
    return [usual, added("when both scrapes begin with the wake", ours, "unwatched", theirs, 2)]


def _costs(app: Sequence[str], size: Size) -> dict[str, list[Cost]]:
    with _installation(app, size, visits=1) as (wakegate, watchers, _):
        client.get(wakegate.port, "/")
        _pin(wakegate)

        def watched() -> Cost:
            with watchers.dashboard(), watchers.scrapes():
                return _cost(wakegate, size)[0]

        sides: dict[str, Callable[[], Cost]] = {
            "watched": watched,
            "unwatched": lambda: _cost(wakegate, size)[0],
            "logged": partial(_logged_cost, wakegate, size),
        }
        return alternate(sides, size.load_rounds)


def _cost(wakegate: proxies.Wakegate, size: Size) -> tuple[Cost, int]:
    """And the number of requests."""
    groups = _gateway(wakegate), [wakegate.policyd_pid]
    with load.towards(wakegate.port, PAGES) as run:
        run.flat_out(size.load_seconds / 3)
        before = [cpu_seconds(pids) for pids in groups]
        done = run.flat_out(size.load_seconds)
    gateway, policyd = (cpu_seconds(pids) - was for pids, was in zip(groups, before, strict=True))
    return Cost(1e6 * gateway / done.requests, 100 * policyd / done.seconds), done.requests


def _logged_cost(wakegate: proxies.Wakegate, size: Size) -> Cost:
    file = wakegate.file.with_name("access.log")
    wakegate.reload_keys(gateway={"access_log": str(file)})
    cost, requests = _cost(wakegate, size)
    wakegate.reload_keys(gateway={"access_log": False})
    with file.open("rb") as log:
        lines = sum(1 for _ in log)
    file.unlink()
    if lines < (1 if size.quick else requests):  # A busy machine may rightly drop some.
        raise Failure(f"the access log got {lines} lines for {requests} requests")
    return cost


def _cost_rows(costs: dict[str, list[Cost]]) -> list[Row]:
    def compared(measure: str, side: str) -> tuple[Row, float]:
        ours, theirs = ([c.microseconds_a_request for c in costs[s]] for s in (side, "unwatched"))
        return costs_more(measure, ours, "unwatched", theirs)

    watched, more = compared("**The gateway's CPU a request**, watched", "watched")
    watched.target, watched.met = f"under {MOST_ADDED_PERCENT}% more", more < MOST_ADDED_PERCENT
    ours, theirs = (
        spread([each.policyd_percent for each in costs[side]], "% of a core", 2)
        for side in ("watched", "unwatched")
    )
    logged, _ = compared("the gateway's, with the access log instead", "logged")
    return [watched, Row("policyd's CPU meanwhile", ours, f"unwatched {theirs}"), logged]
