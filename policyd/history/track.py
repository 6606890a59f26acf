"""When something was so, as a short list of spans. All pure, and in Unix seconds."""

from bisect import bisect_left
from itertools import pairwise

import msgspec

DAY = 24 * 3600
MAX_AGE_SECONDS = 7 * DAY
MAX_SPANS = 500

Span = tuple[float, float]


class Track(msgspec.Struct, gc=False):
    since: float
    """Nothing is known of the time before."""
    edges: list[float] = []
    """A beginning, an end, a beginning, and so on."""

    @property
    def is_open(self) -> bool:
        return len(self.edges) % 2 == 1

    def turn(self, on: bool, at: float) -> None:
        at = round(at, 3)
        self.since = min(self.since, at)
        while self.edges and self.edges[-1] > at:  # The clock was set back.
            self.edges.pop()
        if on != self.is_open:
            self.edges.append(at)

    def spans(self, since: float, until: float) -> list[Span]:
        edges = [*self.edges, until]
        pairs = zip(edges[::2], edges[1::2], strict=False)
        return [(max(a, since), min(b, until)) for a, b in pairs if b > since and a <= until]

    def gaps(self, since: float, until: float) -> list[Span]:
        edges = [since, *(edge for span in self.spans(since, until) for edge in span), until]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]

    def forget(self, now: float) -> None:
        """What is too old goes. If that leaves too many, so do the oldest from before today."""
        old, stale = (bisect_left(self.edges, now - age) // 2 for age in (MAX_AGE_SECONDS, DAY))
        if count := 2 * max(old, min(stale, self._surplus(MAX_SPANS))):
            self.since = self.edges[count - 1]
            del self.edges[:count]

    def coarsen(self, most: int) -> None:
        """Closes the shortest gaps, but never the latest, which dates the present span."""
        if (surplus := self._surplus(most)) > 0:
            lengths = [b - a for a, b in pairwise(self.edges)]
            closed = set(sorted(range(1, len(lengths), 2)[:-1], key=lengths.__getitem__)[:surplus])
            self.edges = [e for n, e in enumerate(self.edges) if closed.isdisjoint((n, n - 1))]

    def _surplus(self, most: int) -> int:
        return (len(self.edges) + 1) // 2 - most


def without(spans: list[Span], holes: list[Span]) -> list[Span]:
    """Both are in order."""
    left, first = [], 0
    for start, end in spans:
        while first < len(holes) and holes[first][1] <= start:
            first += 1
        rest = start
        for hole_start, hole_end in holes[first:]:
            if hole_start >= end:
                break
            left.append((rest, hole_start))
            rest = hole_end
        left.append((rest, end))
    return [(start, end) for start, end in left if start < end]
