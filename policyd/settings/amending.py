"""Services that are made or changed outside the file, under the file's own checks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from policyd.settings.draft import Draft
from policyd.settings.loading import load_service
from policyd.settings.models import Settings
from policyd.settings.rules.capacity import CapacityRules
from policyd.settings.rules.conflicts import check_conflicts
from policyd.settings.rules.references import check_references
from policyd.settings.service import RUNTIME_KEYS, ServiceSettings

Changes = Mapping[str, Any]
"""By a key such as "copies" or "idle.enabled". None takes the key away."""


def values_of(service: ServiceSettings, keys: Changes) -> dict[str, Any]:
    """Defaults too."""
    outers = {key.partition(".")[0] for key in keys}
    whole, values = service.model_dump(mode="json", include=outers), {}
    for key in keys:
        outer, _, inner = key.partition(".")
        values[key] = whole[outer].get(inner) if inner else whole[outer]
    return values


def changed(table: dict[str, Any], changes: Changes) -> dict[str, Any]:
    table = dict(table)
    for key, value in changes.items():
        outer, _, inner = key.partition(".")
        if inner:
            own = table.get(outer, {}) | {inner: value}
            value = {name: each for name, each in own.items() if each is not None}
        table[outer] = value
    return {key: value for key, value in table.items() if value is not None}


def amended(service: ServiceSettings, changes: Changes, file: Settings) -> ServiceSettings:
    """Raises BadSettings."""
    if not changes:
        return service
    table = changed(service.as_table(), changes)
    after = made(table, file, service.directory).as_deploy(service.deploy)
    return after.failing(service.fault) if service.fault else after


def made(table: dict[str, Any], file: Settings, folder: Path = Path("/")) -> ServiceSettings:
    """One that names no runtime waits for an image. Raises BadSettings."""
    if any(key in table for key in RUNTIME_KEYS):
        return load_service(table, file, folder)
    return load_service(table | {"image": "any"}, file, folder).model_copy(update={"image": None})


def check_fit(service: ServiceSettings, file: Settings) -> None:
    """For one that is new: its copies must be able to fit the capacity. Raises BadSettings."""
    tables = {"capacity": dict(file.capacity), "services": {"it": service.as_table()}}
    draft = Draft(tables, service.directory)
    CapacityRules(draft, "it").check_fit()
    draft.require_sound(within=("services", "it"))


def check_together(settings: Settings) -> None:
    """For routes, ports and names that two services would share. Raises BadSettings."""
    tables = {name: service.as_table() for name, service in settings.services.items()}
    shared = {"gateway": dict(settings.gateway), "api": dict(settings.api)}
    draft = Draft(shared | {"services": tables}, Path("/"), settings)
    check_conflicts(draft)
    check_references(draft)
    draft.require_sound()
