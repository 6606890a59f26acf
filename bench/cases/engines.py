"""How much longer a wake takes than the engine's own start, a tight poll and the same request."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench import proxies
from bench.apps import instant
from bench.counters import cpu_seconds
from bench.inside import in_host
from bench.plan import Plan
from bench.programs import LOOPBACK
from bench.report import Result, Row, added, spread
from bench.rounds import alternate
from bench.twins import Twins
from bench.twins.containers import Containers
from bench.twins.units import SocketActivation, Units
from hosts.host import wait_for

PROGRAMS = ()
MOST_ADDED_MS = 10
REST_SECONDS = 0.1
"""Before each start, so that none shares the cores with the end of the last."""
OURS, BY_HAND, ACTIVATED = "Wakegate", "by hand", "socket activation"


@dataclass
class Subject:
    name: str
    host: str
    twins: Callable[[], Twins]
    rounds: int
    """As many as take about a minute."""


@dataclass
class Sample:
    """In milliseconds, from the moment that the client wants a reply."""

    until_reply: float
    daemons_cpu: float


SUBJECTS = [
    Subject("Docker container", "docker", Containers, 60),
    Subject("Docker image", "docker", partial(Containers, from_image=True), 60),
    Subject("Podman container", "podman", Containers, 60),
    Subject("systemd unit", "systemd", Units, 100),
]


def measure(plan: Plan) -> Result:
    result, notes = Result(), []
    for subject in SUBJECTS:
        rounds = 1 if plan.quick else subject.rounds
        version, samples = in_host(subject.host, partial(_samples, subject, rounds))
        result.rows += _rows(subject.name, samples)
        result.samples[subject.name] = samples
        notes.append(f"{subject.name} {rounds} ({version})")
    result.notes.append(f"Engines: rounds: {', '.join(notes)}.")
    return result


def _samples(subject: Subject, rounds: int) -> tuple[str, dict[str, list[Sample]]]:
    twins = subject.twins()
    with proxies.wakegate_for(twins.keys) as wakegate:
        front = LOOPBACK, wakegate.port
        sides = {
            OURS: partial(_cold, front, wakegate.put_to_sleep, pids=wakegate.pids),
            BY_HAND: partial(_cold, twins.address, twins.stop, start=twins.start),
        }
        if isinstance(twins, Units):
            activation = SocketActivation()
            sides[ACTIVATED] = partial(_cold, activation.address, activation.stop)
        if "image" in twins.keys:
            sides[OURS]()  # The first wake makes the container.
        return twins.version, alternate(sides, rounds)


def _cold(
    address: instant.Address,
    stop: Callable[[], None],
    start: Callable[[], None] = lambda: None,
    pids: Sequence[int] = (),
) -> Sample:
    wait_for(lambda: not instant.processes(), "every app to be gone")
    time.sleep(REST_SECONDS)
    cpu, began = cpu_seconds(pids), time.monotonic()
    start()
    instant.call(address)
    sample = Sample(1000 * (time.monotonic() - began), 1000 * (cpu_seconds(pids) - cpu))
    stop()
    return sample


def _rows(name: str, samples: dict[str, list[Sample]]) -> list[Row]:
    times = {side: [one.until_reply for one in taken] for side, taken in samples.items()}
    headline = added(f"**Wake**: {name}", times[OURS], BY_HAND, times[BY_HAND])
    headline.target = f"at most {MOST_ADDED_MS} ms"
    headline.met = median(times[OURS]) - median(times[BY_HAND]) <= MOST_ADDED_MS
    rows = [headline]
    if ACTIVATED in times:
        rows.append(added(f"beside {ACTIVATED}", times[OURS], "socket-proxyd", times[ACTIVATED]))
    cpu = [one.daemons_cpu for one in samples[OURS]]
    return [*rows, Row("CPU of the daemons", spread(cpu, "ms"))]
