"""What a decision can be."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from policyd.lifecycle.facts import CopyFacts
from policyd.lifecycle.phases import Phase, State


class Start(Struct, frozen=True):
    position: int
    on_trial: bool = False


class Move(Struct, frozen=True):
    copies: Sequence[CopyFacts]
    to: Phase


class AskIfBusy(Struct, frozen=True):
    copy: CopyFacts


class Rest(Struct, frozen=True):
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
