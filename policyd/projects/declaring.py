"""What a new declaration does to a project's record."""

import logging
from contextlib import suppress

from msgspec.structs import replace
from pydantic import ValidationError

from policyd.projects import layers
from policyd.projects.project import Project
from policyd.settings import BadSettings, Problem, ServiceSettings, Settings
from policyd.store import StoreError
from policyd.store.projects import Kind, Record

log = logging.getLogger(__name__)


def objections(name: str, record: Record, declared: Settings) -> list[Problem]:
    """What was set through the API, and cannot stand with its declaration there."""
    service = declared.services[name]
    record = layers.without_outdated_overrides(record, service)
    try:
        layers.wanted(service, record, declared)
    except BadSettings as bad:
        since = f" (with {', '.join(record.overrides)} as set through the API)"
        return [
            Problem("", None, f"services.{name}.{p.key}", p.message + since) for p in bad.problems
        ]
    return []


def declare(
    project: Project, service: ServiceSettings, at_once: bool, has_copies: bool, starting: bool
) -> None:
    """With `at_once`, a new definition gets no trial. `starting` is said of policyd."""
    project.declared = service
    _take_what_stands(project, layers.without_outdated_overrides(project.record, service))
    wanted, operation = project.wanted, project.operation
    if wanted.fault or not wanted.has_runtime:
        if not project.record.revision:
            project.revise()
        return
    releasing = operation is not None and operation.kind is Kind.RELEASE
    if not project.awaits_release:
        if project.in_force is not wanted:
            project.take(replace(project.record, release=layers.release_of(wanted)))
    elif not releasing and (at_once or _needs_no_trial(project, has_copies, starting)):
        release, shape = layers.release_of(wanted), layers.shape(wanted)
        project.take(replace(project.record, release=release, shape=shape, failed=""))
    if project.record.preview and not has_copies:  # There is nothing to resize.
        project.record = replace(project.record, shape=layers.shape(project.in_force))
    project.revise()


def _take_what_stands(project: Project, record: Record) -> None:
    """If policyd starts on a file that contradicts the API, the file wins as far as it must."""
    overrides = record.overrides
    but_copies = {key: each for key, each in overrides.items() if key != "copies"}
    deployed = {k: v for k, v in overrides.items() if k.partition(".")[0] in ("image", "env")}
    for kept in (overrides, but_copies, deployed, {}):
        try:
            project.take(replace(record, overrides=kept))
            break
        except BadSettings:
            continue
        except ValidationError:
            log.warning("%s: its stored release cannot be used any more", project.name)
            _take_what_stands(project, replace(record, release=None))
            return
    if lost := ", ".join(overrides.keys() - project.record.overrides.keys()):
        with suppress(StoreError):
            project.note(project.declared_by, f"undid {lost}, which cannot stand with it")


def _needs_no_trial(project: Project, has_copies: bool, starting: bool) -> bool:
    """There is no command to run, and no old release worth keeping."""
    wanted, service = project.wanted, project.home.services.by_name.get(project.name)
    if wanted.runtime == "upstream":
        return True
    if wanted.container and wanted.container == project.in_force.container:
        return True
    if project.record.release is None:
        return (has_copies and starting) or not wanted.release_command
    if wanted.release_command or project.record.failed == wanted.fingerprint():
        return False
    if layers.takes_other_routes(project.in_force, wanted):
        return True
    if service is None:
        return not has_copies
    facts = service.facts
    return facts.stopped or (not facts.live and bool(facts.failures.count or facts.hindrance.count))
