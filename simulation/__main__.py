"""Runs many seeds on all cores, or tells the story of one."""

import argparse
import gc
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from simulation.run import simulate
from simulation.stage import Outcome

SEEDS_A_BATCH = 50
SEEDS_A_LINE = 5000


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100_000, help="how many (%(default)s)")
    parser.add_argument("--first", type=int, default=0, help="the first of them (%(default)s)")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print this seed's transcript")
    options = parser.parse_args()
    if options.replay is not None:
        outcome = simulate(options.replay, transcribed=True)
        print(*outcome.transcript, sep="\n")
        return int(bool(outcome.failed))
    return campaign(range(options.first, options.first + options.seeds))


def campaign(seeds: range) -> int:
    counts, failed, cpu_seconds = Counter[str](), 0, 0.0
    gc.freeze()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for done, (outcome, took) in enumerate(pool.map(_timed, seeds, chunksize=SEEDS_A_BATCH), 1):
            counts.update(outcome.counts)
            cpu_seconds += took
            if outcome.failed:
                failed += 1
                last_line = outcome.reason.strip().splitlines()[-1]
                print(f"seed {outcome.seed}: {outcome.failed}: {last_line}", flush=True)
            if done % SEEDS_A_LINE == 0:
                print(f"{done:,} seeds so far, {failed:,} failed", flush=True)
    for what, times in sorted(counts.items()):
        print(f"{times:12,}  {what}")
    print(f"{len(seeds):,} seeds, {failed:,} failed, {cpu_seconds:.0f} s of CPU")
    if failed:
        print("To see why: python -m simulation --replay SEED")
    return int(bool(failed))


def _timed(seed: int) -> tuple[Outcome, float]:
    began = time.process_time()
    return simulate(seed), time.process_time() - began


if __name__ == "__main__":
    sys.exit(main())
