"""How a service's user and programs are found on this machine."""

import os
import pwd
import shutil
from pathlib import Path

from policyd.settings.wording import tilde_hint

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def account_of(user: str) -> pwd.struct_passwd:
    """By name or by uid. Raises KeyError."""
    return pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)


def why_not_runnable(program: str, directory: Path, env: dict[str, str]) -> str | None:
    if "/" in program:
        path = directory / program
        if shutil.which(path):
            return None
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if it may not look)
            return f"{path} is not executable; chmod +x it, or name its interpreter first"
        return f"there is no program at {path}{tilde_hint(program)}"
    search = env.get("PATH", os.environ.get("PATH", DEFAULT_PATH))
    if any(shutil.which(directory / folder / program) for folder in search.split(":")):
        return None
    if shutil.which(directory / program):
        return f'no such program on PATH; for the one in {directory}, write "./{program}"'
    if " " in program:
        return "no such program on PATH; give the program and each argument apart"
    return "no such program on PATH; install it, or give its full path"
