"""What a wake adds while every slot for automation's observations is stuck on a slow probe."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bench import client, proxies
from bench.apps import stuck
from bench.cases import wake
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import PATIENCE_SECONDS
from bench.report import Result
from policyd.automation.pool import MAX_QUEUED, MAX_RUNNING

PROGRAMS = ()
NAMES = [f"slow{number}" for number in range(MAX_RUNNING + MAX_QUEUED)]
SLOW = {
    "command": [sys.executable, "-S", "-I", stuck.__file__],
    "stateless": True,
    # With such a period, every probe after the first is automation's.
    "ready": {"http": stuck.PROBE, "period": 86400, "timeout": 900},
    "scaling": {
        "enabled": True,
        "horizontal": True,
        "max_copies": 2,
        "singleton_schedules": True,
        "probe_fresh_seconds": 3600,
    },
}


def measure(plan: Plan) -> Result:
    rounds = min(plan.wakes, wake.ROUNDS)
    result = wake.compare("Cold request, observations stuck", _with_slots_stuck, rounds, plan.quick)
    result.notes.append(
        f"Of {len(NAMES)} automated services, the same {MAX_RUNNING} had a probe open through all"
        " the rounds, and the others were not probed."
    )
    return result


@contextmanager
def _with_slots_stuck(app: Sequence[str]) -> Iterator[proxies.Wakegate]:
    others = {name: {**SLOW, "hosts": [_host(name)]} for name in NAMES}
    with proxies.wakegate_for({"command": app}, beside=others) as wakegate:
        before = _once_stuck(wakegate.port)
        yield wakegate
        if (after := _probes(wakegate.port)) != before:
            raise Failure(f"the observations did not stay stuck: from {before} to {after}")


def _once_stuck(port: int) -> dict[str, dict[str, int]]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        probes = _probes(port)
        if [counts["open"] for counts in probes.values() if counts["open"]] == [1] * MAX_RUNNING:
            return probes
        if time.monotonic() > deadline:
            raise Failure(f"there are not {MAX_RUNNING} observations stuck on a probe: {probes}")
        time.sleep(0.1)


def _probes(port: int) -> dict[str, dict[str, int]]:
    return {name: json.loads(client.get(port, "/", {"Host": _host(name)})) for name in NAMES}


def _host(name: str) -> str:
    return f"{name}.example.com"
