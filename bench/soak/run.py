"""Drives a soak in laps, each of which ends at rest."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from bench import proxies
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import scratch
from bench.soak import rest
from bench.soak.daemons import WORKERS
from bench.soak.killer import Kill, Killer
from bench.soak.service import IDLE_SECONDS, PROTOCOLS, Service
from bench.threads import alongside
from policyd.heap import CALM_SECONDS

SERVICES = 50
LAPS = 10
POLL_SECONDS = 0.25
STALL_SECONDS = 120
TRIMMING_SECONDS = 2 * CALM_SECONDS
"""The longest from the last wake until policyd gives back its free memory."""


@dataclass
class Soak:
    services: Sequence[Service]
    kills: Sequence[Kill] = ()
    readings: dict[int, rest.Reading] = field(default_factory=dict)
    """By the cycles before each."""
    cgroups: set[Path] = field(default_factory=set)
    """Those that happened to be seen."""
    seconds: float = 0
    log: str = ""

    def cycles(self) -> Counter[str]:
        return sum((service.cycles for service in self.services), Counter())


def run(plan: Plan, killing: bool) -> Soak:
    count, laps = (len(PROTOCOLS), 1) if plan.quick else (SERVICES, LAPS)
    with scratch() as folder:
        soak = Soak(Service.many(count, folder, plan.seed))
        leftovers, began = rest.Leftovers(folder), time.monotonic()
        services = {service.name: service.table() for service in soak.services}
        tables = {"gateway": {"workers": WORKERS}, "limits": {"min_idle_seconds": IDLE_SECONDS}}
        with proxies.wakegate_with(services, folder, tables=tables) as wakegate:
            root = psutil.Process(wakegate.supervisor_pid)
            killer = Killer(root, soak.services, plan.seed, plan.quick) if killing else None
            rest.await_none(partial(leftovers.at_rest, root), "the start")
            for lap in range(1, laps + 1):
                _lap(soak, plan.cycles * lap / laps, wakegate.port, killer, leftovers)
                rest.await_none(partial(leftovers.at_rest, root), "the last request")
                time.sleep(0 if plan.quick else TRIMMING_SECONDS)
                for service in soak.services:
                    service.read_record()
                soak.readings[done := soak.cycles().total()] = rest.read(root, wakegate.state.path)
                print(f"{done:,} cycles in {time.monotonic() - began:.0f} s", file=sys.stderr)
        ports = {wakegate.port, wakegate.tls_port, *(each.own_port or 0 for each in soak.services)}
        rest.await_none(partial(leftovers.at_the_end, ports), "Wakegate's exit")
        soak.kills = killer.kills if killer else ()
        soak.seconds, soak.log = time.monotonic() - began, wakegate.log.read_text(errors="replace")
    return soak


def _lap(
    soak: Soak, goal: float, port: int, killer: Killer | None, leftovers: rest.Leftovers
) -> None:
    visits = [partial(service.keep_visiting, port) for service in soak.services]
    done, rose_at = 0, time.monotonic()
    with alongside([*visits, *(killer.tasks() if killer else ())]) as over:
        while not over.wait(POLL_SECONDS):
            soak.cgroups |= leftovers.cgroups()
            if (now := soak.cycles().total()) >= goal and (not killer or killer.has_struck_each):
                return
            if now > done:
                done, rose_at = now, time.monotonic()
            elif time.monotonic() > rose_at + STALL_SECONDS:
                raise Failure(f"nothing has slept and woken for {STALL_SECONDS} s")
