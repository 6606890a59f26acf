"""`python -m bench`"""

import argparse
import os
import signal
import sys
from collections.abc import Callable

from bench import machine, programs, report
from bench.cases import (
    changes,
    cpu,
    direct,
    engines,
    fleet,
    memory,
    observed,
    previews,
    thaw,
    wake,
    watched,
)
from bench.failure import Failure
from hosts.host import HostError, Unavailable

CASES = {
    "cpu": cpu,
    "wake": wake,
    "memory": memory,
    "thaw": thaw,
    "engines": engines,
    "direct": direct,
    "changes": changes,
    "observed": observed,
    "previews": previews,
    "fleet": fleet,
    "watched": watched,
}


def main() -> None:
    options = _options()
    cases = {name: CASES[name] for name in options.names or CASES}
    needed = sorted({program for case in cases.values() for program in case.PROGRAMS})
    programs.require(needed)
    description = machine.describe(needed)
    results: dict[str, report.Result] = {}
    try:
        for name, case in cases.items():
            print(f"Measuring {name}...", file=sys.stderr)
            results[name] = _measure(name, case.measure, options.quick)
    finally:  # A case that fails does not take the finished ones with it.
        if results:
            print(report.markdown(results, description, options.quick))
            print(f"Wrote {report.save(results, description, options.quick)}", file=sys.stderr)


def _measure(name: str, measure: Callable[[bool], report.Result], quick: bool) -> report.Result:
    try:
        return measure(quick)
    except Unavailable as lack:
        reason = f"The case {name} runs in a throwaway host, but {lack}"
        if os.environ.get("CI") == "true":
            raise Failure(reason) from None
        return report.Result(notes=[f"{reason}. It was left out."])


def _options() -> argparse.Namespace:
    names = ", ".join(CASES)
    parser = argparse.ArgumentParser(
        prog="python -m bench", description="Measure Wakegate beside its peers."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{names}; by default all")
    parser.add_argument("--quick", action="store_true", help="only show that the cases run")
    options = parser.parse_intermixed_args()
    for name in options.names:
        if name not in CASES:
            parser.error(f"there is no case {name!r}; choose from {names}")
    return options


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that every program is stopped.
        signal.signal(number, signal.default_int_handler)
    try:
        main()
    except (Failure, HostError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
