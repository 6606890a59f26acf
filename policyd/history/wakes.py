"""The record of one wake."""

from typing import Literal

import msgspec

from policyd.lifecycle.words import called
from protocols.control import Call

CauseKind = Literal["traffic", "command", "dependant", "hours", "deploy", "other"]
Outcome = Literal["under_way", "ready", "failed", "abandoned"]
PHASES = "admission", "dependencies", "start", "readiness", "release"


class Cause(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    kind: CauseKind
    text: str
    call: Call | None = None
    behind: "Cause | None" = None
    """What woke the dependant."""

    def __str__(self) -> str:
        text = called(self.call) if self.call else self.text
        return f"{text}, which was woken by {self.behind}" if self.behind else text


class Wake(msgspec.Struct, omit_defaults=True, gc=False):
    id: int
    """The Unix millisecond in which policyd learned of it, or the next that was free."""
    at: float
    """In Unix seconds, as is `slept_at`."""
    cause: Cause
    outcome: Outcome
    phases: dict[str, float]
    """The seconds in each of PHASES that was reached."""
    thawed: bool = False
    reason: str | None = None
    obstructed: bool = False
    """The reason is a dependency's."""
    slept_at: float | None = None

    @property
    def seconds(self) -> float:
        return sum(self.phases.values())
