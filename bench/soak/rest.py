"""With no traffic, every copy must go and leave nothing. What the daemons hold then is compared."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bench import counters
from bench.failure import Failure
from bench.soak import daemons
from bench.soak.daemons import POLICYD, ROLES, WORKER
from policyd.runtimes.cgroup import folder_of, name_of
from policyd.runtimes.lookout import MAX_SENTRIES

SETTLING_SECONDS = 60
ALLOWED_KIB = 1024
WARMING_KIB = 4096
"""By which a daemon that has just been restarted may differ from one whose caches are full."""
POOLED_DESCRIPTORS = 3 * MAX_SENTRIES
"""policyd keeps a thread, with three sockets, for each start that it has watched at one time."""


class Gauge(NamedTuple):
    title: str
    unit: str


MEMORY = Gauge("Resident memory", "KiB")
DESCRIPTORS = Gauge("Descriptors", "open")
STATE = Gauge("The state folder", "KiB")

Reading = dict[tuple[Gauge, str], float]
"""By what it is of."""


class Leftovers:
    """Make it before the installation starts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._home = folder_of(os.getpid(), "memory")
        self._earlier = self._all_cgroups()

    def cgroups(self) -> set[Path]:
        return self._all_cgroups() - self._earlier

    def at_rest(self, root: psutil.Process) -> Iterator[str]:
        present = {role: daemons.of_role(root, role) for role in ROLES}
        for role, count in ROLES.items():
            if len(present[role]) != count:
                yield f"{len(present[role])} of {count} {role} processes"
        if not all(map(_has_ports, present[WORKER])):
            yield "a worker that has no port"
        others = {*daemons.naming(self._folder), *root.children(recursive=True)}
        yield from map(str, others.difference(*present.values()) | self.cgroups())

    def at_the_end(self, ports: Collection[int]) -> Iterator[str]:
        yield from map(str, [*daemons.naming(self._folder), *self.cgroups()])
        for each in psutil.net_connections("tcp4"):
            if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port in ports:
                yield f"a listener on port {each.laddr.port}"

    def _all_cgroups(self) -> set[Path]:
        return set(self._home.glob(name_of("*"))) if self._home else set()


def _has_ports(worker: psutil.Process) -> bool:
    return any(each.status == psutil.CONN_LISTEN for each in worker.net_connections("tcp4"))


def await_none(left: Callable[[], Iterator[str]], when: str) -> None:
    deadline = time.monotonic() + SETTLING_SECONDS
    while found := list(left()):
        if time.monotonic() > deadline:
            raise Failure(f"{SETTLING_SECONDS} s after {when} there was still {'; '.join(found)}")
        time.sleep(0.2)


def read(root: psutil.Process, state: Path) -> Reading:
    present = {role: daemons.of_role(root, role) for role in ROLES}
    counters.await_rest([process.pid for each in present.values() for process in each])
    reading: Reading = {}
    for role, processes in present.items():
        reading[MEMORY, role] = max(counters.resident_kib([each.pid]) for each in processes)
        reading[DESCRIPTORS, role] = max(each.num_fds() for each in processes)
    return reading | {(STATE, "all files"): sum(_sizes(state)) / 1024}


def _sizes(folder: Path) -> Iterator[int]:
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            yield path.lstat().st_size


def allowed_growth(gauge: Gauge, of: str, was_killed: bool) -> int:
    if gauge == DESCRIPTORS:
        return POOLED_DESCRIPTORS if of == POLICYD else 0
    return WARMING_KIB if was_killed else ALLOWED_KIB


def growth(values: Sequence[float]) -> float:
    """The highest after the middle, less the highest until then."""
    middle = len(values) // 2
    return max(values[middle:]) - max(values[:middle])
