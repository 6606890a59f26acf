"""A unit's cgroup, where the kernel tells what systemd may have wrong."""

import errno
import os
import select
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import trio

from policyd.runtimes.interface import Unavailable
from policyd.runtimes.process import Process


class UnitCgroup:
    """Each call may raise Unavailable."""

    def __init__(self, path: str) -> None:
        self.main: Process | None = None
        self._folder = _hierarchy() / path.lstrip("/")

    def pids(self) -> frozenset[int]:
        found: set[int] = set()
        for folder in {self._folder, *(Path(each) for each, _, _ in os.walk(self._folder))}:
            with _unless_gone():
                found.update(map(int, (folder / "cgroup.procs").read_bytes().split()))
        return frozenset(found)

    async def members(self) -> list[Process]:
        return list(filter(None, map(Process.with_pid, self.pids())))

    def is_frozen(self) -> bool:
        with _unless_gone():
            return b"frozen 1" in (self._folder / "cgroup.events").read_bytes()
        return False

    async def until(self, frozen: bool) -> None:
        """Lasts for ever if the cgroup goes."""
        wanted = {b"populated 1", b"frozen %d" % frozen}
        with (
            _unless_gone(),
            (self._folder / "cgroup.events").open("rb", buffering=0) as events,
            select.epoll() as changes,  # trio cannot itself wait for EPOLLPRI.
        ):
            changes.register(events, select.EPOLLPRI)
            while not wanted <= set(os.pread(events.fileno(), 256, 0).splitlines()):
                await trio.lowlevel.wait_readable(changes)
            return
        await trio.sleep_forever()


@contextmanager
def _unless_gone() -> Iterator[None]:
    """A cgroup that has gone is empty, but a shortage of ours must not pass for that."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise Unavailable(f"cannot read its cgroup: {error.strerror}") from None


@cache
def _hierarchy() -> Path:
    """systemd's own, on a machine with both versions of cgroups, with v1, or with v2."""
    top = Path("/sys/fs/cgroup")
    if (top / "cgroup.controllers").exists():
        return top
    return top / "unified" if (top / "unified").exists() else top / "systemd"
