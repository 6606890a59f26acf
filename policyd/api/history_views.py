"""What the API shows of wakes and of awake time."""

from datetime import datetime
from typing import Annotated

from pydantic import WithJsonSchema

from policyd.api.lazy import View
from policyd.history.wakes import CauseKind, Outcome
from policyd.lifecycle.keepers import KeeperKind

_PAIR = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
Span = Annotated[tuple[float, float], WithJsonSchema(_PAIR)]  # Many tools cannot read prefixItems.


class CallView(View):
    """A request or connection. All of it but `source` is the client's own text."""

    method: str | None
    """None for TCP."""
    path: str | None
    """Without its query."""
    source: str | None
    user_agent: str | None


class CauseView(View):
    kind: CauseKind
    text: str
    """As it follows "woken by"."""
    call: CallView | None


class PhasesView(View):
    """In seconds, one after another. None for one that was not reached, or not seen."""

    admission: float | None
    dependencies: float | None
    start: float | None
    readiness: float | None
    release: float | None


class WakeView(View):
    id: int
    at: datetime
    cause: CauseView
    thawed: bool
    outcome: Outcome
    reason: str | None
    """Why it failed or was abandoned."""
    seconds: float
    phases: PhasesView
    awake_seconds: float | None
    """How long it then stayed awake, or has so far."""


class Wakes(View):
    wakes: list[WakeView]
    """The latest first."""


class Timeline(View):
    since: float
    """In Unix seconds, as all of these. Nothing is known of the time before."""
    until: float
    awake: list[Span]
    unknown: list[Span]
    """When policyd was not there to see."""


class KeeperView(View):
    """One thing that keeps a service awake."""

    kind: KeeperKind
    text: str
    """As it follows "kept awake by". It has the call, but not its age."""
    call: CallView | None
    seconds: float | None
    """How long ago that began."""
    key: str | None = None
    """The setting to turn on, where one is missing, such as idle.enabled."""
