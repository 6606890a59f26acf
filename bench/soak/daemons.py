"""The processes of one `wakegate run`, as they are now."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

WORKERS = 3
SUPERVISOR, POLICYD, GATEWAY, WORKER = "run", "policyd", "gateway", "worker"
ROLES = {SUPERVISOR: 1, POLICYD: 1, GATEWAY: 1, WORKER: WORKERS}
"""How many there are of each, by the word in its command line."""


def of_role(root: psutil.Process, role: str) -> list[psutil.Process]:
    """A child that has not yet left its parent's program has the wrong parent to count."""
    if role == SUPERVISOR:
        return [root]
    found = []
    for parent in of_role(root, GATEWAY if role == WORKER else SUPERVISOR):
        for child in parent.children():
            with suppress(psutil.NoSuchProcess):
                if role in child.cmdline():
                    found.append(child)
    return found


def naming(folder: Path) -> Iterator[psutil.Process]:
    """Every daemon and copy has a path in the installation's folder among its arguments."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(f"{folder}/" in word for word in process.cmdline()):
                yield process
