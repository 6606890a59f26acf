"""How soon a frozen app answers."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench import cores, proxies
from bench.apps import instant
from bench.counters import cpu_seconds
from bench.failure import Failure
from bench.inside import in_host
from bench.plan import Plan
from bench.programs import LOOPBACK
from bench.report import Result, Row, added, spread
from bench.rounds import alternate, percentile
from bench.twins import Twins
from bench.twins.containers import Containers
from bench.twins.processes import Processes
from bench.twins.units import Units
from hosts.host import wait_for

PROGRAMS = ()
ROUNDS = 100
REST_SECONDS = 0.05
"""Before each request, so that none shares a core with the freeze, or finds the caches hot."""


@dataclass
class Subject:
    name: str
    host: str
    twins: Callable[[], Twins]
    by_hand: str
    most_ms: float | None = None
    one_core: bool = False


@dataclass
class Sample:
    """In milliseconds, from the send to the reply's last byte."""

    frozen: float
    awake: float
    daemons_cpu: float = 0


SUBJECTS = [
    Subject("process, all on one core", "bare", Processes, "SIGCONT", 3, one_core=True),
    Subject("process, not pinned", "bare", Processes, "SIGCONT", 3),
    Subject("Docker container", "docker", Containers, "unpause"),
    Subject("Podman container", "podman", Containers, "unpause"),
    Subject("systemd unit", "systemd", Units, "ThawUnit"),
]


def measure(plan: Plan) -> Result:
    rounds = 2 if plan.quick else ROUNDS
    result, versions = Result(), set()
    for subject in SUBJECTS:
        version, samples = in_host(subject.host, partial(_samples, subject, rounds))
        versions.add(version)
        result.rows += _rows(subject, samples["Wakegate"], samples["by hand"])
        result.samples[subject.name] = samples
    result.notes.append(f"Thaw: rounds: {rounds}; {', '.join(sorted(versions))}.")
    return result


def _samples(subject: Subject, rounds: int) -> tuple[str, dict[str, list[Sample]]]:
    twins = subject.twins()
    with (
        cores.confined_to([cores.MEASURED] if subject.one_core else cores.ALL),
        proxies.wakegate_for(twins.keys, mode="freeze") as wakegate,
    ):
        twins.start()
        instant.call(twins.address)
        instant.call((LOOPBACK, wakegate.port))
        wait_for(lambda: len(instant.processes()) == 2, "the apps' children to end")
        apps = instant.processes()
        twins.freeze()
        wakegate.put_to_sleep()
        sides = {
            "Wakegate": partial(_through, wakegate, twins),
            "by hand": partial(_by_hand, twins),
        }
        samples = alternate(sides, rounds)
        if not all(app.is_running() for app in apps):
            raise Failure("an app was started afresh, and not thawed")
        twins.thaw()
        twins.stop()
    return twins.version, samples


def _through(wakegate: proxies.Wakegate, twins: Twins) -> Sample:
    wait_for(twins.are_frozen, "both apps to be frozen")
    address = LOOPBACK, wakegate.port
    frozen, cpu = _request(address, wakegate.pids)
    awake, _ = _request(address, [])
    wakegate.put_to_sleep()
    return Sample(frozen, awake, cpu)


def _by_hand(twins: Twins) -> Sample:
    wait_for(twins.are_frozen, "both apps to be frozen")
    frozen, _ = _request(twins.address, [], first=twins.thaw)
    awake, _ = _request(twins.address, [])
    twins.freeze()
    return Sample(frozen, awake)


def _request(
    address: instant.Address, pids: list[int], first: Callable[[], None] = lambda: None
) -> tuple[float, float]:
    """Its time, and the CPU that `pids` used in that time."""
    with instant.connect(address) as connection:
        time.sleep(REST_SECONDS)
        cpu, began = cpu_seconds(pids), time.monotonic()
        first()
        instant.ask(connection)
        return 1000 * (time.monotonic() - began), 1000 * (cpu_seconds(pids) - cpu)


def _rows(subject: Subject, ours: list[Sample], theirs: list[Sample]) -> list[Row]:
    frozen = [[one.frozen for one in side] for side in (ours, theirs)]
    awake = [[one.awake for one in side] for side in (ours, theirs)]
    headline = added(f"**Thaw**: {subject.name}", frozen[0], subject.by_hand, frozen[1], digits=2)
    if subject.most_ms:
        headline.target = f"at most {subject.most_ms} ms in all"
        headline.met = median(frozen[0]) <= subject.most_ms
    slow, slow_by_hand = (percentile(values, 99) for values in frozen)
    return [
        headline,
        Row("at p99", f"{slow:.2f} ms", f"{subject.by_hand} {slow_by_hand:.2f} ms"),
        added("an awake request", awake[0], "no proxy", awake[1], digits=2),
        Row("CPU of the daemons", spread([one.daemons_cpu for one in ours], "ms", 2)),
    ]
