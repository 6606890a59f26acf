"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

from bench import cores
from bench.programs import ENVIRONMENT, WAKEGATE

VERSION = r"(\d+\.\d\S*)"
VERSION_FLAGS = {"caddy": "version", "chromium": "--version", "haproxy": "-v", "nginx": "-v"}


def describe(programs: Sequence[str]) -> dict[str, str]:
    versions = {
        name: _find(VERSION, name, flag) for name, flag in VERSION_FLAGS.items() if name in programs
    }
    return {
        "processor": _find(r"Model name:\s*(.+)", "lscpu"),
        "cores": str(len(cores.ALL)),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "load before the run": f"{os.getloadavg()[0]:.2f}",
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": f"{platform.release()} {platform.machine()}",
        "wakegate": _find(VERSION, WAKEGATE, "--version"),
        "commit": _find(r"(.+)", "git", "describe", "--always", "--dirty"),
        "python": platform.python_version(),
        "uvloop": version("uvloop"),
        **versions,
    }


def _find(pattern: str, *command: str) -> str:
    try:
        done = subprocess.run(
            command, cwd=Path(__file__).parent, env=ENVIRONMENT, capture_output=True, text=True
        )
    except FileNotFoundError:
        return "unknown"
    found = re.search(pattern, done.stdout + done.stderr)
    return found[1] if found else "unknown"
