"""A simulated week of a large fleet with a faulty provider, and the time that a cycle takes."""

import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import trio

from bench.failure import Failure
from bench.plan import Plan
from bench.report import Result, Row, spread
from policyd.fleet.cluster import Kind, Survey
from policyd.fleet.providers.interface import Machine, Order
from policyd.fleet.reconciler import Reconciler
from policyd.fleet.simulation.cluster import PretendCluster
from policyd.fleet.simulation.conditions import Chance, Conditions
from policyd.fleet.simulation.demand import HOUR, Step, Trace, bursty
from policyd.fleet.simulation.outcome import Outcome, fixed_fleet
from policyd.fleet.simulation.provider import PretendProvider
from policyd.fleet.simulation.run import Simulation
from policyd.lifecycle.words import counted, duration
from policyd.settings.fleet import FleetSettings
from policyd.store import Journal

PROGRAMS: tuple[str, ...] = ()
HOSTS, SLOTS = 1000, 20
TARGET_CYCLE_MS = 100
GROWTH_SECONDS = 120
FAULTY = Conditions(
    boot_seconds=(60, 180),
    lag_seconds=90,
    refusals=0.05,
    lost_replies=0.05,
    never_join=0.02,
    go_silent=0.03,
    failed_releases=0.05,
    restarts=0.002,
)
FAULTS = ("refusals", "lost_replies", "never_join", "go_silent", "failed_releases", "restarts")


class SellsTwice(PretendProvider):
    """It starts two machines for an order."""

    async def acquire(self, order: Order) -> Machine:
        await super().acquire(replace(order, host=f"{order.host}twin"))
        return await super().acquire(order)


class HidesUse(PretendCluster):
    async def survey(
        self, slots_per_host: int, bought: Collection[str], recalled: Sequence[Kind]
    ) -> Survey:
        nodes, waiting, _ = await super().survey(slots_per_host, bought, recalled)
        return Survey([node._replace(used=0) for node in nodes], waiting)


class KeepsBilling(PretendProvider):
    """It stops listing a machine that it was asked to end, and does no more."""

    async def release(self, machine: Machine) -> None:
        self.books.billing[machine.host].tag = "lost"


class Check(NamedTuple):
    name: str
    breaches: Callable[[Outcome, FleetSettings], int]
    sabotage: Callable[[Simulation], Simulation]


CHECKS = (
    Check(
        "hosts billing beyond max",
        lambda outcome, settings: max(outcome.most_hosts - settings.max, 0),
        lambda simulation: replace(simulation, provider_kind=SellsTwice),
    ),
    Check(
        "busy hosts shed",
        lambda outcome, _: outcome.shed_busy,
        lambda simulation: replace(simulation, cluster_kind=HidesUse),
    ),
    Check(
        "hosts leaked",
        lambda outcome, _: outcome.billing_at_end,
        lambda simulation: replace(simulation, provider_kind=KeepsBilling),
    ),
)


def measure(plan: Plan) -> Result:
    hosts, days = (20, 1) if plan.quick else (HOSTS, 7)
    demand, simulation = bursty(hosts * SLOTS, FAULTY.seed, days), faulty(hosts)
    if plan.quick:  # So that each fault strikes even in a small fleet.
        simulation.conditions = harsh(FAULTY.seed)
    week = simulation.run(then_idle(demand, hosts))
    if lacking := [fault for fault in FAULTS if not week.faults[fault]]:
        raise Failure(f"these faults never struck: {', '.join(lacking)}")
    result = Result()
    for check in CHECKS:
        found, caught = check.breaches(week, simulation.settings), sabotaged(check)
        if found and plan.quick:
            raise Failure(f"{check.name}: {found}")
        if not caught:
            raise Failure(f"the check for {check.name} misses a fault that was put in")
        row = Row(f"fleet: {check.name}", str(found), f"sabotaged: {caught}", "", "0", not found)
        result.rows.append(row)
    result.rows += _comparison(week, demand)
    cycles = trio.run(_time_cycles, hosts, 10 if plan.quick else 200)
    name, target = f"fleet: a cycle at {hosts:,} hosts", f"each under {TARGET_CYCLE_MS} ms"
    result.rows.append(
        Row(name, spread(cycles, "ms"), "", "", target, max(cycles) < TARGET_CYCLE_MS)
    )
    faults = ", ".join(f"{week.faults[fault]:,} {fault.replace('_', ' ')}" for fault in FAULTS)
    result.notes.append(
        f"The fleet bought {week.bought:,} hosts in {counted(days, 'simulated day')}, with at most"
        f" {week.most_hosts:,} billing and max = {hosts}. Faults: {faults}."
    )
    result.samples = {
        "cycle_ms": cycles,
        "host_hours": week.host_hours,
        "faults": dict(week.faults),
    }
    return result


