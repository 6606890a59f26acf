"""Brings previews up and down, and retires them when their time is over."""

import logging
import math
import secrets
from collections.abc import Callable
from contextlib import suppress

import trio
from msgspec.structs import replace

from policyd.definitions import Definitions
from policyd.lifecycle.services import emptied
from policyd.lifecycle.verbs import Refused
from policyd.output import Output
from policyd.projects.layers import filled
from policyd.projects.requests import ReleaseRequest
from policyd.settings import BadSettings, ServiceSettings
from policyd.settings.capacity import check_fit_among
from policyd.settings.previews import PreviewSettings
from policyd.store import StoreError
from policyd.store.projects import Operation, Preview, Record
from protocols.preview_names import is_preview, why_no_name

LOOK_SECONDS = 60
"""A timer knows nothing of a stepped clock or a suspend, so none is set for longer."""
RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class Previews:
    def __init__(self, definitions: Definitions, output: Output) -> None:
        self._definitions, self._projects = definitions, definitions.projects
        self._world, self._output = definitions.projects.world, output
        self._next_expiry = -math.inf
        """None comes sooner. In Unix time."""
        self._timer = trio.CancelScope()
        self._projects.dropped.append(self._clear_away)

    def of(self, project: str) -> list[str]:
        prefix = f"{project}."
        return [name for name in self._projects.by_name if name.startswith(prefix)]

    async def up(
        self, project: str, name: str, image: str, actor: str, confirm: Callable[[], None]
    ) -> tuple[Operation, bool]:
        """Gives the operation, and whether it was under way already.

        One that is for another image is cancelled first. After any wait, `confirm` may refuse.
        Raises BadSettings, Refused or StoreError.
        """
        if reason := why_no_name(name):
            raise BadSettings.about("preview", reason)
        projects, whole = self._projects, f"{project}.{name}"
        while True:
            confirm()
            self._check_allowed(project)
            known = projects.by_name.get(whole)
            if known and (busy := known.operation):
                if busy.changes.get("image") == image:
                    return busy, True
                if busy.key:
                    await projects.cancel(whole, busy.id, f"a later `up` of {actor}")
                if projects.by_name.get(whole) is known:
                    await projects.finished(whole, busy.id)
            elif not known and self._lingers(whole):
                await self._see_off(whole)
            else:
                operation = self._begin(project, name, image, actor)
                await projects.store.flush()
                return operation, False
            await trio.lowlevel.checkpoint()

    async def down(self, project: str, name: str, actor: str) -> bool:
        """Tells whether there was one, once it is gone. Raises as `up` does."""
        if reason := why_no_name(name):
            raise BadSettings.about("preview", reason)
        whole = f"{project}.{name}"
        if found := whole in self._projects.by_name:
            self._definitions.remove([whole], f"retired ({actor})")
            self._note(project, actor, f"took the preview {name} down")
            await self._projects.store.flush()
        if whole not in self._projects.by_name:  # Or an `up` has come since.
            await self._see_off(whole)
        await self._definitions.services.routes_settled()
        return found

    async def run(self) -> None:
        while True:
            left = self._next_expiry - self._world.wall_clock()
            if left > 0:
                with trio.CancelScope() as self._timer:
                    await trio.sleep(left if left == math.inf else min(left, LOOK_SECONDS))
            else:
                self._expire()

    def _expire(self) -> None:
        now, due, self._next_expiry = self._world.wall_clock(), [], math.inf
        for name, project in self._projects.by_name.items():
            if preview := project.record.preview:
                if preview.expires_at <= now and not (project.operation and project.operation.key):
                    due.append(name)
                else:
                    self._expect(max(preview.expires_at, now + RETRY_SECONDS))
        try:
            with suppress(Refused):  # Wakegate is shutting down.
                self._definitions.remove(due, "expired")
        except StoreError as error:
            log.error("cannot retire the previews that have expired: %s", error)
            self._expect(now + LOOK_SECONDS)

    def _expect(self, expiry: float) -> None:
        if expiry < self._next_expiry:
            self._next_expiry = expiry
            self._timer.cancel()

    def _check_allowed(self, project: str) -> tuple[PreviewSettings, ServiceSettings]:
        self._projects.check_changeable()
        parent = self._projects.by_name.get(project)
        template = self._definitions.templates.by_project.get(project)
        if template and template.fault:
            raise Refused(f"no preview of {project} can be brought up now: {template.fault}")
        if not (template and parent and parent.declared.previews):
            raise Refused(f"{project} has no previews; give it [services.{project}.previews]")
        return parent.declared.previews, template

    def _begin(self, project: str, name: str, image: str, actor: str) -> Operation:
        table, template = self._check_allowed(project)
        projects, whole, now = self._projects, f"{project}.{name}", self._world.wall_clock()
        request = ReleaseRequest.model_validate(
            {"idempotency_key": secrets.token_hex(16), "image": image}
        )
        if known := projects.by_name.get(whole):
            assert known.record.preview
            if known.service.facts.stopped:
                raise Refused(f"{whole} has been stopped; `wakegate start {whole}` undoes that")
            preview = replace(known.record.preview, ttl=table.ttl, renewed_at=now)
            projects.set_declaration(whole, preview=preview)
        else:
            preview = Preview(name, table.ttl, now)
            self._check_new(project, table, template, preview)
            self._clear_away(whole)  # What a crash may have left of an earlier one.
            projects.add(whole, template, Record(preview=preview), actor)
            self._note(project, actor, f"made the preview {name}")
        self._expect(preview.expires_at)
        try:
            return projects.begin(whole, request, actor)
        except (BadSettings, Refused):
            if not known:
                self._definitions.remove([whole], "refused")
            raise

    def _note(self, project: str, actor: str, text: str) -> None:
        """A preview's own activity goes with it."""
        if parent := self._projects.by_name.get(project):
            parent.note(actor, text)

    def _check_new(
        self, project: str, table: PreviewSettings, template: ServiceSettings, preview: Preview
    ) -> None:
        if clash := self._definitions.templates.clash(template, preview):
            raise BadSettings.about("preview", f"{clash}; choose another name")
        if len(self.of(project)) >= table.max_count:
            raise Refused(
                f"{project} has as many previews as previews.max_count allows ({table.max_count});"
                " take one down"
            )
        whole, declared = f"{project}.{preview.name}", self._definitions.declared
        services = declared.services | {whole: filled(template, preview)}
        try:
            check_fit_among(whole, declared.model_copy(update={"services": services}))
        except BadSettings as bad:
            raise Refused(f"it could never start: {bad.problems[0].message}") from None

    def _lingers(self, whole: str) -> bool:
        service = self._definitions.services.by_name.get(whole)
        return bool(service and service.facts.copies) or self._projects.strays.any_of(whole)

    async def _see_off(self, whole: str) -> None:
        """What is left of one that has been retired."""
        service = self._definitions.services.by_name.get(whole)
        if service and not await emptied(service):
            raise Refused(f"{whole} is retired, but {service.settle().why}")
        if not await self._projects.strays.gone(whole):
            raise Refused(f"{whole} is retired, but its release command still runs")

    def _clear_away(self, name: str) -> None:
        if not is_preview(name):
            return
        self._output.remove(name)
        if service := self._definitions.services.by_name.get(name):
            service.facts.stopped = False
        with suppress(StoreError):
            if self._world.journal.is_stopped(name):
                self._world.journal.set_stopped(name, False)
