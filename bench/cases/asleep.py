"""What `wakegate run` takes with all its services asleep, and how soon `status` answers."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

import psutil

from bench import client, proxies
from bench.apps import fast
from bench.counters import proportional_mib, unshared_mib
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import output_of, scratch
from bench.report import Panel, Result, Row, spread
from bench.rounds import alternate

PROGRAMS = ("cc",)
ROUNDS = 3
CALLS = 10
NAMES = [f"app{number:02}" for number in range(20)]
MOST_MIB = 90
STATUS_LIMIT_MS = 150
STATUS, BARE = "wakegate status", "python -c pass"


@dataclass
class Sample:
    pss_mib: float
    unshared_mib: float
    processes: int
    milliseconds: dict[str, list[float]]


def measure(plan: Plan) -> Result:
    rounds, calls = (1, 1) if plan.quick else (ROUNDS, CALLS)
    samples = [_sample(calls) for _ in range(rounds)]
    pss, unshared = [one.pss_mib for one in samples], [one.unshared_mib for one in samples]
    times = {
        side: [ms for one in samples for ms in one.milliseconds[side]] for side in (STATUS, BARE)
    }
    title = f"{len(NAMES)} services asleep"
    memory = Row(f"**{title}**: PSS of {samples[0].processes} processes", spread(pss, "MiB"))
    memory.target, memory.met = f"at most {MOST_MIB} MiB", median(pss) <= MOST_MIB
    alone = Row("if no other program shared their libraries", spread(unshared, "MiB"))
    status = Row(f"**`{STATUS}`**", spread(times[STATUS], "ms", 0))
    status.baseline = f"`{BARE}` {spread(times[BARE], 'ms', 0)}"
    status.target = f"under {STATUS_LIMIT_MS} ms"
    status.met = median(times[STATUS]) < STATUS_LIMIT_MS
    note = f"Asleep: rounds: {rounds}, each with a new Wakegate; `status` calls in each: {calls}."
    panels = [Panel(title, "MiB", {"PSS": pss, "unshared": unshared}), Panel(STATUS, "ms", times)]
    return Result([memory, alone, status], [note], {"rounds": samples}, panels)


def _sample(calls: int) -> Sample:
    services = {
        name: {"command": fast.command(), "hosts": [f"{name}.test"], **proxies.sleepy()}
        for name in NAMES
    }
    with scratch() as folder, proxies.wakegate_with(services, folder) as wakegate:
        for name in NAMES:
            client.get(wakegate.port, "/", {"Host": f"{name}.test"})
            wakegate.put_to_sleep(name)
        sides = {
            STATUS: partial(_milliseconds, [*wakegate.command, "status"]),
            BARE: partial(_milliseconds, [sys.executable, "-c", "pass"]),
        }
        times = alternate(sides, calls)
        if (shown := wakegate.do("status")).count("asleep") < len(NAMES):
            raise Failure(f"not every service is asleep:\n{shown}")
        root = psutil.Process(wakegate.supervisor_pid)
        pids = [process.pid for process in (root, *root.children(recursive=True))]
        return Sample(proportional_mib(pids), unshared_mib(pids), len(pids), times)


def _milliseconds(command: Sequence[str]) -> float:
    began = time.monotonic()
    output_of(command)
    return 1000 * (time.monotonic() - began)