def faulty(hosts: int, conditions: Conditions = FAULTY) -> Simulation:
    """`max` has no margin over the peak, so that the fleet presses against it."""
    at_once = max(hosts // 10, 1)
    settings = FleetSettings(max=hosts, headroom_min=hosts, max_concurrent_provisions=at_once)
    return Simulation(settings, conditions)


def harsh(seed: int) -> Conditions:
    calls = replace(FAULTY, refusals=0.2, lost_replies=0.2, failed_releases=0.2, restarts=0.02)
    return replace(calls, seed=seed, never_join=0.2, go_silent=0.5)


def then_idle(demand: Trace, hosts: int) -> Trace:
    """With time to give every host back, one in a cycle. What bills after that has leaked."""
    idle = 2 * HOUR + hosts * FleetSettings().reconcile_interval * 1.5
    return Trace([*demand.steps, Step(demand.seconds, 0)], demand.seconds + idle)


def sabotaged(check: Check) -> int:
    """What the check finds in a small fleet whose provider or cluster breaks its word."""
    demand = Trace([Step(0, 20 * SLOTS), Step(HOUR, 10 * SLOTS)], 2 * HOUR)
    simulation = check.sabotage(faulty(20, harsh(1)))
    return check.breaches(simulation.run(then_idle(demand, 20)), simulation.settings)


def _comparison(week: Outcome, demand: Trace) -> list[Row]:
    fixed, waits = fixed_fleet(demand, SLOTS).host_hours, week.waits
    p95, longest = (duration(waits.percentile(percent)) for percent in (95, 100))
    return [
        Row(
            "fleet: host-hours",
            f"{week.host_hours:,.0f}",
            f"fixed for the peak {fixed:,.0f}",
            f"{week.host_hours / fixed:.0%} of it",
        ),
        Row(
            "fleet: a slot's wait for room",
            f"mean {duration(waits.mean)}, 95% within {p95}, longest {longest}",
            "fixed for the peak 0 s",
            f"{waits.share_that_waited:.0%} waited",
        ),
    ]


async def _time_cycles(hosts: int, count: int) -> list[float]:
    """Every host turns idle or busy between two cycles, so each cycle writes every row."""
    chance = Chance(Conditions(call_seconds=0, boot_seconds=(0, 0)))
    settings = FleetSettings(provider="simulated", floor=hosts, max_concurrent_provisions=hosts)
    cluster, cycles = PretendCluster(chance, SLOTS), []
    # Not /tmp, which may be in memory.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        closing(Journal(Path(folder, "journal.db"))) as journal,
    ):
        async with trio.open_nursery() as nursery:
            reconciler = Reconciler(journal, time.time)
            reconciler.configure(settings, PretendProvider(chance, cluster, nursery), cluster)
            nursery.start_soon(reconciler.run)
            deadline = trio.current_time() + GROWTH_SECONDS
            while reconciler.tally().slots < hosts * SLOTS:
                if trio.current_time() > deadline:
                    raise Failure(f"the fleet did not grow to {hosts} hosts: {reconciler.reason}")
                await trio.sleep(0.1)
                await reconciler.cycle()
            for _, used in zip(range(count), cycle((hosts, 0)), strict=False):
                cluster.want(used)
                began = time.perf_counter()
                await reconciler.cycle()
                journal.sync()
                cycles.append((time.perf_counter() - began) * 1000)
                if reconciler.tally().used != used:
                    raise Failure("a cycle did not see the use that had changed")
            nursery.cancel_scope.cancel()
    return cycles
