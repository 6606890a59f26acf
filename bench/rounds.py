"""Taking samples in turns, and summing them up."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import TypeVar

Sample = TypeVar("Sample")

RESAMPLES = 2000


def alternate(
    sides: Mapping[str, Callable[[], Sample]], rounds: int, fewer: Mapping[str, int] = {}
) -> dict[str, list[Sample]]:
    """The order turns round each time, so that neither drift nor going first favours a side.

    The sides in `fewer` take part in only that many of the rounds, evenly spaced.
    """
    samples: dict[str, list[Sample]] = {name: [] for name in sides}
    order = list(sides)
    for number in range(rounds):
        for name in order:
            if len(samples[name]) * rounds <= number * fewer.get(name, rounds):
                samples[name].append(sides[name]())
        order.reverse()
    return samples


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def compare_medians(
    ours: Sequence[float], theirs: Sequence[float], by: Callable[[float, float], float]
) -> tuple[float, float, float]:
    """The comparison, and the ends of its 95% interval, from drawing whole rounds again."""
    rounds = list(zip(ours, theirs, strict=True))

    def compare(drawn: Sequence[tuple[float, float]]) -> float:
        return by(median(pair[0] for pair in drawn), median(pair[1] for pair in drawn))

    chance = random.Random(0)
    redrawn = [compare(chance.choices(rounds, k=len(rounds))) for _ in range(RESAMPLES)]
    return compare(rounds), percentile(redrawn, 2.5), percentile(redrawn, 97.5)
