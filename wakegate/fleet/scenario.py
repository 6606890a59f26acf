"""From the flags of `wakegate fleet simulate` to the settings and conditions of its runs."""

import math
import re
from argparse import Namespace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from policyd.fleet.simulation.conditions import Conditions
from policyd.settings import BadSettings, Problem, wording
from policyd.settings.draft import Draft
from policyd.settings.files import read_toml
from policyd.settings.fleet import MAX_HOSTS, FleetSettings
from policyd.settings.fleet_environment import with_environment
from policyd.settings.lines import key_lines
from policyd.settings.values import DAY, Duration
from wakegate.arguments import DEFAULT_FILE
from wakegate.arguments.fleet import FAULTS
from wakegate.failures import BadFile, BadInput

KEYS = (
    *("floor", "max", "headroom_min", "slots_per_host", "idle_timeout", "hard_idle_timeout"),
    *("max_concurrent_provisions", "reconcile_interval", "max_provisioning_age", "silence_timeout"),
)
MAX_TRIES = 20


def variations(options: Namespace, peak: int) -> dict[str, FleetSettings]:
    """By name; the first is what the others differ from."""
    if len(options.tries) > MAX_TRIES:
        raise BadInput(f"--try: allowed up to {MAX_TRIES} of them")
    file = options.config or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    base = _from_file(file)
    for text in options.set:
        base |= _changes("--set", text)
    runs = {", ".join([str(file or "defaults"), *options.set]): base}
    runs |= {text: base | _changes("--try", text) for text in options.tries}
    return {name: _settings(name, keys, peak) for name, keys in runs.items()}


def conditions_of(options: Namespace) -> Conditions:
    least, dash, most = options.boot.partition("-")
    boot = _seconds("--boot", least), _seconds("--boot", most if dash else least)
    shares: dict[str, Any] = {
        (name := flag.replace("-", "_")): _share(flag, getattr(options, name)) for flag in FAULTS
    }
    packs, lag = options.placement == "pack", _seconds("--lag", options.lag)
    return Conditions(options.seed, packs, boot, lag, **shares)


def _from_file(file: Path | None) -> dict[str, Any]:
    """Only the table is read, so that neither the provider's keys nor the services are needed."""
    try:
        text, document = read_toml(file) if file else ("", {})
    except BadSettings as bad:
        raise BadFile(str(bad)) from None
    draft = Draft({"fleet": document.get("fleet", {})}, file.parent if file else Path())
    fleet, lines = with_environment(draft), key_lines(text)
    if problems := [
        Problem(str(file or ""), lines.get(key), wording.dotted(key), why)
        for key, why in draft.faults
    ]:
        raise BadFile(str(BadSettings(problems)))
    # A fleet that is set up has its real ceiling, even if that is the default.
    given = fleet.model_fields_set | ({"max"} if fleet.provider else set())
    return {key: getattr(fleet, key) for key in KEYS if key in given}


def _changes(flag: str, text: str) -> dict[str, Any]:
    changes = {}
    for pair in text.split(","):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise BadInput(f"{flag}: found {pair!r}; allowed KEY=VALUE, such as idle_timeout=30m")
        if key not in KEYS:
            near = get_close_matches(key, KEYS, n=1)
            hint = f"did you mean {near[0]}?" if near else f"allowed {', '.join(KEYS)}"
            raise BadInput(f"{flag}: {key!r} is no key that is simulated; {hint}")
        given = int(value) if re.fullmatch("[0-9]{1,20}", value) else value
        try:
            changes[key] = getattr(FleetSettings.model_validate({key: given}), key)
        except ValidationError as error:
            why = wording.allowed(error.errors()[0])
            raise BadInput(f"{flag}: {key}: found {value!r}; {why}") from None
    return changes


def _settings(name: str, keys: dict[str, Any], peak: int) -> FleetSettings:
    settings = FleetSettings(**keys)
    if 0 < settings.max < settings.floor:
        raise BadInput(f"{name}: max is {settings.max}, below the floor of {settings.floor}")
    if "max" in keys:
        return settings
    enough = math.ceil((peak + max(settings.headroom_min, 1)) / settings.slots_per_host)
    return settings.model_copy(update={"max": min(max(enough, settings.floor), MAX_HOSTS)})


def _seconds(flag: str, text: str) -> float:
    try:
        seconds = TypeAdapter[float](Duration).validate_python(text)
    except ValidationError:
        seconds = math.inf
    if seconds > DAY:
        raise BadInput(f"{flag}: found {text!r}; allowed a time such as 90s or 5m, up to 1d")
    return seconds


def _share(flag: str, text: str) -> float:
    found = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", text)
    if not found or (share := float(found[1]) / (100 if found[2] else 1)) > 1:
        raise BadInput(f"--{flag}: found {text!r}; allowed 0% to 100%, or 0 to 1")
    return share
