"""Freezing a process tree by signal, which needs no privilege and no cgroup."""

from signal import SIGCONT, SIGSTOP

import trio

from policyd.runtimes.interface import NotReady
from policyd.runtimes.process import Process
from policyd.runtimes.tree import Tree, topmost

MAX_ROUNDS = 20
EFFECT_SECONDS = 1
EFFECT_PAUSE = 0.001


class Suspension:
    """Parents are stopped first and go on last, so that none sees a child stopped."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._stopped: list[Process] = []

    async def freeze(self) -> None:
        self._stopped = []
        for _ in range(MAX_ROUNDS):  # A process may fork just before it is stopped.
            running = [p for p in await self._tree.members() if p not in self._stopped]
            if not running:
                return await self._take_effect()
            while running:
                for process in sorted(topmost(running), key=lambda p: p != self._tree.main):
                    running.remove(process)
                    self._stopped.append(process)
                    _send(SIGSTOP, process)
        raise NotReady("it keeps making new processes")

    async def thaw(self) -> None:
        for process in reversed(self._stopped or await self._tree.members()):
            _send(SIGCONT, process)
        self._stopped = []

    async def is_frozen(self) -> bool:
        main = self._tree.main
        now = main and Process.with_pid(main.pid)
        return bool(now and now == main and now.suspended)

    async def until(self, frozen: bool) -> None:
        await trio.sleep_forever()  # Nobody else has any business with it.

    async def _take_effect(self) -> None:
        """A process stops only when it next gets a core, though it runs no more of its code."""
        main = self._tree.main
        with trio.move_on_after(EFFECT_SECONDS):
            while main and main.runs() and not await self.is_frozen():
                await trio.sleep(EFFECT_PAUSE)


def _send(signal: int, process: Process) -> None:
    try:
        process.signal(signal)
    except PermissionError:
        raise NotReady(f"policyd may not signal its process {process.pid}") from None
