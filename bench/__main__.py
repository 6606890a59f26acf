"""`python -m bench`"""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Callable, Collection, Iterator

from bench import machine, packages, plots, programs, report
from bench.cases import (
    asleep,
    changes,
    cpu,
    direct,
    engines,
    fleet,
    held,
    idle,
    kills,
    memory,
    observed,
    previews,
    routes,
    soak,
    thaw,
    wake,
    watched,
)
from bench.failure import Failure
from bench.peers import PEERS
from bench.plan import Plan
from bench.works import WORKS
from hosts.host import HostError, Unavailable

CASES = {
    "wake": wake,
    "held": held,
    "asleep": asleep,
    "routes": routes,
    "idle": idle,
    "cpu": cpu,
    "memory": memory,
    "thaw": thaw,
    "engines": engines,
    "direct": direct,
    "changes": changes,
    "soak": soak,
    "kills": kills,
    "observed": observed,
    "previews": previews,
    "fleet": fleet,
    "watched": watched,
}
WITH_PEERS = {"cpu", "idle"}
QUICK = {
    "wakes": 2,
    "rounds": 1,
    "further_rounds": 1,
    "seconds": 0.03,
    "latency_seconds": 0.03,
    "cycles": 5,
}

Measure = Callable[[Plan], report.Result | Iterator[report.Result]]
"""A long case gives its result so far, again and again."""


def main() -> None:
    names, plan = _options()
    cases = {name: CASES[name] for name in names or CASES}
    needed = {program for case in cases.values() for program in case.PROGRAMS}
    if cases.keys() & WITH_PEERS:
        needed |= {each for name in ("haproxy", *plan.peers) for each in PEERS[name].programs}
    programs.allow_many_files()
    packages.require(sorted(needed))
    description = machine.describe(sorted(needed))
    folder = report.new_folder(plan.quick)
    results: dict[str, report.Result] = {}
    try:
        for name, case in cases.items():
            print(f"Measuring {name}...", file=sys.stderr)
            for so_far in _measure(name, case.measure, plan):
                results[name] = so_far
                report.save(folder, results, description, plan.quick)
    finally:  # A case that fails does not take the finished ones with it.
        if results:
            print(report.markdown(results, description, plan.quick))
            plots.draw(folder)
            print(f"Wrote {folder}", file=sys.stderr)


def _measure(name: str, measure: Measure, plan: Plan) -> Iterator[report.Result]:
    try:
        outcome = measure(plan)
        yield from [outcome] if isinstance(outcome, report.Result) else outcome
    except Unavailable as lack:
        reason = f"The case {name} runs in a throwaway host, but {lack}"
        if os.environ.get("CI") == "true":
            raise Failure(reason) from None
        yield report.Result(notes=[f"{reason}. It was left out."])


def _options() -> tuple[list[str], Plan]:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description="Measure Wakegate beside its peers."
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; by default all")
    add("--quick", action="store_true", help="only show that the cases run")
    add("--wakes", type=_at_least(1, int), default=300, help="rounds of the case wake")
    add = parser.add_argument_group("for the case cpu").add_argument
    add("--works", type=_some_of(WORKS), default=[*WORKS], help=",".join(WORKS))
    add(
        "--peers",
        type=_some_of(PEERS),
        default=[*PEERS],
        help=f"{','.join(PEERS)}; haproxy always runs",
    )
    add("--rounds", type=_at_least(1, int), default=9, help="for Wakegate and HAProxy")
    add("--further-rounds", type=_at_least(1, int), default=3, help="for the other peers")
    add("--seconds", type=_at_least(0.01, float), default=0.6, help="flat out, in each round")
    add("--latency-seconds", type=_at_least(0, float), default=3, help="at the fixed rate, or 0")
    add("--before", metavar="PROGRAM", help="another wakegate, to measure as well")
    add = parser.add_argument_group("for the cases soak and kills").add_argument
    add("--cycles", type=_at_least(1, int, 10**6), default=10_000, help="of sleep and wake")
    add("--seed", type=int, default=1, help="for the requests' timing, and the kills")
    options = vars(parser.parse_intermixed_args())
    names = options.pop("names")
    for name in names:
        if name not in CASES:
            parser.error(f"there is no case {name!r}; choose from {', '.join(CASES)}")
    if options["before"] and not shutil.which(options["before"]):
        parser.error(f"--before: there is no program {options['before']!r}")
    options["further_rounds"] = min(options["further_rounds"], options["rounds"])
    if options["quick"]:
        options.update(QUICK)
    return names, Plan(**options)


def _some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in choices]:
            listed = ", ".join(choices)
            raise argparse.ArgumentTypeError(f"there is no {unknown[0]!r}; choose from {listed}")
        return text.split(",")

    return parse


def _at_least(
    least: float, kind: Callable[[str], float], most: int = 1000
) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"found {text}; allowed {least} to {most}")
        return kind(text)

    return number


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that every program is stopped.
        signal.signal(number, signal.default_int_handler)
    try:
        main()
    except (Failure, HostError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
