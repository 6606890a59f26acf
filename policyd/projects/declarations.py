"""The file's services, less those retired through the API, and with those made through it."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from policyd.lifecycle.verbs import Refused
from policyd.projects import layers
from policyd.projects.projects import Projects
from policyd.settings import BadSettings, ServiceSettings, Settings
from policyd.settings.amending import check_fit, check_together, made
from policyd.settings.capacity import check_fit_among
from policyd.settings.loading import check_previews_fit
from policyd.settings.models import SERVICE_NAME
from policyd.settings.previews import PreviewSettings

MAX_MADE = 10_000

log = logging.getLogger(__name__)


class Declarations:
    def __init__(self, projects: Projects) -> None:
        self._projects = projects
        self._made: dict[str, tuple[dict[str, Any], Settings, ServiceSettings]] = {}
        """By name, with the table and the file that it was made from."""
        self._sound: Settings | None = None

    def with_file(self, file: Settings) -> Settings:
        """One that was made and cannot stand now starts no copy, and keeps what routes it can."""
        try:
            return self.checked_with(file)
        except BadSettings:
            settings = self._without_retired(file)
        tables = {name: each for name, each in self._tables().items() if name not in file.services}
        # All are there from the first, so that one may name another in any order.
        stand_ins = dict.fromkeys(tables, ServiceSettings())
        settings = settings.model_copy(update={"services": settings.services | stand_ins})
        for name, table in tables.items():
            try:
                settings = self._checked(_with(settings, name, made(table, file)))
            except BadSettings as bad:
                log.error("%s cannot stand with the file: %s", name, bad)
                fault = f"it cannot stand with the file ({bad.problems[0]})"
                try:
                    routed = ServiceSettings.model_validate(table, context=Path("/"))
                    settings = self._checked(_with(settings, name, routed.failing(fault)))
                except (BadSettings, ValidationError):
                    settings = _with(settings, name, ServiceSettings().failing(fault))
        return settings

    def checked_with(self, file: Settings) -> Settings:
        """Raises BadSettings."""
        settings, tables = self._without_retired(file), self._tables()
        services = dict(settings.services)
        self._made = {name: each for name, each in self._made.items() if name in tables}
        for name, table in tables.items():
            if name in file.services:
                raise BadSettings.about(
                    f"services.{name}", "it was made through the API; retire that first"
                )
            try:
                services[name] = self._made_once(name, table, file)
            except BadSettings as bad:
                key, message = bad.problems[0].key, bad.problems[0].message
                raise BadSettings.about(
                    f"services.{name}.{key}", f"{message} (made through the API)"
                ) from None
        settings = settings.model_copy(update={"services": services})
        return self._checked(settings) if tables else settings

    def check_new(self, name: str, table: dict[str, Any], declared: Settings) -> Settings:
        """Gives `declared` with it. Raises BadSettings or Refused."""
        tables = self._tables()
        if not re.fullmatch(SERVICE_NAME, name):
            raise BadSettings.about(
                "id", "allowed up to 63 letters, digits, - and _, not starting with - or _"
            )
        if name not in tables and (
            name in declared.services or self._projects.record(name).retired
        ):
            raise Refused(f"{name} is declared in the file or by a container; change it there")
        if name not in tables and len(tables) >= MAX_MADE:
            raise Refused(f"{MAX_MADE} services have been made through the API already")
        if "env_file" in table:
            raise BadSettings.about("env_file", "allowed only in the file; use env")
        check_fit(service := made(table, declared), declared)
        if service.previews and service.previews.env_file:
            raise BadSettings.about("previews.env_file", "allowed only in the file; use env")
        settings = self._checked(_with(declared, name, service))
        _check_room(name, settings)
        if problems := self._projects.objections(settings):
            raise BadSettings(problems)
        return settings

    def _checked(self, settings: Settings) -> Settings:
        """This is slow with many services, and one change brings the same ones three times."""
        if settings != self._sound:
            check_together(settings)
            self._sound = settings
        return settings

    def _made_once(self, name: str, table: dict[str, Any], file: Settings) -> ServiceSettings:
        known = self._made.get(name)
        if not (known and known[0] is table and known[1] is file):
            known = self._made[name] = table, file, made(table, file)
        return known[2]

    def _tables(self) -> dict[str, dict[str, Any]]:
        records = {name: self._projects.record(name) for name in self._projects.records}
        return {name: record.table for name, record in records.items() if record.table is not None}

    def _without_retired(self, file: Settings) -> Settings:
        services = dict(file.services)
        for name in self._projects.records:
            if self.is_retired(name, file):
                del services[name]
        return file.model_copy(update={"services": services})

    def revive(self, file: Settings) -> None:
        """Forgets the retirements that this file ends. Raises StoreError."""
        for name, record in list(self._projects.records.items()):
            if record.retired and not self.is_retired(name, file):
                self._projects.set_declaration(name, retired="")

    def is_retired(self, name: str, file: Settings) -> bool:
        """Until its table changes or goes, or another service comes to need it."""
        service, retired = file.services.get(name), self._projects.record(name).retired
        if not retired or service is None or users_of(name, file):
            return False
        return bool(service.fault) or layers.digest(service) == retired


def users_of(name: str, settings: Settings) -> list[str]:
    """Or whose previews would use it."""
    return [
        other
        for other, service in settings.services.items()
        if _names(service, name) or (service.previews and _names(service.previews, name))
    ]


def _names(table: ServiceSettings | PreviewSettings, name: str) -> bool:
    return name in (*table.depends_on, *(table.access.services if table.access else ()))


def _check_room(name: str, settings: Settings) -> None:
    check_fit_among(name, settings)
    try:
        if settings.services[name].previews:
            check_previews_fit(name, settings)
    except BadSettings as bad:
        raise BadSettings(replace(p, key=f"previews.{p.key}") for p in bad.problems) from None


def _with(settings: Settings, name: str, service: ServiceSettings) -> Settings:
    """It comes last, and so is the one that a conflict is put down to."""
    others = {other: each for other, each in settings.services.items() if other != name}
    return settings.model_copy(update={"services": others | {name: service}})
