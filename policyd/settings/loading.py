"""From a file to settings, or to all that is wrong with it."""

from pathlib import Path
from typing import Any, TypeVar

from policyd.settings.capacity import check_fit_among
from policyd.settings.draft import Draft
from policyd.settings.files import read_env, read_toml
from policyd.settings.idle import Idle
from policyd.settings.inheriting import preview_table
from policyd.settings.lines import Key, key_lines
from policyd.settings.models import Limits, Settings
from policyd.settings.previews import NAME, SAMPLE, PreviewSettings
from policyd.settings.problems import BadSettings, Problem, require_utf8
from policyd.settings.rules import check_file, check_service
from policyd.settings.rules.capacity import CapacityRules
from policyd.settings.rules.conflicts import check_conflicts
from policyd.settings.rules.host import check_on_host
from policyd.settings.service import ServiceSettings
from policyd.settings.wording import dotted, tilde_hint

_WithEnv = TypeVar("_WithEnv", ServiceSettings, PreviewSettings)


def load(path: Path, *, check_host: bool = False) -> Settings:
    """Raises BadSettings.

    Only `check_host` makes a missing folder, program or user, a bad env file or certificate, or
    copies that cannot fit, a problem: when policyd starts again, one broken service must not keep
    the others down.
    """
    text, document = read_toml(path)
    if not text.strip():  # As a failed save leaves it.
        reason = "is empty, which would remove every service; if you mean that, write [services]"
        raise BadSettings([Problem(str(path), None, "", reason)])
    # The folder is resolved, so that fingerprints do not depend on how the file was named.
    folder = path.parent.resolve()
    require_utf8({f"the path of {path.name}'s folder": str(folder)})
    draft = Draft(document, folder)
    services = {}
    in_env_files: list[Problem] = []
    for name, service in draft.settings.services.items():
        check_service(draft, name)
        idle = _within(service.idle, draft.settings.limits)
        own = {"previews": _with_env_file(service.previews)} if service.previews else {}
        services[name] = _with_env_file(service.model_copy(update={"idle": idle, **own}))
        if check_host:
            in_env_files += _check_env_file(draft, ("services", name, "env_file"), service.env_file)
            if service.previews:
                key = ("services", name, "previews", "env_file")
                in_env_files += _check_env_file(draft, key, service.previews.env_file)
            check_on_host(draft, name, services[name])
            CapacityRules(draft, name).check_fit()
    check_file(draft, check_host)
    for name in services:
        _check_previews(draft, name, fit=check_host)
    if draft.faults or in_env_files:
        # Services may share an env file.
        raise BadSettings([*_placed(draft, path, text), *dict.fromkeys(in_env_files)])
    return draft.settings.model_copy(update={"services": services})


def load_service(
    table: dict[str, Any], file: Settings, folder: Path = Path("/")
) -> ServiceSettings:
    """One that is not in the file, under the file's gateway and limits. Raises BadSettings.

    How it stands with other services is not checked.
    """
    tables = {
        name: dict(getattr(file, name))
        for name in ("gateway", "limits", "acme", "api", "capacity", "plans")
    }
    draft = Draft(tables | {"services": {"it": table}}, folder)
    check_service(draft, "it")
    check_conflicts(draft)
    _check_previews(draft, "it", fit=False)
    draft.require_sound(within=("services", "it"))
    service = draft.settings.services["it"]
    return service.model_copy(update={"idle": _within(service.idle, file.limits)})


def template_of(parent: ServiceSettings, file: Settings) -> ServiceSettings:
    """What its previews share, with {name} still to be filled in. Raises BadSettings."""
    assert parent.previews
    own, sample = parent.previews, load_service(preview_table(parent) | {"image": "any"}, file)
    unfilled = {"image": None, "hosts": (own.host,), "volumes": own.volumes}
    template = sample.model_copy(update=unfilled)
    return template.failing(own.fault) if own.fault else template


def check_previews_fit(name: str, settings: Settings) -> None:
    """Raises BadSettings, about keys of a preview, if not one of them could ever start."""
    sample = {f"{name}.{SAMPLE}": template_of(settings.services[name], settings)}
    with_it = settings.model_copy(update={"services": settings.services | sample})
    check_fit_among(f"{name}.{SAMPLE}", with_it)


def _check_previews(draft: Draft, name: str, fit: bool) -> None:
    """Only once the rest is sound, or what they inherit would be refused twice."""
    service = draft.settings.services[name]
    if not service.previews or draft.faults:
        return
    try:
        if fit:
            check_previews_fit(name, draft.settings)
        else:
            template_of(service, draft.settings)
    except BadSettings as bad:
        for problem in bad.problems:
            key = "host" if problem.key == "hosts" else problem.key
            place = ("services", name, "previews", *filter(None, key.split(".")))
            draft.faults.append((place, problem.message.replace(SAMPLE, NAME)))


def _with_env_file(table: _WithEnv) -> _WithEnv:
    if not (path := table.env_file):
        return table
    try:
        return table.model_copy(update={"env": read_env(path) | table.env})
    except OSError as error:
        fault = f"{path} cannot be read: {error.strerror}"
    except BadSettings as bad:
        fault = str(bad.problems[0])
    return table.failing(f"its env_file {fault}; mend that, and reload")


def _check_env_file(draft: Draft, key: Key, path: Path | None) -> list[Problem]:
    """Gives those that lie in the env file itself."""
    if path:
        try:
            read_env(path)
        except OSError as error:
            draft.refuse(
                key, f"cannot read {path}: {error.strerror}{tilde_hint(draft.value(*key))}"
            )
        except BadSettings as bad:
            return bad.problems
    return []


def _within(idle: Idle, limits: Limits) -> Idle:
    """Moves the defaults inside the limits. A value that was given has been checked."""
    return idle.model_copy(
        update={
            "idle_seconds": max(idle.idle_seconds, limits.min_idle_seconds),
            "wake_seconds": min(idle.wake_seconds, limits.max_wake_seconds),
        }
    )


def _placed(draft: Draft, path: Path, text: str) -> list[Problem]:
    lines = key_lines(text)

    def line(key: Key) -> int:
        """A key that is not set has the line of its table. One from the environment has none."""
        return lines.get(key) or (line(key[:-1]) if key else 0)

    faults = sorted(draft.faults, key=lambda fault: line(fault[0]))
    return [Problem(str(path), line(key) or None, dotted(key), message) for key, message in faults]
