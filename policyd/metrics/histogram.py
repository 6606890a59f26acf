"""Durations, counted in buckets."""

from bisect import bisect_left
from itertools import accumulate

from protocols.exposition import Family, label


class Histogram:
    __slots__ = ("_bounds", "_counts", "_sum")

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self._bounds = bounds
        self._counts = [0] * (len(bounds) + 1)
        self._sum = 0.0

    def observe(self, seconds: float) -> None:
        self._counts[bisect_left(self._bounds, seconds)] += 1
        self._sum += seconds

    def lines(self, family: Family, whose: str) -> str:
        bounds = (label("le", str(bound)) for bound in (*self._bounds, "+Inf"))
        buckets = zip(accumulate(self._counts), bounds, strict=True)
        return (
            "".join(family.line(count, whose, bound, suffix="_bucket") for count, bound in buckets)
            + family.line(self._sum, whose, suffix="_sum")
            + family.line(sum(self._counts), whose, suffix="_count")
        )
