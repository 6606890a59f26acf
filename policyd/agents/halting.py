"""Brings an action's operation to a stop, so that nothing new starts on its account."""

from contextlib import suppress

from policyd.lifecycle import verbs
from policyd.lifecycle.phases import LEAVING, Phase
from policyd.lifecycle.verbs import Refused
from policyd.projects.projects import Projects
from policyd.projects.requests import ScalingRequest
from policyd.settings import BadSettings
from policyd.store.approvals import Action
from policyd.store.projects import Status

_IN_TRANSIT = LEAVING | {Phase.STARTING, Phase.THAWING}


async def halt(projects: Projects, action: Action, actor: str) -> None:
    """Returns when no copy is starting or leaving any more, or the time for that is up."""
    if not action.operation:
        return
    service = projects.by_name[action.project].service
    seconds = verbs.wake_seconds(service)
    await projects.cancel(action.project, action.operation, actor)
    await _forgo_missing_copies(projects, action, actor)
    if not service.over:
        await verbs.wait(service, lambda: not service.facts.all_in(*_IN_TRANSIT), seconds)
    await _forgo_missing_copies(projects, action, actor)


async def _forgo_missing_copies(projects: Projects, action: Action, actor: str) -> None:
    """Those that failed, or wait for room, would be started after the cancel."""
    project = projects.by_name.get(action.project)
    before = next((change.before for change in action.changes if change.field == "copies"), 0)
    latest = next(iter(projects.store.operations(action.project, 1)), None)
    if not (project and before and latest and project.service.facts.up):
        return
    copies = max(before, *(copy.position + 1 for copy in project.service.facts.live))
    sequel = f"{action.operation_key}\t"  # How the keys of the scalings asked for here begin.
    cancelled = latest.id == action.operation and latest.status is Status.CANCELLED
    nobody_asked_since = cancelled or (latest.key or "").startswith(sequel)
    if copies < project.in_force.copies and nobody_asked_since:
        revision = project.record.revision
        request = ScalingRequest.model_construct(  # Its key would not pass for a caller's.
            idempotency_key=f"{sequel}{revision}", expected_revision=revision, copies=copies
        )
        with suppress(Refused, BadSettings):
            await projects.cancel(project.name, latest.id, actor)
            await projects.ask(project.name, request, actor, f"action {action.id} was cancelled")
