"""The wakes of all services together. By service too, these would be a hundred series each."""

from functools import cached_property
from itertools import product
from typing import get_args

from policyd.history.wakes import PHASES, CauseKind, Wake
from policyd.metrics.families import OUTCOMES, PHASE_TIME, WAKES
from policyd.metrics.histogram import Histogram
from protocols.exposition import label

PHASE_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Wakes:
    def __init__(self) -> None:
        self._counts = dict.fromkeys(product(OUTCOMES, get_args(CauseKind)), 0)
        self._phases = {phase: Histogram(PHASE_BOUNDS) for phase in PHASES}

    def count(self, _: str, wake: Wake) -> None:
        self._counts[wake.outcome, wake.cause.kind] += 1
        if wake.outcome == "ready":
            for phase, seconds in wake.phases.items():
                self._phases[phase].observe(seconds)
        vars(self).pop("text", None)

    @cached_property
    def text(self) -> str:
        counts = (
            WAKES.line(count, label("outcome", outcome), label("cause", kind))
            for (outcome, kind), count in self._counts.items()
        )
        times = (each.lines(PHASE_TIME, label("phase", p)) for p, each in self._phases.items())
        return "".join([WAKES.head, *counts, PHASE_TIME.head, *times])
