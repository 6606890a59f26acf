"""What each kind of work costs each proxy, with the app awake: CPU, rate, latency and memory."""

import operator
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench import client, load, peers
from bench.apps import fast
from bench.counters import cpu_seconds, proportional_mib
from bench.failure import Failure
from bench.peers import PEERS, Peer
from bench.plan import Plan
from bench.programs import LOOPBACK
from bench.report import Panel, Result, Row, medians, spread
from bench.rounds import alternate, compare_medians
from bench.works import GIB, WORKS, Work

PROGRAMS = ("cc", "taskset")
OURS, RIVAL = "Wakegate", "HAProxy"
WARM_UP_SHARE = 0.2
MOST_TIMES_P99 = 1.25


@dataclass
class Sample:
    cpu: float
    """Microseconds a request or a message, or milliseconds a GiB."""
    requests_a_second: float
    busy_percent: float
    memory_mib: float
    p50_ms: float = 0
    p99_ms: float = 0


def measure(plan: Plan) -> Iterator[Result]:
    """Gives the result so far after each work."""
    note = (
        f"CPU: rounds: {plan.rounds} for Wakegate and HAProxy, and {plan.further_rounds} for the"
        f" others, each with a new proxy: {plan.seconds} s flat out, and {plan.latency_seconds} s"
        " at half of HAProxy's top rate."
    )
    result = Result(notes=[note])
    for name in plan.works:
        print(f"  {name}", file=sys.stderr)
        work = WORKS[name]
        rate = _top_rate(work, plan) / 2 if plan.latency_seconds else 0
        result.samples[name] = samples = _rounds(work, plan, rate)
        _add(result, work, samples, rate)
        yield result


def _top_rate(work: Work, plan: Plan) -> float:
    """HAProxy's. It is found first, since every round must have the same fixed rate."""
    launches = range(1 if plan.quick else 3)
    rival = PEERS["haproxy"]
    return median(_sample(rival, work, plan.seconds / 3).requests_a_second for _ in launches)


def _rounds(work: Work, plan: Plan, rate: float) -> dict[str, list[Sample]]:
    before = [peers.wakegate("Wakegate before", plan.before)] if plan.before else []
    further = [PEERS[name] for name in plan.peers if name != "haproxy" and PEERS[name].can_do(work)]
    sides = {
        peer.title: partial(_sample, peer, work, plan.seconds, rate, plan.latency_seconds)
        for peer in (peers.wakegate(), *before, PEERS["haproxy"], *further)
    }
    return alternate(sides, plan.rounds, {peer.title: plan.further_rounds for peer in further})


def _sample(
    peer: Peer, work: Work, seconds: float, rate: float = 0, latency_seconds: float = 0
) -> Sample:
    traffic = work.traffic
    try:
        with peer.start(fast.command(), work) as proxy, load.towards(proxy.port, traffic) as run:
            run.exactly(traffic.at_once)  # Wakes the app, and opens the connections.
            time.sleep(peer.rests_seconds)
            run.flat_out(WARM_UP_SHARE * seconds)
            before = cpu_seconds(proxy.pids)
            spell = run.flat_out(seconds)
            used = cpu_seconds(proxy.pids) - before
            each = used / spell.requests
            sample = Sample(
                cpu=1e3 * each * GIB / max(traffic.up, traffic.down) if work.bulk else 1e6 * each,
                requests_a_second=spell.requests / spell.seconds,
                busy_percent=100 * used / spell.seconds,
                memory_mib=proportional_mib(proxy.pids),
            )
            if rate:
                paced = run.at_rate(rate, latency_seconds)
                sample.p50_ms, sample.p99_ms = paced.p50_ms, paced.p99_ms
            if peer.reads_http:
                _check(peer, proxy.port, work, spell.requests + round(rate * latency_seconds))
    except Failure as failure:
        raise Failure(f"{peer.title}, {work.title}: {failure}") from None
    return sample


def _check(peer: Peer, port: int, work: Work, requests: int) -> None:
    """No proxy may win by doing less, or lose by connecting to the app again and again."""
    traffic = work.traffic
    if work.app_protocol == "grpc":
        fast.check_grpc(port)
    # In the clear, nginx speaks only one version of HTTP on a port.
    elif work.app_protocol == "http" and (traffic.tls or traffic.protocol == "http1"):
        facts = fast.facts(port, traffic.tls)
        if facts.forwarded != [LOOPBACK, "https" if traffic.tls else "http", client.HOST]:
            raise Failure(f"the app got wrong forwarding headers: {facts.forwarded}")
        afresh = traffic.at_once if peer.rests_seconds else 0  # No write goes on a stale one.
        if facts.connections > 2 * traffic.at_once + afresh + requests / 1000:
            raise Failure(f"the app got {facts.connections} connections for {requests} requests")


def _add(result: Result, work: Work, samples: dict[str, list[Sample]], rate: float) -> None:
    def row(measure: str, figure: str, unit: str, digits: int, most: float = 0) -> None:
        sides = {side: [getattr(one, figure) for one in some] for side, some in samples.items()}
        # A direct connection has no CPU or memory to show.
        sides = {side: values for side, values in sides.items() if any(values)}
        ours, theirs = sides[OURS], sides[RIVAL]
        row = Row(measure, spread(ours, unit, digits), f"{RIVAL} {spread(theirs, unit, digits)}")
        row.others = medians({s: sides[s] for s in sides if s not in (OURS, RIVAL)}, digits)
        if most:
            ratio, low, high = compare_medians(ours, theirs, operator.truediv)
            row.result = f"{ratio:.2f} times [{low:.2f}, {high:.2f}]"
            row.target, row.met = f"at most {most} times", ratio <= most
        result.rows.append(row)
        if figure != "busy_percent":
            result.panels.append(Panel(work.title, unit, sides, sheet=figure))

    unit = f"{'ms' if work.bulk else 'µs'} a {work.unit}"
    row(f"**{work.title}**: CPU", "cpu", unit, 1, work.most_times_haproxy)
    moved = "MiB" if work.bulk else f"{work.unit}s"  # Each request of bulk moves one.
    row("top rate", "requests_a_second", f"{moved} a second", 0)
    row("with the proxy's core busy", "busy_percent", "%", 0)
    row("memory (PSS)", "memory_mib", "MiB", 1)
    if rate:
        row(f"p50 at {rate:,.0f} a second", "p50_ms", "ms", 3)
        row("p99 at that rate", "p99_ms", "ms", 3, MOST_TIMES_P99)
