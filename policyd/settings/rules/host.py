"""The rules for what the file needs of this machine: programs, users, folders and pages."""

import os
from pathlib import Path

from policyd.settings.draft import Draft
from policyd.settings.engines import Hooks
from policyd.settings.files import read_text
from policyd.settings.host import account_of, why_not_runnable
from policyd.settings.idle import MAX_PAGE_BYTES, Busy
from policyd.settings.lines import Key
from policyd.settings.problems import BadSettings
from policyd.settings.rules.keys import runtime_of
from policyd.settings.service import ServiceSettings
from policyd.settings.wording import tilde_hint
from protocols.http2 import library as http2


def check_on_host(draft: Draft, name: str, service: ServiceSettings) -> None:
    if service.idle.waiting_page and (reason := _why_no_page(service.idle.waiting_page)):
        key: Key = ("services", name, "idle", "waiting_page")
        draft.refuse(key, reason + tilde_hint(draft.value(*key)))
    if runtime_of(draft, name) in ("container", "image", None) or not _has_folder(draft, name):
        return
    hooks, busy = service.hooks or Hooks(), service.idle.busy or Busy()
    commands = {
        "command": service.command,
        "release_command": service.release_command,
        "ready.command": service.ready.command,
        "idle.busy.command": busy.command,
        "hooks.start": hooks.start,
        "hooks.stop": hooks.stop,
        "hooks.running": hooks.running,
    }
    placed: dict[Key, tuple[str, ...] | None] = {
        ("services", name, *place.split(".")): command for place, command in commands.items()
    }
    for key, schedule in draft.items(("services", name, "schedules"), service.schedules):
        placed[(*key, "command")] = schedule.command
    for key, command in placed.items():
        if command and (reason := why_not_runnable(command[0], service.directory, service.env)):
            draft.refuse((*key, 0), reason)
    if user := service.user:
        try:
            account_of(user)
        except KeyError:
            draft.refuse(("services", name, "user"), "no such user on this machine")


def check_edge_on_host(draft: Draft) -> None:
    for name, service in draft.settings.services.items():
        if service.http2 and not http2.AVAILABLE:
            draft.refuse(("services", name, "protocol"), http2.MISSING)
    acme = draft.settings.acme
    if acme.dns_hook and (reason := why_not_runnable(acme.dns_hook[0], acme.folder, {})):
        draft.refuse(("acme", "dns_hook", 0), reason)


def _has_folder(draft: Draft, name: str) -> bool:
    key, folder = ("services", name, "directory"), draft.settings.services[name].directory
    if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir may raise)
        return not draft.doubts(*key)
    draft.refuse(key, f"there is no folder {folder}{tilde_hint(draft.value(*key))}")
    return False


def _why_no_page(path: Path) -> str | None:
    try:
        if path.stat().st_size > MAX_PAGE_BYTES:
            return f"allowed a file of at most {MAX_PAGE_BYTES >> 10} KiB"
        read_text(path)
    except OSError as error:
        return f"cannot read {path}: {error.strerror}"
    except BadSettings:
        return f"{path} is not UTF-8 text; save it as UTF-8"
    return None
