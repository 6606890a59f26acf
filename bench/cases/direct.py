"""What a direct route carries, beside the same path with no proxy, and the gateway's relay."""

import json
import operator
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import cores, proxies
from bench.counters import cpu_seconds
from bench.failure import Failure
from bench.inside import in_host
from bench.plan import Plan
from bench.programs import output_of
from bench.report import Result, Row, spread
from bench.rounds import alternate, compare_medians
from hosts.host import wait_for

PROGRAMS = ("taskset",)
ROUNDS = 9
SECONDS = 2
QUICK_LOAD = "--bytes=64M"
REST_SECONDS = 0.3
"""For the daemons to finish starting, and iperf3 to listen again after its last caller."""
LEAST_PERCENT = 90
MOST_GATEWAY_PERCENT = 0.1
"""Of a core: room for a timer, and none for traffic."""
CLIENT_NET, COPY_NET = "10.2.0", "10.3.0"
"""In each, the host is .1 and the namespace .2."""
COPY_PORT = 5201
ROUTED, PLAIN, RELAYED = "direct route", "no proxy", "relay"


@dataclass
class Sample:
    gigabits_a_second: float
    gateway_percent: float
    """Of a core."""
    daemons_percent: float


def measure(plan: Plan) -> Result:
    rounds, load = (1, QUICK_LOAD) if plan.quick else (ROUNDS, f"--time={SECONDS}")
    samples = in_host("bare", partial(_samples, rounds, load))
    routed, relayed = (_rows(side, samples) for side in (ROUTED, RELAYED))
    rate, gateway, _ = routed
    rate.target = f"at least {LEAST_PERCENT}%"
    rate.met = _percent_of_plain(ROUTED, samples)[0] >= LEAST_PERCENT
    gateway.target = f"none (under {MOST_GATEWAY_PERCENT}%)"
    gateway.met = max(one.gateway_percent for one in samples[ROUTED]) < MOST_GATEWAY_PERCENT
    return Result([*routed, *relayed], [f"Direct: rounds: {rounds}."], dict(samples))


def _samples(rounds: int, load: str) -> dict[str, list[Sample]]:
    _add_namespace("client", CLIENT_NET)
    _add_namespace("copy", COPY_NET)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    server = _iperf3("copy", cores.MEASURED, "--server", f"--port={COPY_PORT}")
    subprocess.Popen(server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: output_of(["ss", "--net=copy", "-Htl"]), "iperf3 to listen")
    sides = {
        ROUTED: partial(_through, load, direct=True),
        PLAIN: partial(_plain, load),
        RELAYED: partial(_through, load, direct=False),
    }
    return alternate(sides, rounds)


def _add_namespace(name: str, net: str) -> None:
    for words in (
        f"netns add {name}",
        f"link add to-{name} up type veth peer name eth0 netns {name}",
        f"address add {net}.1/24 dev to-{name}",
        f"-n {name} address add {net}.2/24 dev eth0",
        f"-n {name} link set eth0 up",
        f"-n {name} route add default via {net}.1",
    ):
        output_of(["ip", *words.split()])


def _iperf3(namespace: str, core: int, *flags: str) -> list[str]:
    return cores.on(core, ["ip", "netns", "exec", namespace, "iperf3", *flags])


def _through(load: str, direct: bool) -> Sample:
    with proxies.wakegate_for_tcp(f"{COPY_NET}.2:{COPY_PORT}", direct) as wakegate:
        wakegate.do("wake", "app")
        if direct:
            wait_for(lambda: " dnat " in output_of(["nft", "list", "ruleset"]), "the route")
        return _transfer(f"{CLIENT_NET}.1", wakegate.port, load, wakegate.relay_pids, wakegate.pids)


def _plain(load: str) -> Sample:
    # A table that outlived policyd would make the baseline pay for connection tracking too.
    output_of(["nft", "flush", "ruleset"])
    return _transfer(f"{COPY_NET}.2", COPY_PORT, load)


def _transfer(
    ip: str, port: int, load: str, gateway: Sequence[int] = (), daemons: Sequence[int] = ()
) -> Sample:
    client = _iperf3("client", cores.other(), f"--client={ip}", f"--port={port}", load, "--json")
    time.sleep(REST_SECONDS)
    before = cpu_seconds(gateway), cpu_seconds(daemons)
    report = json.loads(output_of(client))
    used = cpu_seconds(gateway) - before[0], cpu_seconds(daemons) - before[1]
    if "error" in report:
        raise Failure(f"iperf3 to {ip}:{port}: {report['error']}")
    received = report["end"]["sum_received"]
    if not received["bytes"]:
        raise Failure(f"iperf3 to {ip}:{port}: nothing arrived")
    percents = (100 * seconds / received["seconds"] for seconds in used)
    return Sample(received["bits_per_second"] / 1e9, *percents)


def _rates(samples: list[Sample]) -> list[float]:
    return [one.gigabits_a_second for one in samples]


def _percent_of_plain(side: str, samples: dict[str, list[Sample]]) -> list[float]:
    ratios = compare_medians(_rates(samples[side]), _rates(samples[PLAIN]), operator.truediv)
    return [100 * ratio for ratio in ratios]


def _rows(side: str, samples: dict[str, list[Sample]]) -> list[Row]:
    ours, theirs = (spread(_rates(samples[name]), "Gbit/s") for name in (side, PLAIN))
    share = "{:.0f}% [{:.0f}, {:.0f}]".format(*_percent_of_plain(side, samples))
    gateway = [one.gateway_percent for one in samples[side]]
    daemons = [one.daemons_percent for one in samples[side]]
    return [
        Row(f"**Throughput**: {side}", ours, f"{PLAIN} {theirs}", share),
        Row("CPU of the gateway", spread(gateway, "% of a core", 2)),
        Row("CPU of all the daemons", spread(daemons, "% of a core", 2)),
    ]
