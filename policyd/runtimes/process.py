"""A process, told apart from any other that has had or will have its pid."""

# pathlib would cost more than the reads themselves, and these are on the path of a wake.
# ruff: noqa: PTH115, PTH123, PTH208

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

import trio

from policyd.shortage import outlasting_shortage
from protocols.kernel import pidfd_open, pidfd_send_signal

MAX_LISTINGS = 10
_STAT_BYTES = 2048
"""More than its 52 numbers and a name can take, so one read has it all."""
_children: dict[int, int] = {}
"""By pid, when each started. Until one is reaped, no other process can have its pid."""


@dataclass(frozen=True)
class Process:
    pid: int
    started: int
    """In clock ticks since boot. psutil's figure is no identity: it moves when the clock is set."""
    parent: int = field(default=0, compare=False)
    session: int = field(default=0, compare=False)
    zombie: bool = field(default=False, compare=False)
    suspended: bool = field(default=False, compare=False)

    @staticmethod
    def with_pid(pid: int) -> "Process | None":
        if not (fields := _stat(pid)):
            return None
        state, parent, session, threads, started = (fields[i] for i in (0, 1, 3, 17, 19))
        zombie = state in b"ZX" and int(threads) <= 1
        return Process(pid, int(started), int(parent), int(session), zombie, state == b"T")

    @staticmethod
    def of_child(pid: int) -> "Process":
        """One that we have just started."""
        process = Process.with_pid(pid)
        assert process, "a child is listed until it is reaped"
        _children[pid] = process.started
        return process

    def runs(self) -> bool:
        if _children.get(self.pid) == self.started:  # That spares a wake the reading of /proc.
            with suppress(ChildProcessError):
                return not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        now = Process.with_pid(self.pid)
        return now == self and not now.zombie

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError), self._pidfd() as pidfd:
            pidfd_send_signal(pidfd, number)

    async def wait(self) -> None:
        await outlasting_shortage(self._wait)

    async def _wait(self) -> None:
        try:
            with self._pidfd() as pidfd:
                await trio.lowlevel.wait_readable(pidfd)
        except ProcessLookupError:
            await trio.lowlevel.checkpoint()

    def reap(self) -> int | None:
        """The exit code (a signal's is negative), if it is a child of ours and has ended."""
        if Process.with_pid(self.pid) == self:
            with suppress(ChildProcessError):
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                _children.pop(pid, None)
                return os.waitstatus_to_exitcode(status) if pid else None
        return None

    @contextmanager
    def _pidfd(self) -> Iterator[int]:
        try:
            pidfd = pidfd_open(self.pid)
        except OSError:
            if self.runs():
                raise
            raise ProcessLookupError from None  # The pid may by now be a thread's.
        try:
            if not self.runs():  # The pid may have been reused.
                raise ProcessLookupError
            yield pidfd
        finally:
            os.close(pidfd)


def every_process() -> Iterator[Process]:
    """Lists again until nothing is new, since a process may fork and exit before its turn."""
    seen: set[int] = set()
    for _ in range(MAX_LISTINGS):
        new = {int(name) for name in os.listdir("/proc") if name.isdigit()} - seen
        if not new:
            return
        seen |= new
        yield from filter(None, map(Process.with_pid, new))


def read_proc(pid: int, name: str) -> bytes:
    """Nothing if the process is gone, or may not be looked into."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def cpu_seconds(pid: int) -> float:
    """Its own, and that of the children that it has reaped."""
    return sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def user_of(pid: int) -> int | None:
    found = re.search(rb"^Uid:\s+(\d+)", read_proc(pid, "status"), re.MULTILINE)
    return int(found[1]) if found else None


def open_files(pid: int) -> Iterator[str]:
    """What its descriptors lead to, such as "socket:[1234]". May raise PermissionError."""
    return filter(None, (file_of(pid, descriptor) for descriptor in descriptors(pid)))


def descriptors(pid: int) -> Iterator[str]:
    """May raise PermissionError."""
    with suppress(FileNotFoundError, ProcessLookupError), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            yield entry.name


def file_of(pid: int, descriptor: str) -> str | None:
    """May raise PermissionError."""
    try:
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    except (FileNotFoundError, ProcessLookupError):
        return None


@cache
def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _stat(pid: int) -> list[bytes]:
    try:
        file = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            line = os.read(file, _STAT_BYTES)
        finally:
            os.close(file)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return []
    # The name comes in brackets, and may itself hold anything.
    return line.rpartition(b")")[2].split()
