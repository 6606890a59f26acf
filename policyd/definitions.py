"""Puts the services of the file, the API, discovery and previews in force, whichever changes."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import trio

from policyd.certificates.keeper import Keeper
from policyd.discovery.discovery import Discovery
from policyd.discovery.register import renamings
from policyd.lifecycle.services import Services, emptied
from policyd.lifecycle.verbs import Refused
from policyd.lifecycle.words import named
from policyd.lifecycle.world import World
from policyd.ports import taken_ports
from policyd.previews.templates import Templates
from policyd.projects.declarations import Declarations, users_of
from policyd.projects.layers import digest
from policyd.projects.projects import Projects
from policyd.settings import BadSettings, Settings
from policyd.settings.changes import changes
from policyd.store import StoreError
from protocols.preview_names import is_preview, project_of

BY_FILE, BY_LABELS = "the file", "labels"

log = logging.getLogger(__name__)


class Definitions:
    def __init__(
        self,
        file: Settings,
        reread: Callable[[], Settings],
        world: World,
        keeper: Keeper,
        fixed: bool,
    ) -> None:
        self.services = Services(file, world)
        self.discovery = Discovery(world.journal)
        self.projects = Projects(self.services, world, fixed)
        self._declarations = Declarations(self.projects)
        self.templates = Templates()
        self._file = self.declared = file
        """The latter has every service but the previews."""
        self._reread = reread
        self._world, self._keeper = world, keeper
        self._changing = trio.StrictFIFOLock()
        self._watching: trio.CancelScope | None = None

    async def recover(self) -> None:
        """With the containers that were last seen, so that no engine is waited for."""
        with suppress(StoreError):
            self._declarations.revive(self._file)
            self._retire_expired()
        self.services.settings = await self._merged(BY_FILE)
        await self.services.recover()
        self._watch_if_asked()

    async def reload(self) -> list[str]:
        """Waits for the outcome, and tells what changed. Raises BadSettings or Refused."""
        async with self._changing:
            file, before = await trio.to_thread.run_sync(self._reread), self.declared
            if problems := self.projects.objections(self._declarations.checked_with(file)):
                raise BadSettings(problems)
            self._check_ports(file)
            self._declarations.revive(file)
            self._file = file
            settings = await self._merged(BY_FILE, afresh=file.services)
        # Nothing may be awaited from here to `apply`, or discovery could get in between.
        self._watch_if_asked()
        changed = changes(before, self.declared)
        log.info("applying the file again: %s", "; ".join(changed) or "nothing has changed")
        failures = await self.services.apply(settings) + await self.projects.outcomes(file.services)
        if failures := [text for text in failures if not self.port_owner(text)]:
            raise Refused("\n".join(f"the file was applied, but {text}" for text in failures))
        return changed

    def check_declaration(self, name: str, table: dict[str, Any]) -> None:
        """Raises BadSettings or Refused."""
        self.projects.check_changeable()
        if self.discovery.outcome.services:  # It may not name one of them, nor take what one has.
            self._declarations.check_new(name, table, self._declarations.with_file(self._file))
        self._check_ports(self._declarations.check_new(name, table, self.declared))

    async def declare(self, name: str, table: dict[str, Any], actor: str) -> bool:
        """Makes a service, or replaces its table; tells which. What follows may take an operation.

        Raises BadSettings, Refused or StoreError.
        """
        async with self._changing:
            self.check_declaration(name, table)
            new = name not in self.declared.services
            self.projects.set_declaration(name, table=table)
            self.services.define(await self._merged(actor, afresh=[name]))
            self.projects.by_name[name].note(actor, "made it" if new else "replaced its table")
        await self.projects.store.flush()
        await self.services.routes_settled()
        return new

    async def retire(self, name: str, actor: str) -> None:
        """Returns when its copies are gone. Raises Refused or StoreError."""
        async with self._changing:
            self.projects.check_changeable()
            if name in self.discovery.outcome.services:
                raise Refused(
                    f"{name} comes from a container's labels; remove those, or use `stop`"
                )
            if users := users_of(name, self.declared):
                raise Refused(f"{name} is named by {named(users)}, in depends_on or access")
            if name not in self.projects.by_name:
                return
            service, in_file = self.services.by_name[name], self._file.services.get(name)
            kin = [each for each in self.projects.by_name if project_of(each) == name != each]
            leaving = [service, *(self.services.by_name[each] for each in kin)]
            self.remove([*kin, name], f"retired ({actor})", digest(in_file) if in_file else "")
            self._world.journal.set_stopped(name, service.facts.stopped and bool(in_file))
            self.services.define(await self._merged(actor))
        await self.projects.store.flush()
        for each in leaving:
            await self.projects.strays.gone(each.facts.name)
            if each.facts.copies and not await emptied(each):
                raise Refused(f"{each.facts.name} is retired, but {each.settle().why}")
        await self.services.routes_settled()

    def remove(self, names: list[str], why: str, mark: str = "") -> None:
        """Looks at no other service. `mark` is for one of the file, as in `Projects.retire`.

        Raises Refused or StoreError.
        """
        self.projects.check_changeable()
        settings = self.services.settings
        rest = dict(settings.services)
        try:
            for name in names:
                self.projects.retire(name, "" if is_preview(name) else mark)
                del rest[name]
                log.info("%s: %s", name, why)
        finally:
            if len(rest) < len(settings.services):
                self.services.define(settings.model_copy(update={"services": rest}))

    async def reload_and_log(self) -> None:
        try:
            await self.reload()
        except (BadSettings, Refused, StoreError) as error:
            log.error("reload failed:\n%s", error)

    def port_owner(self, problem: str) -> str | None:
        """The discovered service that a gateway's problem is about. It is to fail nothing else."""
        for name, service in self.discovery.outcome.services.items():
            if any(f"cannot listen on {address}:" in problem for address in service.listen):
                return name
        return None

    def _retire_expired(self) -> None:
        """Before the first routes, so that none of them is served again."""
        now = self._world.wall_clock()
        for name, record in list(self.projects.records.items()):
            if record.preview and record.preview.expires_at <= now:
                self.projects.retire(name, "")
                log.info("%s: expired", name)

    def _check_ports(self, settings: Settings) -> None:
        if taken := taken_ports(settings, self.services.settings):
            raise Refused("\n".join(taken))

    async def _merged(self, by: str, afresh: Iterable[str] = ()) -> Settings:
        """They must be put in force at once, or a `stop` would be lifted from the wrong service."""
        before, base = self.discovery.outcome.register, self._declarations.with_file(self._file)
        declared = await self.discovery.merge(base, self.services.settings)
        # Only if it must, since that also cuts short the pause after a failed ACME order.
        if by != BY_LABELS or _certified(declared) != _certified(self.declared):
            self.services.authorities = await self._keeper.follow(declared)
        self.declared = declared
        self.services.let_go(before.accepted.keys() - declared.services.keys())
        self._carry_stops(renamings(before, self.discovery.outcome.register))
        self.projects.try_again(afresh)
        self.templates.follow(declared)
        previews = self.templates.declarations(self.projects.records)
        whole = declared.model_copy(update={"services": declared.services | previews})
        # A trial of each preview would wake them all.
        return self.projects.lay_over(whole, {*self.discovery.outcome.services, *previews}, by)

    def _carry_stops(self, former: dict[str, str | None]) -> None:
        """`stop` was said of a container, and not of whichever has its name next."""
        journal = self._world.journal
        marks = {name: bool(old and journal.is_stopped(old)) for name, old in former.items()}
        for name, stopped in (dict.fromkeys(filter(None, former.values()), False) | marks).items():
            journal.set_stopped(name, stopped)
            if service := self.services.by_name.get(name):
                service.facts.stopped = stopped
                service.poke()

    def _watch_if_asked(self) -> None:
        if self._file.docker.discover and not self._watching:
            self._watching = trio.CancelScope()
            self._world.nursery.start_soon(self._watch, self._watching)
        elif self._watching and not self._file.docker.discover:
            self._watching.cancel()
            self._watching = None

    async def _watch(self, scope: trio.CancelScope) -> None:
        with scope:
            await self.discovery.watch(self._world.runtimes.engine, self._take_up_containers)

    async def _take_up_containers(self) -> None:
        async with self._changing:
            before, settings = self.services.settings, await self._merged(BY_LABELS)
            if settings != before:
                with suppress(Refused):  # Wakegate is shutting down.
                    self.services.define(settings)


def _certified(settings: Settings) -> dict[str, tuple[str, ...]]:
    return {name: each.certified_hosts for name, each in settings.services.items() if each.tls}
