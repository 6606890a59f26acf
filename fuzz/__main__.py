"""Builds the sanitized package, and runs each target in a process of its own."""

import argparse
import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from fuzz.build import FOLDER, build, environment
from fuzz.targets import NAMES

LAST_LINES = 60
ADDR_NO_RANDOMIZE = 0x40000


def run(name: str, mode: str, argument: object) -> bool:
    log = FOLDER / f"{name}.{mode}.log"
    command = [sys.executable, "-P", "-m", "fuzz.engine", name, mode, str(argument)]
    with log.open("w") as output:
        failed = subprocess.call(command, env=environment(), stdout=output, stderr=output)
    lines = log.read_text(errors="replace").splitlines()
    if failed:
        print(*lines[-LAST_LINES:], f"{name}: FAILED; see {log}", sep="\n", flush=True)
    else:
        progress = [line for line in lines if line.startswith("#")][-1:]
        figures = [line for line in lines if line.startswith((name, "stat::number"))]
        print(*figures, *progress, sep="\n  ", flush=True)
    return not failed


def fix_addresses() -> None:
    """For the targets: with a recent kernel's wider randomness, older sanitizers may crash."""
    if ctypes.CDLL(None, use_errno=True).personality(ADDR_NO_RANDOMIZE) == -1:
        print(
            f"cannot turn off address randomization: {os.strerror(ctypes.get_errno())};"
            " if a target crashes before its first input, set the sysctl vm.mmap_rnd_bits to 28",
            file=sys.stderr,
        )


def main() -> int:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(NAMES)}")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--seconds", type=float, default=600, help="CPU time for each (600)")
    how.add_argument("--quick", action="store_true", help="only a fixed list of inputs")
    how.add_argument("--replay", metavar="FILE", help="only this input")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(NAMES):
        parser.error(f"there is no target {unknown.pop()!r}")
    if options.replay and len(options.targets) != 1:
        parser.error("--replay needs the one target that the input is for")
    mode = "quick" if options.quick else "replay" if options.replay else "campaign"
    build()
    fix_addresses()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        argument = options.replay or options.seconds
        passed = list(pool.map(lambda name: run(name, mode, argument), options.targets or NAMES))
    return 0 if all(passed) else 1


sys.exit(main())
