"""What all the parts of one run share: its dice, its clock, and its outcome."""

import traceback
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum, auto
from random import Random

import trio

from simulation.clock import START, Clock


class Check(StrEnum):
    UNFIT = auto()
    CUT = auto()
    TWICE = auto()
    LATE = auto()
    BOUNDS = auto()
    STOPPED = auto()
    LEAK = auto()
    UNSERVED = auto()
    ERROR = auto()


@dataclass
class Outcome:
    seed: int
    failed: Check | None = None
    reason: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    transcript: list[str] = field(default_factory=list)


class Stage:
    def __init__(self, seed: int, transcribed: bool) -> None:
        self.outcome, self.transcribed = Outcome(seed), transcribed
        self.dice = Random(seed)
        self.clock = Clock(self.dice, self.fail_of)
        self.scope = trio.CancelScope()
        self.calm = False
        """The faults have ceased."""

    def chance(self, odds: float) -> bool:
        return self.dice.random() < odds

    def mishap(self, odds: float) -> bool:
        return not self.calm and self.chance(odds)

    def seconds(self, least: float, most: float) -> float:
        """Each order of magnitude is as likely as the next."""
        return float(least * (most / least) ** self.dice.random())

    def count(self, what: str) -> None:
        self.outcome.counts[what] += 1

    def tell(self, who: object, *words: object) -> None:
        if self.transcribed and not self.outcome.failed:
            line = f"{self.clock.now - START:9.4f}  {who!s:12} {' '.join(map(str, words))}"
            self.outcome.transcript.append(line)

    def fail(self, check: Check, reason: str) -> None:
        """Ends the run. It raises nothing, since the product might catch that."""
        if not self.outcome.failed:
            self.tell("FAILED", f"{check}: {reason}")
            self.outcome.failed, self.outcome.reason = check, reason
            self.scope.cancel()

    def fail_of(self, error: BaseException) -> None:
        self.fail(Check.ERROR, "".join(traceback.format_exception(error)))
