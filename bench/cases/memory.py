"""How much a proxy grows while a fast sender feeds a slow receiver."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import client, cores
from bench.apps import bulk
from bench.counters import peak_memory_mib, reset_peak_memory
from bench.failure import Failure
from bench.peers import PEERS, Peer, wakegate
from bench.plan import Plan
from bench.report import Result, Row, spread
from bench.rounds import alternate
from bench.works import WORKS

PROGRAMS = ("haproxy", "taskset")
SIDES = wakegate(), PEERS["haproxy"]
ROUNDS = 3
SIZE_MIB = 1024
QUICK_SIZE_MIB = 32
GROWTH_LIMIT_MIB = 10


@dataclass
class Sample:
    before_mib: float
    growth_mib: float
    seconds: float


def measure(plan: Plan) -> Result:
    rounds, mib = (1, QUICK_SIZE_MIB) if plan.quick else (ROUNDS, SIZE_MIB)
    result = Result(notes=[f"Memory: rounds: {rounds}, each with newly started proxies."])
    for direction, transfer in {"upload": _upload, "download": _download}.items():
        sides = {peer.title: partial(_sample, peer, transfer, mib) for peer in SIDES}
        with cores.confined_to([cores.other()]):
            result.samples[direction] = samples = alternate(sides, rounds)
        ours = [sample.growth_mib for sample in samples["Wakegate"]]
        theirs = [sample.growth_mib for sample in samples["HAProxy"]]
        row = Row(
            measure=f"**Memory added**: {mib:,} MiB {direction}, slow receiver",
            wakegate=spread(ours, "MiB", 2),
            baseline=f"HAProxy {spread(theirs, 'MiB', 2)}",
            result=f"{max(ours):.2f} MiB at worst",
            target=f"under {GROWTH_LIMIT_MIB} MiB",
            met=max(ours) < GROWTH_LIMIT_MIB,
        )
        result.rows.append(row)
    return result


def _sample(peer: Peer, transfer: Callable[[int, int], int], mib: int) -> Sample:
    # HAProxy is set up as for small bodies, which is when it takes the least memory.
    with peer.start([sys.executable, "-I", bulk.__file__], WORKS["get"]) as proxy:
        client.get(proxy.port, "/")  # Wakes the app. With no body, it makes no buffer grow.
        reset_peak_memory(proxy.relay_pids)
        before, began = peak_memory_mib(proxy.relay_pids), time.monotonic()
        correct = transfer(proxy.port, mib)
        if correct != mib * bulk.MIB:
            raise Failure(f"only {correct} of {mib * bulk.MIB} bytes arrived unchanged")
        return Sample(before, peak_memory_mib(proxy.relay_pids) - before, time.monotonic() - began)


def _upload(port: int, mib: int) -> int:
    length = {"Content-Length": str(mib * bulk.MIB)}
    with client.request(port, "PUT", "/", length, bulk.blocks(mib)) as response:
        return int(response.read())


def _download(port: int, mib: int) -> int:
    with client.request(port, "GET", f"/{mib}") as response:
        return bulk.receive_slowly(response.read, mib)
