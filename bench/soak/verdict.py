"""Turns a soak into the table's rows, and into a Failure if a promise was broken."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator

from bench.apps.recorder import STOP, THAW
from bench.failure import Failure
from bench.plan import Plan
from bench.report import Panel, Result, Row
from bench.soak import rest
from bench.soak.audit import Audit, Breach
from bench.soak.run import Soak
from bench.soak.service import Service
from policyd.lifecycle.phases import State

CLOSE_SECONDS = 0.01
FLAT_FROM_CYCLES = 10_000
"""In fewer, the history of wakes is still filling after the middle."""
MOST_TOLD = 10


def judge(soak: Soak, plan: Plan, title: str) -> Iterator[Result]:
    """The result comes first, so that it is kept."""
    audit = Audit(soak.kills)
    for service in soak.services:
        audit.add(service.name, service.exchanges, service.entries)
    result = Result(list(_traffic_rows(soak, audit, title)), [_note(soak, plan, title)])
    # These come first: they say why, and each may have refused many requests.
    broken = re.findall(rf".* is {State.FAILED}: .*", soak.log)
    broken += [f"{breach.value}: {words}" for breach, words in audit.breaches]
    broken += re.findall(r"(?m)^.*\nTraceback.*(?:\n .*)*\n.*", soak.log)
    if len(soak.readings) > 2:
        for gauge in rest.MEMORY, rest.DESCRIPTORS, rest.STATE:
            result.panels.append(panel := _panel(soak, gauge))
            result.rows += (rows := list(_growth_rows(soak, panel, gauge, plan)))
            broken += [f"{row.measure} grew by {row.result}" for row in rows if row.met is False]
    result.samples = {"broken": broken, "kills": [kill[:5] for kill in soak.kills]}
    result.samples["warnings"] = re.findall(r".* (?:warning|error): .*", soak.log)
    yield result
    if broken:
        raise Failure("\n".join([f"{len(broken)} promises were broken:", *broken[:MOST_TOLD]]))


def _traffic_rows(soak: Soak, audit: Audit, title: str) -> Iterator[Row]:
    cycles, breaches = soak.cycles(), Counter(breach for breach, _ in audit.breaches)
    exchanges = [exchange for service in soak.services for exchange in service.exchanges]
    yield Row(
        f"**{title}**: {cycles.total():,} cycles",
        f"{len(exchanges):,} requests",
        result=", ".join(f"{breaches[breach]} {breach.value}" for breach in Breach),
        target="none, but by a kill" if soak.kills else "none",
        met=not breaches,
    )
    yield Row("cycles", f"{cycles[STOP]:,} by stopping, {cycles[THAW]:,} by freezing")
    yield Row("requests", _listed(Counter(exchange.caller.title for exchange in exchanges)))
    close = sum(map(_close_calls, soak.services))
    yield Row(f"sent within {1000 * CLOSE_SECONDS:g} ms of a stop signal", f"{close:,}")
    yield Row("longest request", f"{max(exchange.ms for exchange in exchanges):,.0f} ms")
    if soak.kills:
        yield Row("kills", _listed(Counter(kill.role for kill in soak.kills)))
    for excuse, count in audit.excuses.most_common():
        yield Row(excuse.value, f"{count:,}")


def _close_calls(service: Service) -> int:
    stops = [entry.at for entry in service.entries if entry.event == STOP]
    times = (exchange.sent_at for exchange in service.exchanges)
    return sum(bisect(stops, t - CLOSE_SECONDS) < bisect(stops, t + CLOSE_SECONDS) for t in times)


def _panel(soak: Soak, gauge: rest.Gauge) -> Panel:
    sides: dict[str, list[float]] = {}
    for reading in soak.readings.values():
        for (read, side), value in reading.items():
            if read == gauge:
                sides.setdefault(side, []).append(value)
    return Panel(gauge.title, gauge.unit, sides, cycles=list(soak.readings))


def _growth_rows(soak: Soak, panel: Panel, gauge: rest.Gauge, plan: Plan) -> Iterator[Row]:
    for side, values in panel.sides.items():
        growth = rest.growth(values)
        allowed = rest.allowed_growth(gauge, side, any(kill.role == side for kill in soak.kills))
        yield Row(
            f"{gauge.title.lower()}: {side}",
            f"{values[0]:,.0f} {gauge.unit} at first, {values[-1]:,.0f} at last",
            result=f"{growth:+,.0f}",
            target=f"at most +{allowed:,}",
            met=growth <= allowed if plan.cycles >= FLAT_FROM_CYCLES else None,
        )


def _note(soak: Soak, plan: Plan, title: str) -> str:
    return (
        f"{title}: {len(soak.services)} services for {soak.seconds:.0f} s, with seed {plan.seed}."
        f" No process, port or cgroup was left; {len(soak.cgroups):,} cgroups were seen."
    )


def _listed(counts: Counter[str]) -> str:
    return "; ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))
