"""Kills the release commands that outlive their projects."""

import logging

import trio

from policyd.bell import Bell
from policyd.lifecycle.world import World
from policyd.projects.release import job_of
from policyd.runtimes.interface import NotReady, StartFailed
from policyd.store.projects import Operation

KILL_SECONDS = 30

log = logging.getLogger(__name__)


class Strays:
    def __init__(self, world: World) -> None:
        self._world = world
        self._operations: list[Operation] = []
        self._killed = Bell()

    def kill(self, operation: Operation) -> None:
        self._operations.append(operation)
        self._world.nursery.start_soon(self._abort, operation)

    def any_of(self, project: str) -> bool:
        return any(operation.project == project for operation in self._operations)

    async def gone(self, project: str) -> bool:
        """False if one still runs when the time is up."""
        with trio.move_on_after(KILL_SECONDS):
            await self._killed.until(lambda: not self.any_of(project))
        return not self.any_of(project)

    async def _abort(self, operation: Operation) -> None:
        try:
            await job_of(operation, self._world).abort()
        except (NotReady, StartFailed) as error:
            log.error("%s: its release command may still run: %s", operation.project, error)
        self._operations.remove(operation)
        self._killed.ring()
