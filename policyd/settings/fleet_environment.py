"""The fleet's keys in the environment, which win over the file's."""

import os
import re
import shlex
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_origin

from pydantic import ValidationError

from policyd.settings import wording
from policyd.settings.draft import Draft
from policyd.settings.fleet import FleetSettings
from policyd.settings.providers import Ec2Settings, YellowDogSettings
from policyd.settings.table import Table
from protocols.pasted import trimmed, unquoted

PREFIX = "WAKEGATE_FLEET_"
_PLUGIN = f"{PREFIX}PLUGIN_"
_PROVIDERS: dict[str, type[Table]] = {"yellowdog": YellowDogSettings, "ec2": Ec2Settings}


def variable(*key: str) -> str:
    return PREFIX + "_".join(key).upper()


def with_environment(draft: Draft) -> FleetSettings:
    """What is wrong there is added to the draft's faults."""
    fleet = draft.settings.fleet
    given = dict(_values(draft, FleetSettings))
    for name, model in _PROVIDERS.items():
        given[name] = getattr(fleet, name).model_copy(update=dict(_values(draft, model, name)))
    given["plugin"] = fleet.plugin | {
        name.removeprefix(_PLUGIN).lower(): value
        for name, text in os.environ.items()
        if name.startswith(_PLUGIN) and (value := unquoted(text))
    }
    return fleet.model_copy(update=given)


def check_names(draft: Draft) -> None:
    known = [variable(key) for key in _keys(FleetSettings)]
    known += [variable(name, key) for name, model in _PROVIDERS.items() for key in _keys(model)]
    for name in sorted(os.environ):
        if name.startswith(PREFIX) and name not in known and not name.startswith(_PLUGIN):
            meant = get_close_matches(name, known, n=1, cutoff=0)[0]
            hint = f"{name} in the environment is unknown; did you mean {meant}?"
            draft.faults.append((("fleet",), hint))


def _keys(model: type[Table]) -> list[str]:
    return [key for key in model.model_fields if key not in (*_PROVIDERS, "plugin")]


def _values(draft: Draft, model: type[Table], *table: str) -> Iterator[tuple[str, Any]]:
    for key in _keys(model):
        name = variable(*table, key)
        clean = trimmed if key == "launch" else unquoted  # A command's quotes are its own.
        if not (text := clean(os.environ.get(name, ""))):
            continue
        try:
            yield key, getattr(model.model_validate({key: _parsed(model, key, text)}), key)
            continue
        except ValidationError as error:
            why = wording.allowed(error.errors()[0])
        except ValueError:
            why = "allowed a command as a shell would take it, with every quote closed"
        place = ("fleet", *table, key)
        draft.faults.append((place, f"found {wording.shown(place, text)} in {name}; {why}"))


def _parsed(model: type[Table], key: str, text: str) -> object:
    kind = model.model_fields[key].annotation
    if key == "launch":
        return shlex.split(text)
    if get_origin(kind) is tuple:
        return re.findall(r"[^\s,\[\]\"']+", text)
    return int(text) if kind is int and re.fullmatch("[0-9]{1,20}", text) else text
