"""Every project: lays what is stored over what is declared, and takes requests to change it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from typing import Any

import trio
from msgspec.structs import replace

from policyd.lifecycle.services import Services
from policyd.lifecycle.verbs import Refused
from policyd.lifecycle.world import World
from policyd.projects import asking, declaring
from policyd.projects.project import Project
from policyd.projects.runner import Runner
from policyd.projects.strays import Strays
from policyd.settings import BadSettings, Problem, ServiceSettings, Settings
from policyd.settings.amending import Changes
from policyd.store import Journal, StoreError
from policyd.store.database import IN_MEMORY
from policyd.store.projects import Kind, Operation, ProjectStore, Record, Step

log = logging.getLogger(__name__)


class Projects:
    def __init__(self, services: Services, world: World, fixed: bool) -> None:
        """If `fixed`, as for a command on the command line, nothing is stored or changed."""
        self.services, self.world, self.file = services, world, services.settings
        self.store = ProjectStore(Journal(IN_MEMORY) if fixed else world.journal)
        self.by_name: dict[str, Project] = {}
        self.records = self.store.records()
        """As they are stored, also those of no project: made but not yet declared, or retired."""
        self.dropped: list[Callable[[str], None]] = []
        """Told of each project that is no more."""
        self.strays = Strays(world)
        self._fixed = fixed
        self._unfinished = self.store.unfinished()
        self._runners: dict[str, Runner] = {}
        self._started = False
        self._touched: set[str] = set()
        services.overseer = self

    # Requests

    async def ask(
        self, name: str, request: asking.Asked, actor: str, reason: str = ""
    ) -> Operation:
        """Returns once the operation is on disk. Raises BadSettings, Refused or StoreError."""
        self._check_askable(name)
        operation = self.begin(name, request, actor, reason)
        await self.store.flush()
        return operation

    def begin(self, name: str, request: asking.Asked, actor: str, reason: str = "") -> Operation:
        """As `ask`, for a preview too, and without waiting for the disk."""
        project = self.by_name[name]
        operation = asking.accept(project, request, actor, reason)
        self.put_in_force(project)
        self._runners[name].nudge()
        return operation

    def check(self, name: str, request: asking.Asked, sized: Changes | None = None) -> None:
        """Raises what `ask` would, and stores nothing. `sized` is limits to suppose."""
        self._check_askable(name)
        asking.check(self.by_name[name], request, "", sized)

    async def cancel(self, name: str, identity: str, actor: str, kill: bool = False) -> None:
        """Returns once work that had begun has ended. It takes back nothing that is in force."""
        operation, run = self.by_name[name].operation, self._runners[name].run
        if run and operation and operation.id == identity:
            run.cancel(f"by {actor}")
            if kill:
                run.release.kill_command()
            await self.finished(name, identity)

    async def finished(self, name: str, identity: str) -> None:
        project = self.by_name[name]
        await project.changed.until(
            lambda: not project.operation or project.operation.id != identity
        )

    def check_changeable(self) -> None:
        if self._fixed:
            raise Refused("a service given on the command line cannot be changed; use a file")
        if self.services.shutting_down:
            raise Refused("Wakegate is shutting down")

    def _check_askable(self, name: str) -> None:
        self.check_changeable()
        if self.by_name[name].record.preview:
            raise Refused(
                f"{name} is a preview, and follows the previews table of {name.partition('.')[0]};"
                " change that, or use `wakegate preview up`"
            )

    def put_in_force(self, project: Project) -> None:
        settings = self.services.settings
        if settings.services.get(project.name) != project.in_force:
            services = settings.services | {project.name: project.in_force}
            self.services.define(settings.model_copy(update={"services": services}))

    # Declarations

    def record(self, name: str) -> Record:
        project = self.by_name.get(name)
        return project.record if project else self.records.get(name) or Record()

    def objections(self, declared: Settings) -> list[Problem]:
        """What was set through the API, and cannot stand with this."""
        records = ((name, self.record(name)) for name in declared.services)
        found = (declaring.objections(n, each, declared) for n, each in records if each.overrides)
        return [problem for problems in found for problem in problems]

    def lay_over(self, declared: Settings, at_once: Set[str], by: str) -> Settings:
        """Gives what must now be put in force. Those `at_once` get no trial of a new definition."""
        self.file = declared
        copies = {entry.service for entry in self.world.journal.copies()}
        changed = [
            self._declare(name, service, name in at_once, name in copies, by)
            for name, service in declared.services.items()
        ]
        try:
            with self.store.journal.transaction():
                for project in filter(None, changed):
                    self.store.save(project.name, project.record)
        except StoreError as error:  # A full disk must not keep the services down.
            log.error("%s", error)
        for name in sorted((self.by_name.keys() | self.records.keys()) - declared.services.keys()):
            self._forget(name)
        services = {name: self.by_name[name].in_force for name in declared.services}
        return declared.model_copy(update={"services": services})

    def add(self, name: str, declared: ServiceSettings, record: Record, by: str) -> None:
        """Puts one more in force, and looks at no other. Raises StoreError."""
        self.store.save(name, record)
        self.records[name] = record
        self._declare(name, declared, True, False, by)
        self.put_in_force(self.by_name[name])

    def try_again(self, names: Iterable[str]) -> None:
        """Declared releases that have failed are due again."""
        for name in self.by_name.keys() & names:
            project, self._runners[name].failure = self.by_name[name], None
            if project.record.failed and not project.operation:
                project.record = replace(project.record, failed="")
                self._touched.add(name)

    async def outcomes(self, names: Iterable[str]) -> list[str]:
        """Waits for the operations that follow from the declarations, and tells of what failed."""
        known = sorted(self.by_name.keys() & names)
        pairs = [(self.by_name[name], self._runners[name]) for name in known]
        for project, runner in pairs:
            await project.changed.until(lambda: not runner.owes)  # noqa: B023
        return sorted(runner.failure for _, runner in pairs if runner.failure)

    def retire(self, name: str, mark: str) -> None:
        """With a `mark`, that of the file's table, it is remembered. Raises StoreError."""
        with self.store.journal.transaction():
            self.store.remove(name)
            if mark:
                self.store.save(name, Record(retired=mark))
        self._drop(name)
        if mark:
            self.records[name] = Record(retired=mark)

    def set_declaration(self, name: str, **fields: Any) -> None:
        """Its `table`, its `preview`, or that it is `retired`. Raises StoreError."""
        record = replace(self.record(name), **fields)
        self.store.save(name, record)
        self.records[name] = record
        if project := self.by_name.get(name):
            project.record = record

    # For the services

    def defined(self) -> None:
        """Goes on with what was under way, and does what is due."""
        self._started, touched, self._touched = True, self._touched, set()
        for name in sorted(touched & self._runners.keys()):
            self._runners[name].nudge()

    def candidates(self) -> Iterator[tuple[str, ServiceSettings]]:
        for name, project in self.by_name.items():
            if project.operation and project.operation.kind is Kind.RELEASE:
                with suppress(BadSettings):
                    yield name, project.candidate(project.operation)

    async def wind_up(self) -> None:
        async with trio.open_nursery() as nursery:
            for runner in self._runners.values():
                if runner.run:
                    nursery.start_soon(runner.run.release.wind_up)

    def _declare(
        self, name: str, service: ServiceSettings, at_once: bool, has_copies: bool, by: str
    ) -> Project | None:
        """Gives the project if its record has changed."""
        before = self.record(name)
        if not (project := self.by_name.get(name)):
            project = self.by_name[name] = Project(name, self, service, before)
            project.operation = self._unfinished.pop(name, None)
            self._runners[name] = Runner(project)
        elif not before.overrides and (service is project.declared or service == project.declared):
            return None
        project.declared_by = by
        self._touched.add(name)
        declaring.declare(project, service, at_once or self._fixed, has_copies, not self._started)
        if run := self._runners[name].run:
            run.check_superseded()
        return project if project.record != before else None

    def _forget(self, name: str) -> None:
        if not self.record(name).retired:
            self._drop(name)
            try:
                self.store.remove(name)
            except StoreError as error:
                log.error("%s", error)

    def _drop(self, name: str) -> None:
        self.records.pop(name, None)
        operation = self._unfinished.pop(name, None)
        if project := self.by_name.pop(name, None):
            operation = project.operation
            self._runners.pop(name).end()
        for tell in self.dropped:
            tell(name)
        if operation and operation.step is Step.COMMAND:
            self.strays.kill(operation)
