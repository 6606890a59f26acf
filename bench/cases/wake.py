"""How much longer a cold request takes than starting the app by hand and calling it."""

import json
import select
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from bench import client, cores, proxies
from bench.apps import starter
from bench.counters import cpu_seconds
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import ENVIRONMENT, PATIENCE_SECONDS, free_port
from bench.report import Panel, Result, Row, added, spread
from bench.rounds import alternate, percentile

PROGRAMS = ()
SIDES = ("Wakegate", "by hand")
ROUNDS = 100
"""For the cases that wake the app beside something else."""
MOST_UNPINNED_ROUNDS = 30
SHORTEST_START_MS = 100
LONGEST_START_MS = 150
MOST_ADDED_MS = 3
MOST_ADDED_P99_MS = 10
TRIAL_COMPILES = 100
REST_SECONDS = 0.1
"""Before each start, so that none shares the core with the end of the last."""

Start = Callable[[Sequence[str]], AbstractContextManager[proxies.Wakegate]]
"""Runs Wakegate, with this app asleep."""


@dataclass
class Sample:
    """In milliseconds, from the moment that the client wants a reply."""

    until_listening: float
    until_reply: float
    start_cpu: float
    """What the app used until it listened."""
    daemons_cpu: float = 0

    @property
    def overhead(self) -> float:
        """Free of the milliseconds by which the app's own start varies."""
        return self.until_reply - self.start_cpu


def measure(plan: Plan) -> Result:
    return compare("Cold request", proxies.wakegate, plan.wakes, plan.quick)


def compare(title: str, wakegate: Start, rounds: int, quick: bool) -> Result:
    with cores.confined_to([cores.MEASURED]):
        compiles = calibrate(trials=1 if quick else 9)
        pinned = _samples(wakegate, app_with(compiles), rounds)
    unpinned = _samples(wakegate, app_with(compiles), min(rounds, MOST_UNPINNED_ROUNDS))

    start = [sample.until_listening for sample in pinned["by hand"]]
    rows = _rows(f"**{title}**: all on one core", pinned)
    note = (
        f"{title}: rounds: {rounds}, and {len(unpinned['by hand'])} not pinned. The app is a Python"
        f" HTTP server that first compiles a module {compiles} times. By hand on one core, it"
        f" listens after {spread(start, 'ms')}."
    )
    if not SHORTEST_START_MS <= median(start) <= LONGEST_START_MS:
        rows = [replace(row, met=None) for row in rows]
        note += f" The target holds for {SHORTEST_START_MS} to {LONGEST_START_MS} ms: no verdict."
    rows += [
        replace(row, target="", met=None) for row in _rows(f"**{title}**: not pinned", unpinned)
    ]
    panels = [
        Panel(title, "ms", _each_side(pinned, lambda one: one.until_reply)),
        Panel("less the app's own CPU", "ms", _each_side(pinned, lambda one: one.overhead)),
    ]
    return Result(rows, [note], {"one core": pinned, "not pinned": unpinned}, panels)


def app_with(compiles: int) -> list[str]:
    return [sys.executable, "-I", starter.__file__, str(compiles)]


def calibrate(trials: int) -> int:
    """The amount of work that makes the start last the middle of the range, on this machine."""
    bare, loaded = (
        median(by_hand(app_with(compiles)).start_cpu for _ in range(trials))
        for compiles in (0, TRIAL_COMPILES)
    )
    wanted = (SHORTEST_START_MS + LONGEST_START_MS) / 2
    return max(0, round(TRIAL_COMPILES * (wanted - bare) / (loaded - bare)))


def _samples(start: Start, app: Sequence[str], rounds: int) -> dict[str, list[Sample]]:
    with start(app) as wakegate:
        sides = {"Wakegate": partial(through, wakegate), "by hand": partial(by_hand, app)}
        return alternate(sides, rounds)


def through(wakegate: proxies.Wakegate) -> Sample:
    time.sleep(REST_SECONDS)
    before = cpu_seconds(wakegate.pids)
    sample = _call(wakegate.port, began=time.monotonic())
    sample.daemons_cpu = 1000 * (cpu_seconds(wakegate.pids) - before)
    wakegate.put_to_sleep()
    return sample


def by_hand(app: Sequence[str]) -> Sample:
    """Nothing polls: we block on a pipe until the app says that it listens."""
    port = free_port()
    environment = ENVIRONMENT | {"PORT": str(port)}
    time.sleep(REST_SECONDS)
    began = time.monotonic()
    with subprocess.Popen(app, env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            select.select([process.stdout], [], [], PATIENCE_SECONDS)
            return _call(port, began)
        finally:
            process.terminate()


def _call(port: int, began: float) -> Sample:
    reply = client.get(port, "/")
    replied = time.monotonic()
    start = json.loads(reply)
    if start["listening_at"] < began:
        raise Failure("the app was already running when the cold request was sent")
    return Sample(
        until_listening=1000 * (start["listening_at"] - began),
        until_reply=1000 * (replied - began),
        start_cpu=1000 * start["cpu_seconds"],
    )


def _each_side(
    samples: dict[str, list[Sample]], figure: Callable[[Sample], float]
) -> dict[str, list[float]]:
    return {side: [figure(one) for one in samples[side]] for side in SIDES}


def _rows(headline: str, samples: dict[str, list[Sample]]) -> list[Row]:
    def row(measure: str, figure: Callable[[Sample], float], judged: bool = False) -> Row:
        ours, theirs = _each_side(samples, figure).values()
        row = added(measure, ours, "by hand", theirs)
        if judged:
            row.target = f"at most {MOST_ADDED_MS} ms"
            row.met = median(ours) - median(theirs) <= MOST_ADDED_MS
        return row

    def tail(figure: Callable[[Sample], float], judged: bool = False) -> Row:
        ours, theirs = _each_side(samples, figure).values()
        slow, slow_by_hand = percentile(ours, 99), percentile(theirs, 99)
        row = Row("at p99", f"{slow:.1f} ms", f"by hand {slow_by_hand:.1f} ms")
        row.result = f"{slow - slow_by_hand:+.1f} ms"
        if judged:
            more = slow - median(theirs)
            row.result = f"{more:+.1f} ms on the median by hand"
            row.target, row.met = f"at most {MOST_ADDED_P99_MS} ms", more <= MOST_ADDED_P99_MS
        return row

    return [
        row(headline, lambda one: one.until_reply, judged=True),
        tail(lambda one: one.until_reply),
        row("less the CPU of each start of the app", lambda one: one.overhead, judged=True),
        tail(lambda one: one.overhead, judged=True),
        row("of which until the app listens", lambda one: one.until_listening - one.start_cpu),
        row("of which from then to the reply", lambda one: one.until_reply - one.until_listening),
        Row("CPU of the daemons", spread([one.daemons_cpu for one in samples["Wakegate"]], "ms")),
    ]
