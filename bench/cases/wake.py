"""How much longer a cold request takes than starting the app by hand and calling it."""

import json
import select
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench import client, cores, proxies
from bench.apps import starter
from bench.counters import cpu_seconds
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import ENVIRONMENT, PATIENCE_SECONDS, free_port
from bench.report import Result, Row, added, spread
from bench.rounds import alternate, percentile

PROGRAMS = ()
SIDES = ("Wakegate", "by hand")
ROUNDS = 100
SHORTEST_START_MS = 100
LONGEST_START_MS = 150
MOST_ADDED_MS = 5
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


def measure(plan: Plan) -> Result:
    return compare("Cold request", proxies.wakegate, plan.quick)


def compare(title: str, wakegate: Start, quick: bool) -> Result:
    rounds = 2 if quick else ROUNDS
    with cores.confined_to([cores.MEASURED]):
        compiles = calibrate(trials=1 if quick else 9)
        pinned = _samples(wakegate, app_with(compiles), rounds)
    unpinned = _samples(wakegate, app_with(compiles), rounds)

    start = [sample.until_listening for sample in pinned["by hand"]]
    headline, *details = _rows(f"**{title}**: all on one core", pinned)
    headline.target = f"at most {MOST_ADDED_MS} ms"
    note = (
        f"{title}: rounds: {rounds}. The app is a Python HTTP server that first compiles a module"
        f" {compiles} times. By hand on one core, it listens after {spread(start, 'ms')}."
    )
    if SHORTEST_START_MS <= median(start) <= LONGEST_START_MS:
        ours, theirs = (median(one.until_reply for one in pinned[side]) for side in SIDES)
        headline.met = ours - theirs <= MOST_ADDED_MS
    else:
        note += f" The target holds for {SHORTEST_START_MS} to {LONGEST_START_MS} ms: no verdict."
    rows = [headline, *details, *_rows(f"**{title}**: not pinned", unpinned)]
    return Result(rows, [note], {"one core": pinned, "not pinned": unpinned})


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


def _rows(headline: str, samples: dict[str, list[Sample]]) -> list[Row]:
    def row(measure: str, ours: list[float], theirs: list[float]) -> Row:
        return added(measure, ours, "by hand", theirs)

    sides = [samples[side] for side in SIDES]
    whole = [[one.until_reply for one in side] for side in sides]
    waiting = [[one.until_listening - one.start_cpu for one in side] for side in sides]
    after = [[one.until_reply - one.until_listening for one in side] for side in sides]
    ours, theirs = (percentile(values, 99) for values in whole)
    return [
        row(headline, *whole),
        Row("at p99", f"{ours:.1f} ms", f"by hand {theirs:.1f} ms", f"{ours - theirs:+.1f} ms"),
        row("of which until the app listens, less its own CPU", *waiting),
        row("of which from then to the reply", *after),
        Row("CPU of the daemons", spread([one.daemons_cpu for one in sides[0]], "ms")),
    ]
