"""All the processes of a copy, however they have left their parent."""

import logging
import os
from collections.abc import Callable, Collection
from signal import SIGCONT, SIGKILL

import trio

from policyd.runtimes.mark import Mark, Marks
from policyd.runtimes.process import Process
from policyd.runtimes.sweep import sweep
from policyd.shortage import outlasting_shortage

MAX_WATCHED = 16

log = logging.getLogger(__name__)


class Tree:
    def __init__(
        self, mark: Mark, main: Process | None, confined: Callable[[], Collection[int]] = tuple
    ) -> None:
        """`confined` gives the pids in the copy's cgroup."""
        self.main = main
        self.exit_code: int | None = None
        self._mark = mark
        self._confined = confined
        self._known: set[Process] = set()
        self._untouchable: set[Process] = set()

    async def members(self) -> list[Process]:
        """Those that still run. Reaps those that have ended."""
        return await outlasting_shortage(self._members)

    async def _members(self) -> list[Process]:
        self._known = self._with_their_kin(await sweep(self._is_evident))
        # Only now: until it is reaped, the main process proves whose its session is.
        for process in self._known:
            if process.zombie and (code := process.reap()) is not None and process == self.main:
                self.exit_code = code
        return [process for process in self._known if not process.zombie]

    async def stop(self, signal: int, seconds: float) -> None:
        """A master is left to stop its workers in its own way, at first.

        A wrapper such as `sh -c` dies without passing the signal on, which brings its children
        to the top. One that neither dies nor passes it on is bypassed at half time.
        """
        told: set[Process] = set()
        for choose in (topmost, list):
            if await self._signal_until_gone(signal, choose, told, seconds / 2):
                return
        await self.kill()

    async def kill(self) -> None:
        await self._signal_until_gone(SIGKILL, list, set(), float("inf"))

    async def _signal_until_gone(
        self,
        signal: int,
        choose: Callable[[list[Process]], list[Process]],
        told: set[Process],
        seconds: float,
    ) -> bool:
        deadline = trio.current_time() + seconds
        while members := [p for p in await self.members() if p not in self._untouchable]:
            for process in set(choose(members)) - told:
                told.add(process)
                self._send(signal, process)
            with trio.move_on_at(deadline):
                await _first_end([p for p in topmost(members) if p not in self._untouchable])
            if trio.current_time() >= deadline:
                return False
        return True

    def _send(self, signal: int, process: Process) -> None:
        try:
            process.signal(signal)
            process.signal(SIGCONT)  # A suspended process handles nothing.
        except PermissionError:
            if signal == SIGKILL:
                log.warning("may not kill process %d of copy %s", process.pid, self._mark.copy)
                self._untouchable.add(process)

    def _could_have(self, process: Process) -> bool:
        # policyd itself is among them if it was started from, say, a shell that a copy serves.
        return (
            not (self.main and process.started < self.main.started) and process.pid != os.getpid()
        )

    def _is_evident(self, process: Process, marks: Marks) -> bool:
        return self._could_have(process) and (
            process == self.main or process in self._known or self._mark.is_among(marks)
        )

    def _with_their_kin(self, everyone: dict[Process, bool]) -> set[Process]:
        main = self.main
        evident = {p: ours for p, ours in everyone.items() if self._could_have(p)}
        confined = self._confined()
        found = {process for process, ours in evident.items() if ours or process.pid in confined}
        while True:
            pids = {process.pid for process in found}
            # A session whose leader is gone may be a stranger's, under a reused pid.
            if main and any(process.session == main.pid for process in found):
                pids.add(main.pid)
            kin = {p for p in evident if p.parent in pids or p.session in pids}
            if kin <= found:
                return found
            found |= kin


def topmost(processes: list[Process]) -> list[Process]:
    pids = {process.pid for process in processes}
    return [process for process in processes if process.parent not in pids]


async def _first_end(processes: list[Process]) -> None:
    async def watch(process: Process) -> None:
        await process.wait()
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for process in processes[:MAX_WATCHED]:
            nursery.start_soon(watch, process)
