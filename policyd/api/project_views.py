"""What the API shows of projects."""

from datetime import datetime
from typing import Literal

from policyd.api.discretion import Tell
from policyd.api.lazy import View
from policyd.api.parts import Parts
from policyd.api.views import CopyView, copy_view
from policyd.automation.automation import Observation
from policyd.lifecycle.phases import Phase
from policyd.projects.project import Project
from policyd.projects.requests import Safety, WholePolicy
from policyd.settings.idle import IdlePolicy
from policyd.settings.scaling import Policy
from policyd.store.projects import Kind, Operation, Status, Step


class ProjectView(View):
    id: str
    revision: int
    plan: str | None
    source: Literal["file", "api", "labels"]
    kind: str
    runtime: str | None
    """Null while it waits for its first image."""
    image: str | None
    routes: list[str]


class OperationView(View):
    id: str
    kind: Kind
    status: Status
    step: Step | None
    summary: str
    message: str
    actor: str
    revision: int
    created_at: datetime
    finished_at: datetime | None
    superseded: bool
    """It was cancelled only because its definition changed, so it may well be asked for again."""


class ActivityView(View):
    at: datetime
    actor: str
    text: str
    operation: str | None


class ReplicaView(CopyView):
    release: str
    ready: bool


class ScalingView(View):
    revision: int
    policy: WholePolicy
    safety: Safety
    desired_copies: int
    applied_copies: int
    """The ready copies of the release that serves."""
    replicas: list[ReplicaView]
    observations: list[Observation]
    blocked_reason: str | None
    """Why automation can decide nothing now."""
    operation: OperationView | None
    """The one under way, or else the last."""
    memory_mb: int | None
    cpu_millicores: int | None
    plan: str | None
    kind: str


class ProjectList(View):
    projects: list[ProjectView]


class Declared(View):
    project: ProjectView
    operation: OperationView | None


class OneOperation(View):
    operation: OperationView


class OperationList(View):
    operations: list[OperationView]


class ActivityList(View):
    activity: list[ActivityView]


class Removed(View):
    id: str


def project_view(parts: Parts, project: Project) -> ProjectView:
    settings = project.in_force
    labelled = project.name in parts.definitions.discovery.outcome.services
    from_file = project.record.table is None and not project.record.preview
    return ProjectView(
        id=project.name,
        revision=project.record.revision,
        plan=settings.plan,
        source="labels" if labelled else "file" if from_file else "api",
        kind=settings.kind,
        runtime=settings.runtime if settings.has_runtime else None,
        image=settings.image,
        routes=settings.routes,
    )


def operation_view(operation: Operation, tell: Tell) -> OperationView:
    view = OperationView.model_validate(operation, from_attributes=True)
    return view.model_copy(update={"message": tell(view.message)})


def scaling_view(parts: Parts, project: Project, tell: Tell) -> ScalingView:
    name, settings, service = project.name, project.in_force, project.service
    idle = settings.idle.model_dump(include=set(IdlePolicy.model_fields))
    policy = settings.scaling.model_dump(include=set(Policy.model_fields))
    safety = settings.scaling.model_dump(include=set(Safety.model_fields))
    last = project.operation or next(iter(project.home.store.operations(name, 1)), None)
    blocked = parts.automation.blocked_reason(name)
    ready = [copy for copy in service.facts.copies if copy.phase is Phase.READY]
    return ScalingView(
        revision=project.record.revision,
        policy=WholePolicy.model_validate(policy | {"idle": idle}),
        safety=Safety(**safety, stateless=settings.stateless),
        desired_copies=settings.copy_count,
        applied_copies=sum(not (copy.on_trial or copy.outdated) for copy in ready),
        replicas=[
            ReplicaView(
                **dict(copy_view(copy)), release=copy.facts.release, ready=copy.facts in ready
            )
            for copy in sorted(service.copies.values(), key=lambda copy: copy.facts.position)
        ],
        observations=parts.automation.observations(name),
        blocked_reason=blocked and tell(blocked),
        operation=operation_view(last, tell) if last else None,
        memory_mb=settings.memory_mb,
        cpu_millicores=settings.cpu_millicores,
        plan=settings.plan,
        kind=settings.kind,
    )
