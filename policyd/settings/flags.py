"""From the flags of `wakegate run --listen` to settings."""

import os
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from policyd.settings.draft import Draft
from policyd.settings.fleet_environment import PREFIX as FLEET_PREFIX
from policyd.settings.lines import Key
from policyd.settings.models import Settings
from policyd.settings.problems import BadSettings, Problem, require_utf8
from policyd.settings.rules.conflicts import check_conflicts
from policyd.settings.rules.host import check_on_host
from policyd.settings.service import ServiceSettings
from policyd.settings.wording import dotted

_NAME = "app"
_FLAGS = {
    "listen": "--listen",
    "idle.idle_seconds": "--idle",
    "idle.wake_seconds": "--wake",
    "ready.http": "--ready",
    "port": "--port",
    "command": "command",
}
_NOT_INHERITED = (
    "PORT",
    "NOTIFY_SOCKET",
    "WAKEGATE_TOKEN",
    "WAKEGATE_JOIN_TOKEN",
    "WAKEGATE_LOG_FORMAT",
)


class _CallersService(ServiceSettings):
    # No two shells have the same environment, and a copy is to be adopted from either.
    process_keys: ClassVar[frozenset[str]] = ServiceSettings.process_keys - {"env"}
    env: dict[str, str] = Field(default={}, exclude=True)  # It need not even be UTF-8.


def one_liner(
    *,
    listen: str,
    idle: str,
    wake: str,
    tcp: bool,
    ready: str | None,
    port: int | None,
    command: list[str],
) -> Settings:
    """One sleeping service on a port of its own. Raises BadSettings."""
    if not command:
        raise BadSettings.about("command", "not set; give it after --")
    require_utf8({"command": "".join(command), "the current folder's path": str(Path.cwd())})
    table = {
        "listen": listen,
        "protocol": "tcp" if tcp else "http",
        "command": command,
        "port": port,
        "stateless": True,
        "ready": {"http": ready},
        "idle": {
            "enabled": True,
            "no_background_work": True,
            "idle_seconds": idle,
            "wake_seconds": wake,
        },
    }
    draft = Draft({"gateway": {"http": []}, "services": {_NAME: table}}, Path.cwd())
    service = draft.settings.services[_NAME]
    for key in ("idle_seconds", "wake_seconds"):
        if getattr(service.idle, key) <= 0:
            draft.refuse(("services", _NAME, "idle", key), "allowed any time above 0")
    check_on_host(draft, _NAME, service)
    check_conflicts(draft)
    if draft.faults:
        raise BadSettings(_about_flag(key, message) for key, message in draft.faults)
    added = {
        "env": {name: value for name, value in os.environ.items() if _is_inherited(name)},
        # No flag sets this, and the start must not be given up while a request may still wait.
        "start_seconds": max(service.start_seconds, service.idle.wake_seconds),
    }
    app = _CallersService.model_construct(None, **dict(service) | added)
    return draft.settings.model_copy(update={"services": {_NAME: app}})


def _is_inherited(variable: str) -> bool:
    return variable not in _NOT_INHERITED and not variable.startswith(FLEET_PREFIX)


def _about_flag(key: Key, message: str) -> Problem:
    message = message.replace(f"services.{_NAME}.listen", "--listen")
    return Problem("", None, _FLAGS[dotted(key[2:])], message)
