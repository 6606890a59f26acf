"""The swarm, as the fleet asks for it."""

import json
from collections.abc import Callable, Collection, Sequence

import msgspec
import trio

from policyd.docker import Engine
from policyd.docker.views import View
from policyd.fleet.cluster import Invitation, Kind, Survey
from policyd.runtimes.swarm import room
from policyd.runtimes.swarm.service import SwarmService, amend
from policyd.runtimes.swarm.views import Machine, Task, Versioned


class _Tokens(View):
    worker: str


class _Swarm(View):
    join_tokens: _Tokens


class SwarmCluster:
    def __init__(self, engine: Engine, ours: Callable[[], Collection[SwarmService]]) -> None:
        self._engine = engine
        self._ours = ours
        self._demand = trio.Event()

    def note_unplaced(self) -> None:
        self._demand.set()

    async def survey(
        self, slots_per_host: int, bought: Collection[str], recalled: Sequence[Kind]
    ) -> Survey:
        nodes = await self._engine.get("/nodes", list[Machine])
        tasks = await self._tasks({"desired-state": ["ready", "running", "remove"]})
        # Those that are still shutting down come only with the swarm's whole history of tasks,
        # so they are asked for only where they decide whether a node is empty.
        in_use = {task.node for task in tasks if task.is_use}
        if quiet := {node.id for node in nodes if node.ready} - in_use:
            later = await self._tasks({"node": sorted(quiet)})
            tasks = list({task.id: task for task in tasks + later}.values())
        ours = {each.id: each.spec.task_template.resources.reservations for each in self._ours()}
        return room.survey(nodes, tasks, ours, slots_per_host, bought, recalled)

    async def _tasks(self, filters: dict[str, list[str]]) -> list[Task]:
        return await self._engine.get("/tasks", list[Task], filters=json.dumps(filters))

    async def until_demand(self) -> None:
        await self._demand.wait()
        self._demand = trio.Event()

    async def invitation(self) -> Invitation:
        swarm = await self._engine.get("/swarm", _Swarm)
        filters = json.dumps({"role": ["manager"]})
        nodes = await self._engine.get("/nodes", list[Machine], filters=filters)
        managers = sorted(nodes, key=lambda node: not node.ready)
        addresses = [node.manager_status.addr for node in managers if node.manager_status]
        return Invitation(swarm.join_tokens.worker, addresses)

    async def cordon(self, node: str, cordoned: bool) -> None:
        """A node that the operator has set to drain is left so."""
        before, after = ("active", "pause") if cordoned else ("pause", "active")
        stored = await self._engine.find(f"/nodes/{node}", Versioned)
        if stored and msgspec.json.decode(stored.spec["Availability"]) == before:
            await amend(self._engine, "nodes", stored, Availability=after)

    async def remove(self, node: str) -> None:
        await self._engine.delete(f"/nodes/{node}", force=1)
