"""The task that automates one service: it has it observed, decides, and asks."""

import logging
import math
import secrets
from functools import partial

import trio

from policyd.automation import rules
from policyd.automation.decide import Bounds, decide
from policyd.automation.history import History
from policyd.automation.observer import Observer
from policyd.automation.pool import ObservationPool
from policyd.automation.qualification import Qualifications
from policyd.automation.rules import Change
from policyd.automation.samples import Observation
from policyd.automation.windows import Requests
from policyd.bell import Bell
from policyd.lifecycle.copy import Copy
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.verbs import Refused
from policyd.projects.project import Project
from policyd.projects.projects import Projects
from policyd.projects.requests import ResizeRequest, ScalingRequest
from policyd.settings import BadSettings
from policyd.store import StoreError

ACTOR = "automation"
RETRY_SECONDS = 60
REQUESTS_SECONDS = 0.5
"""How often the rule on requests is looked at, while their number stays the same."""

log = logging.getLogger(__name__)


class Watcher:
    def __init__(
        self,
        projects: Projects,
        project: Project,
        pool: ObservationPool,
        qualifications: Qualifications,
    ) -> None:
        self.project, self.service = project, project.service
        self.scope = trio.CancelScope()
        self.asked_until = -math.inf
        """Until then it samples for somebody who looks, though automation is off."""
        self._projects, self._pool, self._qualifications = projects, pool, qualifications
        self._poked = Bell()
        self._history, self._history_is_current = History(), False
        self._refusal, self._refused_revision, self._retry_at = "", 0, -math.inf
        self._begin()

    @property
    def is_wanted(self) -> bool:
        project = self.project
        present = self._projects.by_name.get(project.name) is project and not self.service.over
        needed = project.in_force.scaling.enabled or trio.current_time() < self.asked_until
        return present and needed and not self.scope.cancel_called

    async def run(self) -> None:
        with self.scope:
            while True:
                try:
                    await self._watch()
                except Exception:  # One service's fault must harm no other.
                    log.exception("%s: automation", self.project.name)
                    self._note_refusal("it met an error in policyd; see its log")
                    await trio.sleep(RETRY_SECONDS)

    def observations(self) -> list[Observation]:
        now, samples = trio.current_time(), self._observer.samples
        return [
            samples.observation(copy.id, copy.position, now)
            if copy.phase is Phase.READY
            else Observation(
                copy_id=copy.id, index=copy.position, unavailable=f"it is {copy.phase}"
            )
            for copy in sorted(self.service.facts.live, key=lambda copy: copy.position)
        ]

    def decision(self) -> Change | str | None:
        """What to ask for now, or the clause that says what blocks a decision."""
        project, facts, now = self.project, self.service.facts, trio.current_time()
        settings, policy = project.in_force, project.in_force.scaling
        if not (self.is_wanted and policy.enabled) or facts.closed:
            return None
        if operation := project.operation:
            return operation.standing
        if now < self._retry_at and project.record.revision == self._refused_revision:
            return self._refusal
        if not facts.up:
            spare = policy.horizontal and settings.copies > policy.min_copies
            if spare and self.service.settle().state is State.ASLEEP:
                return Change("copies", settings.copies, policy.min_copies, "it is asleep")
            return None
        if any(not copy.instance.gauge for copy in self._ready):
            return f"its runtime ({settings.runtime}) cannot observe its copies"
        if not self._is_settled or self._subject != self._subject_now():
            return f"{len(self._ready)} of its {settings.copy_count} copies are ready and settled"
        samples, capacity = self._observer.samples, self.service.world.capacity
        plan = self._projects.file.every_plan.get(settings.plan or "")
        bounds = Bounds(settings, plan, partial(capacity.lack, self.service.facts.name))
        changes = rules.called_for(policy, settings.copies, samples, self._requests)
        return (
            self._observer.lack(now)
            or decide(changes, bounds, self._history, now)
            or rules.blind_spot(policy, samples)
        )

    async def _watch(self) -> None:
        self._history_is_current = False
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_service)
            nursery.start_soon(self._follow_operations)
            while True:
                self._begin()
                async with trio.open_nursery() as observing:
                    if self._ready and all(copy.instance.gauge for copy in self._ready):
                        observing.start_soon(self._observer.run, self._pool)
                    while self._subject == self._subject_now():
                        await self._step()
                    observing.cancel_scope.cancel()

    def _begin(self) -> None:
        """Nothing that was seen of other copies, or before a sleep, is evidence about these."""
        decides = self._is_settled and self.project.in_force.scaling.enabled
        qualifications = self._qualifications if decides else None
        self._subject, self._requests = self._subject_now(), self._no_requests()
        self._observer = Observer(self.service, self._ready, qualifications, self._poked)

    def _no_requests(self) -> Requests:
        return Requests(self.project.in_force.scaling.concurrency_add_seconds)

    async def _step(self) -> None:
        now, world = trio.current_time(), self.service.world
        if not self.project.in_force.scaling.enabled:
            if now >= self.asked_until:
                self.scope.cancel()
            with trio.move_on_at(self.asked_until):
                await self._poked.wait()
            return
        if not self._history_is_current:
            operations = self._projects.store.operations(self.project.name)
            self._history.learn(operations, world.wall_clock(), now)
            self._history_is_current = True
        counts = self._is_settled and self.project.in_force.scaling.target_concurrency
        if not counts or (traffic := self.service.traffic).away:
            self._requests = self._no_requests()
        else:
            self._requests.note(traffic.held + sum(traffic.in_flight.values()), now)
        if isinstance(change := self.decision(), Change):
            await self._ask(change)
            return
        retry_at = self._retry_at if self._retry_at > now else math.inf
        with trio.move_on_at(now + REQUESTS_SECONDS if counts else retry_at):
            await self._poked.wait()

    async def _ask(self, change: Change) -> None:
        project, size = self.project, self.project.in_force.size._asdict()
        body = {
            "idempotency_key": f"{ACTOR}-{secrets.token_hex(8)}",
            "expected_revision": project.record.revision,
            change.key: change.new,
        }
        current = {f"current_{key}": value for key, value in size.items()}
        consent = {"acknowledge_disruption": True, "acknowledge_cost": True}
        request = (
            ScalingRequest.model_validate(body)
            if change.key == "copies"
            else ResizeRequest.model_validate(size | current | consent | body)
        )
        try:
            await self._projects.ask(project.name, request, ACTOR, change.reason)
        except (Refused, BadSettings, StoreError) as error:
            why = "; ".join(str(error).splitlines())
            self._note_refusal(f"{change.reason}, but its request was refused: {why}")

    def _note_refusal(self, why: str) -> None:
        self._refusal, self._refused_revision = why, self.project.record.revision
        self._retry_at = trio.current_time() + RETRY_SECONDS

    async def _follow_service(self) -> None:
        while True:
            await self.service.rested.wait()
            self._poked.ring()

    async def _follow_operations(self) -> None:
        while True:
            await self.project.changed.wait()
            self._history_is_current = False
            self._poked.ring()

    def _subject_now(self) -> object:
        settings, policy = self.project.in_force, self.project.in_force.scaling
        periods = settings.ready, policy.sample_seconds, policy.probe_fresh_seconds
        automation = policy.enabled, policy.concurrency_add_seconds
        return self._ready, self._is_settled, settings.size, periods, automation

    @property
    def _ready(self) -> list[Copy]:
        return [self.service.copies[copy.id] for copy in self.service.facts.all_in(Phase.READY)]

    @property
    def _is_settled(self) -> bool:
        """It has exactly the copies of its committed release, and all are ready."""
        copies = self.service.facts.copies
        whole = len(copies) == self.project.in_force.copy_count and not self.project.operation
        return whole and all(c.phase is Phase.READY and not c.outdated for c in copies)
