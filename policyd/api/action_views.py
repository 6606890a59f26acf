"""What the API shows of agents' actions."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from policyd.api.callers import Caller
from policyd.api.discretion import Tell, discreet
from policyd.api.lazy import View
from policyd.api.parts import Parts
from policyd.automation.automation import Observation
from policyd.store.approvals import Action, ActionStatus, Receipt
from policyd.tokens import Grant, Role


class _View(View):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class ChangeView(_View):
    field: str
    before: bool | int | float | str | None
    after: bool | int | float | str | None


class ReceiptView(_View):
    id: str
    by: str
    digest: str
    revision: int
    at: datetime
    expires_at: datetime
    """Its operation must have begun by then."""
    revoked_by: str | None


class ActionView(_View):
    id: str
    project: str
    agent: str
    tool: Grant
    revision: int
    request: dict[str, Any]
    """The agent's own words, its `reason` among them. `changes` is what they amount to."""
    changes: list[ChangeView]
    digest: str
    status: ActionStatus
    """Pending until its operation has verified the copies. Any other status is final."""
    awaits: Literal["approval", "dispatch", "operation"] | None
    message: str
    approval: ReceiptView | None
    operation: str | None
    created_at: datetime
    expires_at: datetime
    """Unless it is approved by then."""
    finished_at: datetime | None


class Metrics(_View):
    """Of the copies as they are now. They have no bearing on an action's status."""

    fresh: bool
    """Every copy has a sample that is on time, and was taken since the action ended."""
    reason: str | None
    """Why they are not fresh."""
    observations: list[Observation]


class OneAction(_View):
    action: ActionView
    metrics: Metrics


class ActionList(_View):
    actions: list[ActionView]


def guarded(parts: Parts, caller: Caller) -> Tell:
    """For a text about copies. After a colon it may quote their output, which no agent may read.

    Such texts are made in every runtime and probe, and are stored. This way one that nobody thought
    of tells an agent too little, where a mark that was forgotten would tell it too much.
    """
    tell = discreet(parts.definitions, caller)
    return (lambda text: tell(text).partition(": ")[0]) if caller.role is Role.AGENT else tell


def action_view(parts: Parts, action: Action, caller: Caller) -> ActionView:
    tell = guarded(parts, caller) if action.operation else discreet(parts.definitions, caller)
    own = {
        "agent": action.agent.actor,
        "awaits": _awaited(action),
        "message": tell(action.message),
        "approval": action.approval and _receipt_view(action.approval),
    }
    return ActionView.model_validate(_fields(ActionView, action, own))


def metrics(parts: Parts, action: Action, caller: Caller) -> Metrics:
    parts.automation.sample(action.project)
    tell, observations = guarded(parts, caller), parts.automation.observations(action.project)
    seen = [
        each.model_copy(update={"unavailable": each.unavailable and tell(each.unavailable)})
        for each in observations
    ]
    reason = _staleness(parts, action, seen)
    return Metrics(fresh=reason is None, reason=reason, observations=seen)


def _staleness(parts: Parts, action: Action, observations: list[Observation]) -> str | None:
    for each in observations:
        if each.age_seconds is None:
            return f"copy {each.index} has no sample: {each.unavailable}"
        if action.finished_at and parts.tokens.clock() - each.age_seconds < action.finished_at:
            return f"copy {each.index} was last sampled before the action ended"
    return None if observations else "no copy is running"


def _awaited(action: Action) -> str | None:
    if not action.is_pending:
        return None
    return "operation" if action.operation else "dispatch" if action.approval else "approval"


def _receipt_view(receipt: Receipt) -> ReceiptView:
    return ReceiptView.model_validate(_fields(ReceiptView, receipt, {"by": receipt.by.actor}))


def _fields(view: type[BaseModel], stored: object, own: dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(stored, name) for name in view.model_fields.keys() - own.keys()} | own
