"""Starting a service's program with nothing of policyd's but what it should have."""

import os
import pwd
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from policyd.runtimes.interface import StartFailed
from policyd.runtimes.mark import VARIABLE, Mark
from policyd.runtimes.process import Process
from policyd.runtimes.spawn import NotConfined, spawn
from policyd.settings import ServiceSettings
from policyd.settings.host import DEFAULT_PATH, account_of

PASSED_ON = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ")


def launch(
    command: Sequence[str],
    service: ServiceSettings,
    port: int | None,
    mark: Mark,
    output: int,
    cgroups: Iterable[Path] = (),
    variables: Mapping[str, str] = {},
) -> Process:
    account = _other_account(service.user)
    environment = _basics(account) | service.env | {**variables, VARIABLE: mark.copy}
    if port:
        environment["PORT"] = str(port)
        command = [word.replace("{port}", str(port)) for word in command]

    program, path = command[0], environment["PATH"]
    try:
        with mark.stamping():
            pid = spawn(
                [program]
                if "/" in program
                else [f"{top or '.'}/{program}" for top in path.split(":")],
                command,
                [f"{name}={value}" for name, value in environment.items()],
                str(service.directory),
                output,
                [f"{folder}/cgroup.procs" for folder in cgroups],
                _ids(account) if account else None,
            )
    except OSError as error:
        cause = _cause(error, program, service.directory, path)
        raise StartFailed(f"could not run {program!r}: {cause}") from None
    except NotConfined as error:
        raise StartFailed(f"could not be given its user or its cgroup: {error}") from None
    return Process.of_child(pid)


def uid_of(user: str | None) -> int:
    account = _other_account(user)
    return account.pw_uid if account else os.getuid()


def _other_account(user: str | None) -> pwd.struct_passwd | None:
    if user is None:
        return None
    try:
        account = account_of(user)
    except KeyError:
        raise StartFailed(f"could not run as {user!r}: there is no such user") from None
    if account.pw_uid == os.getuid():
        return None
    if os.geteuid() != 0:
        raise StartFailed(f"could not run as {user!r}: only root may change user")
    return account


def _ids(account: pwd.struct_passwd) -> tuple[int, int, list[int]]:
    return account.pw_uid, account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid)


def _basics(account: pwd.struct_passwd | None) -> dict[str, str]:
    return own_basics() | _identity(account) if account else own_basics()


@cache
def own_basics() -> dict[str, str]:
    passed_on = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    # Output goes to a file, for which Python would keep print() back until 8 KiB had gathered.
    return {"PATH": DEFAULT_PATH, "PYTHONUNBUFFERED": "1"} | _own_identity() | passed_on


def _identity(account: pwd.struct_passwd) -> dict[str, str]:
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}


def _own_identity() -> dict[str, str]:
    with suppress(KeyError):  # A container may run as a uid that has no name.
        return _identity(pwd.getpwuid(os.getuid()))
    return {}


def _cause(error: OSError, program: str, directory: Path, path: str) -> str:
    if not os.path.isdir(directory):  # noqa: PTH112 (Path.is_dir may raise)
        return f"there is no folder {str(directory)!r}"
    if not isinstance(error, FileNotFoundError):
        return str(error.strerror).lower()
    if shutil.which(directory / program if "/" in program else program, path=path):
        return "the interpreter that it names was not found"
    if "/" in program:
        return f"there is no such file, seen from {str(directory)!r}"
    return f"there is no such command in {path!r}"
