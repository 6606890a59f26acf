"""Whether any request fails or is repeated while services are scaled and released."""

import itertools
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from bench import proxies, steady
from bench.apps import numbered
from bench.callers import Caller, Exchange, Grpc, Http1, Http1Anew
from bench.failure import Failure
from bench.plan import Plan
from bench.programs import PATIENCE_SECONDS, scratch
from bench.report import Result, Row
from bench.rounds import percentile

PROGRAMS = ()
CHANGES = 50
CYCLE = ("out", "deploy", "in", "reload", "out", "reload", "in", "deploy")
COPIES = {"out": 3, "in": 1}
CALLERS: dict[str, Sequence[type[Caller]]] = {"http": [*7 * [Http1], Http1Anew], "grpc": 8 * [Grpc]}
LEAST_REPLIES = 20
"""After a change, to show which copies serve."""


@dataclass
class App:
    protocol: str
    record: Path
    exchanges: list[Exchange] = field(default_factory=list)
    pids: set[int] = field(default_factory=set)

    @property
    def host(self) -> str:
        return f"{self.protocol}.example.com"

    def table(self, version: int) -> dict[str, object]:
        return {
            "command": [sys.executable, "-I", numbered.__file__, self.protocol, str(self.record)],
            "protocol": self.protocol,
            "hosts": [self.host],
            "env": {"VERSION": str(version)},
            "stateless": True,
            "scaling": {"singleton_schedules": True},
        }


@dataclass
class Tally:
    requests: int
    failed: int
    repeated: int
    first_fault: str
    changing_ms: dict[int, float]
    calm_ms: dict[int, float]
    """Both by percentile."""


def measure(plan: Plan) -> Result:
    changes = list(itertools.islice(itertools.cycle(CYCLE), 4 if plan.quick else CHANGES))
    with scratch() as folder:
        apps = [App(protocol, folder / f"{protocol}.record") for protocol in CALLERS]
        with proxies.wakegate_with(_tables(apps, 0), folder) as wakegate, ExitStack() as loads:
            for app in apps:
                callers = [kind(wakegate.port, app.host) for kind in CALLERS[app.protocol]]
                app.exchanges = loads.enter_context(steady.load(callers))
                _check_pool(app, "the start", copies=1, version=0)
            began = time.monotonic()
            _make(changes, wakegate, apps)
            ended = time.monotonic()
            time.sleep(0.5 if plan.quick else ended - began)
        tallies = {CALLERS[app.protocol][0].title: _tally(app, began, ended) for app in apps}

    faults = [f"{name}: {t.first_fault}." for name, t in tallies.items() if t.first_fault]
    if plan.quick and faults:  # It has no verdict to show them by.
        raise Failure(" ".join(faults))
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(changes).items())
    note = f"Changes: each service had {kinds}, in {ended - began:.0f} s."
    rows = [row for name, tally in tallies.items() for row in _rows(len(changes), name, tally)]
    return Result(rows, [" ".join([note, *faults])], dict(tallies))


def _tables(apps: list[App], version: int) -> proxies.Tables:
    return {app.protocol: app.table(version) for app in apps}


def _make(changes: list[str], wakegate: proxies.Wakegate, apps: list[App]) -> None:
    copies, version = 1, 0
    for change in changes:
        copies = COPIES.get(change, copies)
        if change == "reload":
            version += 1
            wakegate.reload_with(_tables(apps, version))
        for app in apps:
            if change == "deploy":
                wakegate.do("deploy", app.protocol)
            elif change in COPIES:
                wakegate.do("scale", app.protocol, f"--copies={copies}")
            _check_pool(app, change, copies, version)


def _check_pool(app: App, change: str, copies: int, version: int) -> None:
    """The replies must show that the change was made, and was whole when its command ended."""
    before, replies = app.pids, _next_replies(app, copies)
    app.pids = {reply.pid for reply in replies}
    kept = min(len(before), copies) if change in COPIES else 0
    versions = {reply.label for reply in replies}
    if (len(app.pids), len(app.pids & before), versions) != (copies, kept, {str(version)}):
        raise Failure(
            f"{app.protocol}: after {change!r}, {copies} copies of version {version} should serve,"
            f" {kept} of them from {before}; the replies came from {app.pids}, of {versions}"
        )
    if left := [pid for pid in before - app.pids if psutil.pid_exists(pid)]:
        raise Failure(f"{app.protocol}: after {change!r}, the removed copies {left} still run")


def _next_replies(app: App, copies: int) -> list[Exchange]:
    """Enough to have heard from so many copies, unless the patience runs out."""
    known, now = len(app.exchanges), time.monotonic()
    while True:
        replies = [e for e in app.exchanges[known:] if e.sent_at > now and not e.fault]
        enough = len(replies) >= LEAST_REPLIES and len({e.pid for e in replies}) >= copies
        if enough or time.monotonic() > now + PATIENCE_SECONDS:
            return replies
        time.sleep(0.02)


def _tally(app: App, began: float, ended: float) -> Tally:
    seen = Counter(map(int, app.record.read_text().split()))
    failed = [
        f"request {each.number} failed: {each.detail or 'the app has no record of it'}"
        for each in app.exchanges
        if each.fault or not seen[each.number]
    ]
    repeated = [f"the app got request {number} {n} times" for number, n in seen.items() if n > 1]
    changing = [each.ms for each in app.exchanges if began <= each.sent_at < ended]
    calm = [each.ms for each in app.exchanges if each.sent_at >= ended]
    latencies = ({at: percentile(ms, at) for at in (50, 99, 100)} for ms in (changing, calm))
    first = next(iter(failed + repeated), "")
    return Tally(len(changing), len(failed), len(repeated), first, *latencies)


def _rows(changes: int, protocol: str, tally: Tally) -> list[Row]:
    def latency(measure: str, at: int) -> Row:
        ours, calm = tally.changing_ms[at], tally.calm_ms[at]
        return Row(measure, f"{ours:.1f} ms", f"calm {calm:.1f} ms", f"{ours - calm:+.1f} ms")

    headline = Row(
        f"**{changes} changes under load**: {protocol}",
        f"{tally.requests:,} requests",
        result=f"{tally.failed} failed, {tally.repeated} repeated",
        target="none",
        met=not (tally.failed or tally.repeated),
    )
    return [headline, latency("worst latency", 100), latency("at p99", 99)]
