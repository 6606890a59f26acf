"""What a decision can be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from policyd.lifecycle.facts import CopyFacts
from policyd.lifecycle.phases import Phase, State


@dataclass(frozen=True)
class Start:
    position: int
    on_trial: bool = False


@dataclass(frozen=True)
class Move:
    copies: Sequence[CopyFacts]
    to: Phase


@dataclass(frozen=True)
class AskIfBusy:
    copy: CopyFacts


@dataclass(frozen=True)
class Rest:
    """Nothing is to be done before `until`, unless something changes."""

    state: State
    why: str
    until: float = math.inf
    bedtime: float | None = None
    """When it sleeps, if only its idle time keeps it awake."""

    def remarked(self, clause: str) -> "Rest":
        return replace(self, why=f"{self.why}; {clause}")

    def sentence(self, name: str) -> str:
        return f"{name} is {self.state}: {self.why}"


Decision = Start | Move | AskIfBusy | Rest
