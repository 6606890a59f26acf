"""Takes one operation from where it stands to its end."""

import logging
from contextlib import suppress

import trio
from msgspec.structs import replace

from policyd.lifecycle import rollout
from policyd.lifecycle.verbs import Refused
from policyd.projects import layers
from policyd.projects.project import Project
from policyd.projects.release import OutcomeUnknown, Release
from policyd.settings import BadSettings
from policyd.settings.amending import amended
from policyd.store import StoreError
from policyd.store.projects import Kind, Operation, Status, Step

_SUPERSEDED = "its definition has changed meanwhile"

log = logging.getLogger(__name__)


class Run:
    def __init__(self, project: Project, operation: Operation) -> None:
        self.release = Release(project)
        self.superseded = False
        """A newer definition has taken its place, so its outcome is of no more interest."""
        self._project = project
        self._asked = operation
        self._cancelled: str | None = None
        self._work = trio.CancelScope()
        self._outcome_unknown = False

    def cancel(self, why: str) -> None:
        """A release command is left to finish. A release that has switched is past cancelling."""
        if not self._switched:
            self._cancelled = why
            self._work.cancel()

    def check_superseded(self) -> None:
        if self._awaits_switch and not self.release.is_still_wanted():
            self.superseded = True
            self.cancel(self._cancelled or _SUPERSEDED)

    async def carry_out(self) -> tuple[Status, str]:
        """Raises StoreError if its end cannot be stored."""
        project, asked = self._project, self._asked
        status, message = await self._outcome()
        await trio.lowlevel.checkpoint_if_cancelled()  # The project may have gone just now.
        if project.home.services.shutting_down and status is not Status.SUCCEEDED:
            await trio.sleep_forever()  # The next policyd goes on with it.
        record = None
        if self._awaits_switch:
            await self.release.take_back()
            if self._outcome_unknown or not (asked.key or self.superseded):
                record = replace(
                    project.record, failed=project.wanted.fingerprint(), failure=message
                )
        elif asked.kind is Kind.RESIZE and asked.key and status is Status.FAILED:
            await self._undo_resize()
        await trio.lowlevel.checkpoint_if_cancelled()
        project.finish(status, message, record, superseded=self._cancelled == _SUPERSEDED)
        return status, message

    async def _outcome(self) -> tuple[Status, str]:
        project = self._project
        try:
            if self._asked.status is Status.PENDING:
                project.advance(status=Status.RUNNING)
            if self._awaits_switch:
                await self._release()
            if not self._cancelled:
                with trio.CancelScope() as self._work:
                    return Status.SUCCEEDED, await self._verify()
            return Status.CANCELLED, self._cancelled or ""
        except (Refused, BadSettings, StoreError) as error:
            self._outcome_unknown = isinstance(error, OutcomeUnknown)
            if self._cancelled:
                return Status.CANCELLED, f"{self._cancelled}; {error}"
            return Status.FAILED, "the new release is in force, but " * self._switched + str(error)
        except Exception:  # One project's fault must harm no other.
            log.exception("%s: operation %s", project.name, self._asked.id)
            return Status.FAILED, "it met an error in policyd; see its log"

    async def _release(self) -> None:
        if self._asked.step is Step.COMMAND:
            await self.release.recall_command()
        self.check_superseded()
        if not self._cancelled:
            with trio.CancelScope() as self._work:
                await self.release.begin()
                if self.release.is_a_repeat():
                    await self.release.wake_what_serves()
                    return
        if not self._cancelled:
            await self.release.run_command()
        if not self._cancelled:
            with trio.CancelScope() as self._work:
                await self.release.try_out()
        if not self._cancelled:
            self.release.switch()

    async def _verify(self) -> str:
        """Gives what is amiss, though not enough to fail."""
        service, resizing = self._project.service, self._asked.kind is Kind.RESIZE
        await rollout.converge(service)
        try:
            if resizing:
                await rollout.resize(service)
            if misfit := await rollout.misfit(service):
                raise Refused(misfit)
        except Refused as error:
            # A limit that this machine cannot enforce keeps no copy from running.
            if (resizing and self._asked.key) or service.facts.failures.count:
                raise
            return str(error)
        untried = self._asked.kind is not Kind.RELEASE and not service.facts.live
        return "no copy runs, so it is stored for the next start" * untried

    async def _undo_resize(self) -> None:
        project, undoing = self._project, self._asked.changes
        with suppress(Refused, BadSettings):
            record = layers.changed_at_once(project.record, project.declared, undoing)
            before = amended(project.in_force, undoing, project.home.file)
            project.advance(replace(record, shape=layers.shape(before)))
            project.home.put_in_force(project)
            await rollout.resize(project.service)

    @property
    def _switched(self) -> bool:
        operation = self._project.operation
        return operation is not None and operation.step is Step.DRAIN

    @property
    def _awaits_switch(self) -> bool:
        return self._asked.kind is Kind.RELEASE and not self._switched
