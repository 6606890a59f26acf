"""The checks that a request passes before it becomes an operation. A refusal changes nothing."""

from collections.abc import Callable

from msgspec.structs import replace

from policyd.lifecycle.verbs import Refused
from policyd.projects import layers
from policyd.projects.project import Project
from policyd.projects.requests import ReleaseRequest, Request, ResizeRequest, ScalingRequest
from policyd.settings import BadSettings, Problem, ServiceSettings
from policyd.settings.amending import Changes, amended, values_of
from policyd.settings.capacity import whole_pool
from policyd.store.projects import Kind, Operation, Record, Step

Asked = ScalingRequest | ResizeRequest | ReleaseRequest


def accept(project: Project, request: Asked, actor: str, reason: str = "") -> Operation:
    if earlier := _earlier(project, request):
        return earlier
    operation, record = check(project, request, actor)
    summary = operation.summary + (f", because {reason}" if reason else "")
    key, digest = request.idempotency_key, request.digest()
    return project.accept(replace(operation, summary=summary, key=key, digest=digest), record)


def check(
    project: Project, request: Asked, actor: str, sized: Changes | None = None
) -> tuple[Operation, Record]:
    """Raises BadSettings for what is wrong with the request, and Refused for what is so now.

    `sized` is limits to suppose, for a scaling that is to follow a resize.
    """
    if request.expected_revision not in (None, project.record.revision):
        raise Refused(
            f"expected_revision is {request.expected_revision}, but {project.name} is at revision"
            f" {project.record.revision}; look at it again"
        )
    if busy := project.operation:
        raise Refused(f"{busy.standing}; one runs at a time")
    if fault := project.declared.fault:
        raise Refused(f"{project.name} cannot be changed now: {fault}")
    match request:
        case ScalingRequest():
            return _scale(project, request, actor, sized or {})
        case ResizeRequest():
            return _resize(project, request, actor)
        case ReleaseRequest():
            return _release(project, request, actor)


def _earlier(project: Project, request: Request) -> Operation | None:
    earlier = project.home.store.operation_with_key(project.name, request.idempotency_key)
    if earlier and earlier.digest != request.digest():
        raise BadSettings.about(
            "idempotency_key", "it was used for another request; choose a new one"
        )
    return earlier


def _scale(
    project: Project, request: ScalingRequest, actor: str, sized: Changes
) -> tuple[Operation, Record]:
    changes = _news(project.in_force, {**request.changes(), **sized})
    if changes.get("copies") == project.in_force.copy_count:  # That of an upstream's addresses.
        del changes["copies"]
    record = _changed_at_once(project, changes, ScalingRequest.field_of)
    told = (f"{ScalingRequest.field_of(key)} to {_shown(value)}" for key, value in changes.items())
    summary = f"set {', '.join(told)}" if changes else "verify its copies"
    return project.draft(Kind.SCALE, actor, summary), record


def _resize(project: Project, request: ResizeRequest, actor: str) -> tuple[Operation, Record]:
    service = project.in_force
    if (request.current_memory_mb, request.current_cpu_millicores) != service.size:
        raise Refused(
            f"current_memory_mb is {_shown(service.memory_mb)} and current_cpu_millicores is"
            f" {_shown(service.cpu_millicores)}, which is not what the request says"
        )
    if not request.acknowledge_disruption:
        raise BadSettings.about(
            "acknowledge_disruption", "a copy may have to be restarted; set it to true"
        )
    if service.kind == "database" and not request.acknowledge_cost:
        raise BadSettings.about(
            "acknowledge_cost", "a database keeps what it is given; set it to true"
        )
    asked = {"memory_mb": request.memory_mb, "cpu_millicores": request.cpu_millicores}
    changes = _news(service, asked)
    record, before = _changed_at_once(project, changes, str), values_of(service, changes)
    grows = any(before[key] and (not now or now > before[key]) for key, now in changes.items())
    told = (f"{key} from {_shown(before[key])} to {_shown(now)}" for key, now in changes.items())
    summary = f"resize {', '.join(told)}" if changes else "verify its limits"
    return project.draft(Kind.RESIZE, actor, summary, changes=before, grows=grows), record


def _release(project: Project, request: ReleaseRequest, actor: str) -> tuple[Operation, Record]:
    wanted, changes = project.wanted, request.changes()
    if request.image and wanted.has_runtime and not wanted.image:
        raise BadSettings.about(
            "image", f"{project.name} runs by {wanted.runtime}, and has no image"
        )
    for name in request.env:
        if name == "PORT" or name.startswith("WAKEGATE_"):
            raise BadSettings.about(f"env.{name}", "Wakegate sets this itself; remove it")
    candidate = amended(wanted, changes, project.home.file)
    if not candidate.has_runtime:
        raise BadSettings.about("image", "not set; the first release needs one")
    if candidate.runtime == "upstream":
        raise Refused(f"something else runs {project.name}, so there is nothing to deploy")
    _check_room(project, candidate)
    variables = f", changing {', '.join(sorted(request.env))}" if request.env else ""
    summary = f"deploy {candidate.image or 'it again'}{variables}"
    operation = project.draft(Kind.RELEASE, actor, summary, changes=changes, step=Step.PREPARE)
    release = candidate.as_deploy(operation.id).fingerprint()
    return replace(operation, release=release), project.record


def _changed_at_once(project: Project, changes: Changes, field_of: Callable[[str], str]) -> Record:
    """Both the release that serves and the one that is declared must be able to take them."""
    try:
        after = amended(project.in_force, changes, project.home.file)
        amended(project.wanted, changes, project.home.file)
    except BadSettings as bad:
        problems = (Problem("", None, field_of(p.key), p.message) for p in bad.problems)
        raise BadSettings(problems) from None
    if layers.shape(after) != layers.shape(project.in_force):
        _check_room(project, after)
    record = layers.changed_at_once(project.record, project.declared, changes)
    return replace(record, shape=layers.shape(after))


def _check_room(project: Project, after: ServiceSettings) -> None:
    if lack := project.home.world.capacity.lack(project.name, whole_pool(after)):
        raise Refused(f"there is no room: {lack}")


def _news(service: ServiceSettings, changes: Changes) -> dict[str, object]:
    now = values_of(service, changes)
    return {key: value for key, value in changes.items() if value != now[key]}


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "unset" if value is None else str(value).lower()
