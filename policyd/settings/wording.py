"""Puts keys, values and pydantic's errors into the words of the file."""

import json
import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from pydantic_core import ErrorDetails

from policyd.settings.api import ApiSettings
from policyd.settings.control import ControlSettings
from policyd.settings.engines import DockerSettings, Hooks
from policyd.settings.fleet import FleetSettings
from policyd.settings.idle import Busy, Idle, Ignore
from policyd.settings.lines import Key
from policyd.settings.metering import MeteringSettings
from policyd.settings.models import GatewaySettings, Limits, Settings
from policyd.settings.previews import PreviewSettings
from policyd.settings.providers import Ec2Settings, YellowDogSettings
from policyd.settings.ready import Ready
from policyd.settings.scaling import CapacitySettings, Plan, Scaling
from policyd.settings.schedules import Schedule
from policyd.settings.security import AccessSettings, AcmeSettings, TlsFiles
from policyd.settings.service import ServiceSettings
from policyd.settings.table import Table

_LONGEST_VALUE = 80
_LIKENESS = 0.7
_LIKENESS_ELSEWHERE = 0.8
"""A key is seldom both misspelt and in the wrong table."""
_LIKENESS_OF_MEANING = 0.9
_SYNONYMS = {"status": "running"}
_FLEET_SECRETS = (("yellowdog",), ("ec2",), ("plugin",), ("join_url",))
_TYPES = {
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "dict_type": "a table",
}
_KINDS = {str: "text", int: "a number", float: "a number", bool: "a boolean", list: "a list"}


def dotted(key: Key) -> str:
    names = (part for part in key if isinstance(part, str))
    return ".".join(name if re.fullmatch(r"[\w-]+", name, re.A) else _toml(name) for name in names)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def shown(key: Key, value: object) -> str:
    is_variable = key[2:3] == ("env",) or key[2:4] == ("previews", "env")
    is_access = key[:1] == ("fleet",) and key[1:2] in _FLEET_SECRETS
    if (is_variable or is_access) and not isinstance(value, dict):
        return _KINDS.get(type(value), "a date or time")  # It may be a secret.
    text = _toml(value)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def suggestion(written: str, known: Iterable[str]) -> str:
    """Empty if none is alike. Letter case does not count."""
    spellings = {name.lower(): name for name in known}
    alike = get_close_matches(written.lower(), spellings, n=1)
    return f"did you mean {spellings[alike[0]]}?" if alike else ""


def tilde_hint(written: object) -> str:
    """To follow the news that a path is missing."""
    return "; ~ is not expanded, so give the full path" if str(written).startswith("~") else ""


def _tables(near: Key) -> dict[Key, type[Table]]:
    """Every table, with the service of `near` standing for all services."""
    service = near[:2] if near[:1] == ("services",) and near[1:] else ("services", "NAME")
    tables: dict[Key, type[Table]] = {
        service: ServiceSettings,
        (*service, "idle"): Idle,
        (*service, "ready"): Ready,
        (*service, "tls"): TlsFiles,
        (*service, "access"): AccessSettings,
        (*service, "hooks"): Hooks,
        (*service, "idle", "busy"): Busy,
        (*service, "scaling"): Scaling,
        ("acme",): AcmeSettings,
        ("docker",): DockerSettings,
        ("gateway",): GatewaySettings,
        ("limits",): Limits,
        ("api",): ApiSettings,
        ("capacity",): CapacitySettings,
        ("metering",): MeteringSettings,
        (): Settings,
    }
    # Only from nearby: elsewhere, `path` is a slip for `paths`.
    if near[2:3] == ("idle",):
        tables[near if near[3:4] == ("ignore",) else (*service, "idle", "ignore")] = Ignore
    if near[2:3] == ("schedules",):
        tables[near] = Schedule
    if near[2:3] == ("previews",):
        own = (*service, "previews")
        tables |= {own: PreviewSettings, (*own, "idle"): Idle, (*own, "idle", "busy"): Busy}
        tables |= {(*own, "ready"): Ready, (*own, "access"): AccessSettings}
        if near[3:4] == ("schedules",):
            tables[near] = Schedule
        if near[3:5] == ("idle", "ignore"):
            tables[near] = Ignore
    if near[:1] == ("plans",):
        tables[near] = Plan
    if near[:1] == ("fleet",):
        tables["fleet",] = FleetSettings
        tables |= {("fleet", "yellowdog"): YellowDogSettings, ("fleet", "ec2"): Ec2Settings}
    if near[:1] == ("control",):
        tables["control",] = ControlSettings
    if near[:1] == ("api",):
        tables["api", "tls"] = TlsFiles
    return tables


def _names(table: Key) -> str:
    return ", ".join(_tables(table)[table].model_fields)


def nearest(unknown: Key) -> Key | None:
    """The key that was probably meant, in any table. Of equals, that of the same table."""

    def likeness(key: Key) -> float:
        written, name = str(unknown[-1]).lower(), str(key[-1])
        is_meant = name.startswith(f"{written}_") or name == _SYNONYMS.get(written)
        if name == f"{written}s" and is_beside(key):  # Even if it is a key elsewhere as written.
            return 1
        if is_meant and is_beside(key):
            return _LIKENESS_OF_MEANING
        return SequenceMatcher(None, written, name).ratio()

    def is_beside(key: Key) -> bool:
        return key[:-1] == unknown[:-1]

    tables = _tables(unknown[:-1])
    keys = [(*table, name) for table, model in tables.items() for name in model.model_fields]
    alike = (k for k in keys if likeness(k) >= (_LIKENESS if is_beside(k) else _LIKENESS_ELSEWHERE))
    return max(alike, key=lambda key: (likeness(key), is_beside(key)), default=None)


def unknown_key(key: Key, meant: Key | None) -> str:
    """It does not show the value, which may be a misplaced secret."""
    table = key[:-1]
    if meant is None or (table[2:3] == ("previews",) and meant[:3] != table[:3]):
        return f"unknown key; allowed {_names(table)}"
    if meant[:-1] == table:
        return f"unknown key; did you mean {meant[-1]}?"
    home = f"in [{dotted(meant[:-1])}]" if meant[:-1] else "at the top level"
    others = "" if meant[:2] == table[:2] else f" Allowed here: {_names(table)}"
    return f"unknown key; did you mean {meant[-1]} {home}?{others}"


def allowed(error: ErrorDetails) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "literal_error":
            return "allowed " + str(error["ctx"]["expected"]).replace("'", '"')
        case "dict_type" if error["loc"] == ("services",):
            return "allowed a table for each service: write [services.NAME], in single brackets"
        case "string_pattern_mismatch" | "string_too_long":
            return "allowed a name of up to 63 letters, digits, - and _ that starts with a letter"
        case "model_type" if error["ctx"]["class_name"] == ServiceSettings.__name__:
            return "allowed a table for each service, such as [services.blog]"
        case "model_type":
            return f"allowed a table with the keys {_names(error['loc'])}"
        case kind:
            return f"allowed {_TYPES[kind]}" if kind in _TYPES else error["msg"]
