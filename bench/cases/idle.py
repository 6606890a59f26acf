"""The memory that a connection takes while it waits for its second request."""

from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from bench import load, peers
from bench.apps import fast
from bench.counters import proportional_mib, resident_kib
from bench.peers import PEERS, Peer
from bench.plan import Plan
from bench.report import Panel, Result, Row, medians, spread
from bench.rounds import alternate
from bench.works import WORKS, Work

PROGRAMS = ("cc", "taskset")
ROUNDS = 3
CONNECTIONS = 15_000
TLS_CONNECTIONS = 2_000
QUICK_CONNECTIONS = 100
MOST_KIB = 3


@dataclass
class Sample:
    kib_each: float
    total_mib: float


def measure(plan: Plan) -> Result:
    rounds = 1 if plan.quick else ROUNDS
    note = f"Idle: rounds: {rounds} for Wakegate and HAProxy, and 1 for the others."
    result = Result(notes=[note])
    further = [PEERS[name] for name in plan.peers if name != "haproxy" and PEERS[name].reads_http]
    for work, connections in (WORKS["get"], CONNECTIONS), (WORKS["tls"], TLS_CONNECTIONS):
        count = QUICK_CONNECTIONS if plan.quick else connections
        sides = {
            peer.title: partial(_sample, peer, work, count)
            for peer in (peers.wakegate(), PEERS["haproxy"], *further)
        }
        title = f"{count:,} idle connections{' with TLS' if work.traffic.tls else ''}"
        result.samples[title] = samples = alternate(sides, rounds, {p.title: 1 for p in further})
        each = {side: [one.kib_each for one in some] for side, some in samples.items()}
        total = {side: [one.total_mib for one in some] for side, some in samples.items()}
        row = _row(f"**{title}**: memory for each", each, "KiB", 2)
        if not work.traffic.tls:
            row.target, row.met = f"at most {MOST_KIB} KiB", median(each["Wakegate"]) <= MOST_KIB
        result.rows += [row, _row("the whole proxy then (PSS)", total, "MiB", 1)]
        result.panels.append(Panel(title, "KiB each", each))
    return result


def _sample(peer: Peer, work: Work, count: int) -> Sample:
    many = replace(work.traffic, connections=count)
    with peer.start(fast.command(), replace(work, traffic=many)) as proxy:
        with load.towards(proxy.port, work.traffic) as warm_up:
            warm_up.exactly(work.traffic.connections)
        before = resident_kib(proxy.pids)
        with load.towards(proxy.port, many) as clients:
            clients.exactly(count)
            sample = Sample(
                (resident_kib(proxy.pids) - before) / count, proportional_mib(proxy.pids)
            )
            clients.exactly(count)  # Fails unless every one of them was still open.
    return sample


def _row(measure: str, sides: dict[str, list[float]], unit: str, digits: int) -> Row:
    ours, theirs = (spread(sides[side], unit, digits) for side in ("Wakegate", "HAProxy"))
    further = {side: sides[side] for side in sides if side not in ("Wakegate", "HAProxy")}
    return Row(measure, ours, f"HAProxy {theirs}", others=medians(further, digits))
