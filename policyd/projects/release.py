"""The steps of a release. After a crash any may be done again, but for its command."""

from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import trio

from policyd.lifecycle import rollout, verbs
from policyd.lifecycle.facts import Trial
from policyd.lifecycle.verbs import Refused
from policyd.lifecycle.words import duration
from policyd.lifecycle.world import World
from policyd.projects import layers
from policyd.projects.project import Project
from policyd.runtimes.interface import Job, NotReady, StartFailed
from policyd.settings import BadSettings
from policyd.signals import OWN_RUNTIMES
from policyd.store.projects import Operation, Status, Step

if TYPE_CHECKING:
    from policyd.runtimes.containers.image import ImageRuntime


class OutcomeUnknown(Refused):
    def __init__(self) -> None:
        super().__init__(
            "policyd stopped while the release command ran, so its outcome is not known and it was"
            " not run again; see `wakegate logs`, and deploy again when that is safe"
        )


def job_of(operation: Operation, world: World) -> Job:
    """For one that has reached its command."""
    service = layers.restored(operation.candidate, {})
    return world.runtimes[service.runtime].job(operation.project, service, operation.id)


class Release:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._service = project.service
        self._was_up = bool(self._service.facts.up)
        self._trial: Trial | None = None
        self._command: trio.CancelScope | None = None

    def is_still_wanted(self) -> bool:
        try:
            candidate = self._project.candidate(self._operation)
        except BadSettings:
            return False
        if candidate.fault or candidate.fingerprint() != self._operation.release:
            return False
        return not self._trial or layers.tried_alike(candidate, self._trial.settings)

    def kill_command(self, after: float = 0) -> None:
        if self._command:
            self._command.relative_deadline = min(self._command.relative_deadline, after)

    async def wind_up(self) -> None:
        """A release command that is our own process gets stop_seconds, and is then killed."""
        if self._project.wanted.runtime in OWN_RUNTIMES:
            self.kill_command(after=self._project.wanted.stop_seconds)
            await self._project.changed.until(lambda: not self._command)

    async def recall_command(self) -> None:
        """Whatever has changed since, nothing else may begin before that is over."""
        project = self._project
        project.advance(status=Status.UNKNOWN, message="policyd stopped during its release command")
        job = job_of(self._operation, project.home.world)
        await self._see_out(job, job.recall())

    async def begin(self) -> None:
        """Up to the release command."""
        candidate = self._project.candidate(self._operation)
        self._service.facts.trial = self._trial = Trial(candidate)
        self._service.poke()
        runtime = self._service.world.runtimes[candidate.runtime]
        try:
            with trio.fail_after(verbs.PREPARE_SECONDS):
                await runtime.prepare(self._project.name, candidate)
        except trio.TooSlowError:
            raise Refused(f"it was not prepared within {duration(verbs.PREPARE_SECONDS)}") from None
        except (StartFailed, NotReady) as error:
            raise Refused(str(error)) from None
        await trio.lowlevel.checkpoint_if_cancelled()
        if self._operation.step is Step.PREPARE and candidate.release_command:
            await rollout.await_dependencies(self._service)

    def is_a_repeat(self) -> bool:
        """It is a preview's, and just what serves already, down to what the tag means."""
        assert self._trial
        project, new = self._project, self._trial.settings
        old, preview = project.in_force, project.record.preview
        if not preview or self._operation.step is not Step.PREPARE:
            return False
        if not preview.tried == layers.trial_of(old) == layers.trial_of(new.as_deploy(old.deploy)):
            return False
        images = cast("ImageRuntime", self._service.world.runtimes["image"])
        return images.image_id(project.name, new) == images.image_id(project.name, old)

    async def wake_what_serves(self) -> None:
        self._project.note(self._operation.actor, "found nothing new to release", self._operation)
        self._service.facts.trial = self._trial = None
        await verbs.wake(self._service)

    async def run_command(self) -> None:
        """To cancel this leaves the command running, as is right when policyd restarts."""
        assert self._trial
        project, candidate = self._project, self._trial.settings
        self._check_not_shutting_down()
        if self._operation.step is not Step.PREPARE or not candidate.release_command:
            project.advance(step=Step.START)
            return
        project.advance(step=Step.COMMAND, candidate=layers.release_of(candidate))
        await project.home.store.flush()
        await trio.lowlevel.checkpoint_if_cancelled()
        self._trial.doing = "its release command is running"
        job = job_of(self._operation, project.home.world)
        await self._see_out(job, job.run(candidate.release_command))

    async def try_out(self) -> None:
        assert self._trial
        if not self._service.facts.stopped:
            await rollout.start_trial(self._service, self._trial)

    def switch(self) -> None:
        self._check_not_shutting_down()
        project, facts = self._project, self._service.facts
        candidate = project.candidate(self._operation)
        record = layers.released(
            project.record, project.declared, self._operation.changes, candidate
        )
        was_asleep = not (self._was_up or facts.up or self._service.traffic.held)
        project.advance(record, step=Step.DRAIN)
        project.home.put_in_force(project)
        facts.trial = None
        # Whoever brings a preview up is about to visit it.
        facts.sleep_now = was_asleep and candidate.sleeps and bool(facts.up) and not record.preview

    async def take_back(self) -> None:
        """Whatever was started goes, and what was stopped for its sake comes back."""
        comes_back = bool(self._trial and self._trial.swapping and self._was_up)
        self._service.facts.wanted |= comes_back  # At once, so that it keeps its room.
        await rollout.clear_trial(self._service)
        if comes_back:
            with suppress(Refused):
                await verbs.wake(self._service)

    @property
    def _operation(self) -> Operation:
        assert self._project.operation
        return self._project.operation

    def _check_not_shutting_down(self) -> None:
        if self._project.home.services.shutting_down:
            raise Refused("Wakegate is shutting down")

    async def _see_out(self, job: Job, ending: Awaitable[tuple[int, str] | None]) -> None:
        began = trio.current_time()
        try:
            with trio.move_on_after(self._project.wanted.release_seconds) as self._command:
                outcome = await ending
            if self._command.cancelled_caught:
                lasted = duration(trio.current_time() - began)
                await job.abort()
                raise Refused(f"its release command was killed after {lasted}")
        except StartFailed as error:
            raise Refused(f"its release command {error}") from None
        finally:
            self._command = None
            self._project.changed.ring()
        await trio.lowlevel.checkpoint_if_cancelled()
        if outcome is None:
            raise OutcomeUnknown
        if code := outcome[0]:
            raise Refused(f"its release command exited with code {code}: {outcome[1]}".rstrip(": "))
        self._project.advance(step=Step.START, status=Status.RUNNING, message="")
