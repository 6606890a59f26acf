"""What the API shows of wakes and of awake time."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel


class CallView(BaseModel):
    """A request or connection. All of it but `source` is the client's own text."""

    method: str | None
    """None for TCP."""
    path: str | None
    """Without its query."""
    source: str | None
    user_agent: str | None


class CauseView(BaseModel):
    kind: Literal["traffic", "command", "dependant", "hours", "other"]
    text: str
    """As it follows "woken by"."""
    call: CallView | None


class PhasesView(BaseModel):
    """In seconds, one after another. None for one that was not reached, or not seen."""

    admission: float | None
    dependencies: float | None
    start: float | None
    readiness: float | None
    release: float | None


class WakeView(BaseModel):
    id: int
    at: datetime
    cause: CauseView
    thawed: bool
    outcome: Literal["under_way", "ready", "failed", "abandoned"]
    reason: str | None
    seconds: float
    phases: PhasesView
    awake_seconds: float | None
    """How long it then stayed awake, or has so far."""


class Wakes(BaseModel):
    wakes: list[WakeView]
    """The latest first."""


class Timeline(BaseModel):
    since: float
    """In Unix seconds, as all of these. Nothing is known of the time before."""
    until: float
    awake: list[tuple[float, float]]
    unknown: list[tuple[float, float]]
    """When policyd was not there to see."""


class KeeperView(BaseModel):
    """One thing that keeps a service awake."""

    kind: str
    text: str
    call: CallView | None
    seconds: float | None
    """The age of `call`."""
