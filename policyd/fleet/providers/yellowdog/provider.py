"""The memo of an order is {} until its Work Requirement may have been made."""

from contextlib import nullcontext, suppress
from urllib.parse import quote

import trio

from policyd.fleet.providers.calls import bounded, in_doubt, quoted
from policyd.fleet.providers.interface import Declined, Machine, Order, Provider, Standing, Unclear
from policyd.fleet.providers.yellowdog.api import WHO, Api, Refused
from policyd.fleet.providers.yellowdog.work import (
    PREFIX,
    Requirement,
    Task,
    requirement_for,
    task_for,
)
from policyd.settings.providers import YellowDogSettings

MOST_CLOSER_LOOKS = 20
CLOSER_LOOKS_SECONDS = 10
_AT_WORK = ("ALLOCATED", "DOWNLOADING", "EXECUTING", "UPLOADING")
_NOTES = {
    "HELD": "its Work Requirement is held; start it again in YellowDog",
    "FAILED": "its task failed; YellowDog has the task's output",
    "COMPLETED": "its launch command ended",
    **dict.fromkeys(("RUNNING", "FINISHING", "CANCELLING", "CANCELLED"), ""),
}


class YellowDog(Provider):
    lag_seconds = 60

    def __init__(self, settings: YellowDogSettings) -> None:
        assert settings.namespace
        self._api = Api(settings)
        self._url = settings.url
        self._namespace = settings.namespace
        self._task_type = settings.task_type
        self._worker_tag = settings.worker_tag or f"worker-{settings.namespace}"

    def describe(self) -> dict[str, str]:
        return {
            "url": self._url,
            "namespace": self._namespace,
            "worker_tag": self._worker_tag,
            "task_type": self._task_type,
        }

    async def acquire(self, order: Order) -> Machine:
        with bounded(WHO):
            with in_doubt() if order.memo else nullcontext():
                path = f"namespaces/{self._namespace}/requirements/{PREFIX}{order.host}"
                found = await self._api.find(path, Requirement)
                requirement = found or await self._add_requirement(order)
            if found and found.tag != order.tag:
                raise Declined(f"the Work Requirement {PREFIX}{order.host} is another's")
            with in_doubt():
                if requirement.standing is Standing.ALIVE and not (
                    found and await self._tasks(found)
                ):
                    await self._add_task(order, requirement)
        return self._machine(requirement)

    async def machines(self, tag: str) -> list[Machine]:
        with bounded(WHO):
            # Not by status, as one that we do not know would be left out and taken for gone.
            listed = await self._api.search(
                "requirements", Requirement, sliced="true", namespaces=self._namespace, tag=tag
            )
        ours = {one.id: one for one in listed if self._is_ours(one, tag)}
        # A listing says only that something is amiss. The cause is worth a little time, no more.
        ailing = [one for one in ours.values() if _is_ailing(one)]
        with trio.move_on_after(CLOSER_LOOKS_SECONDS), suppress(Declined, Unclear):
            for one in ailing[:MOST_CLOSER_LOOKS]:
                if whole := await self._api.find(_path(one.id), Requirement):
                    one.task_groups = whole.task_groups
        return [self._machine(one) for one in ours.values()]

    async def release(self, machine: Machine) -> None:
        path = _path(machine.id)
        with bounded(WHO):
            try:
                await self._abort(f"{path}/transition/CANCELLING")
            except Refused:
                # A key with too few rights and a requirement that has ended get the same 403.
                requirement = await self._api.find(path, Requirement)
                if requirement and requirement.standing is Standing.ALIVE:
                    raise
                if requirement and requirement.standing is Standing.ENDING:
                    await self._abort_tasks(requirement)

    async def _add_requirement(self, order: Order) -> Requirement:
        body = requirement_for(order, self._namespace, self._task_type, self._worker_tag)
        await order.remember({"asked": True})
        try:
            return await self._api.ask("POST", "requirements", Requirement, body=body)
        except Declined:
            await order.remember(order.memo)
            raise

    async def _add_task(self, order: Order, requirement: Requirement) -> None:
        if not requirement.task_groups:
            raise Unclear(f"{WHO} shows the Work Requirement without its task group")
        await self._api.ask(
            "POST",
            f"taskGroups/{quote(requirement.task_groups[0].id, safe=':')}/tasks",
            list[Task],
            body=[task_for(order, self._task_type)],
            secrets=order.environment.values(),
        )

    async def _tasks(self, requirement: Requirement) -> list[Task]:
        return await self._api.search("tasks", Task, workRequirementId=requirement.id)

    async def _abort_tasks(self, requirement: Requirement) -> None:
        """Whoever cancelled it without `abort` left it waiting for a task that never ends."""
        for task in await self._tasks(requirement):
            if task.status in _AT_WORK:
                await self._abort(f"tasks/{quote(task.id, safe=':')}/cancel")

    async def _abort(self, path: str) -> None:
        await self._api.ask("PUT", path, dict, query={"abort": "true"})

    def _is_ours(self, requirement: Requirement, tag: str) -> bool:
        """The service's own filter is not exact."""
        return (
            requirement.tag == tag
            and requirement.namespace in (self._namespace, None)
            and requirement.name.startswith(PREFIX)
        )

    def _machine(self, requirement: Requirement) -> Machine:
        host = requirement.name.removeprefix(PREFIX)
        return Machine(requirement.id, host, requirement.standing, self._note(requirement))

    def _note(self, requirement: Requirement) -> str:
        status = requirement.status or "none"
        if status != "RUNNING":
            return _NOTES.get(status, f"{WHO} gives it the unknown status {quoted(status)}")
        if requirement.total_task_count == 0:
            return "its Work Requirement has no task yet"
        if any(group.starved for group in requirement.task_groups or ()):
            return (
                f"its task is starved: no free worker has the tag {self._worker_tag} and the task"
                f" type {self._task_type} (a wrong tag, or the pool is down or full)"
            )
        return "" if requirement.healthy else "its task is starved or has failed"


def _is_ailing(listed: Requirement) -> bool:
    return listed.status == "RUNNING" and not listed.healthy


def _path(requirement_id: str) -> str:
    return f"requirements/{quote(requirement_id, safe=':')}"
