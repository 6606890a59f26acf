"""What the command line asks of the cases."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    quick: bool
    wakes: int
    works: Sequence[str]
    peers: Sequence[str]
    rounds: int
    further_rounds: int
    """For the peers other than HAProxy."""
    seconds: float
    latency_seconds: float
    cycles: int
    seed: int
    before: str | None
    """Another `wakegate` program, to measure beside this one."""
