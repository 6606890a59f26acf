"""Keeps each service's certificate, and its clients' authorities, current."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio

from policyd.bell import Bell
from policyd.certificates.issuer import Issuer
from policyd.certificates.pem import Certificate, moment
from policyd.certificates.renewal import Renewal, Subject
from policyd.certificates.sources import Sources
from policyd.certificates.vault import Vault
from policyd.gateways.roster import Roster
from policyd.settings import Settings

LOOK_SECONDS = 2

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, folder: Path, roster: Roster, nursery: trio.Nursery) -> None:
        self.serving: dict[str, Certificate] = {}
        self._roster, self._nursery = roster, nursery
        self._vault = Vault(folder)
        self._issuer = Issuer(self._vault, roster)
        self._sources = Sources()
        self._logged: dict[str, list[str]] = {}
        self._busy = trio.StrictFIFOLock()
        self._followed = Bell()

    async def follow(self, settings: Settings) -> dict[str, str]:
        """Gives each service's authorities, which must reach the gateways with its new rules."""
        async with self._busy:
            before = self._sources
            sources = await trio.to_thread.run_sync(before.renewed, settings, self._vault)
            self._sources, self._issuer.settings = sources, settings
            for subject in before.renewals.keys() - sources.renewals.keys():
                before.renewals[subject].scope.cancel()
            for subject, renewal in sources.renewals.items():
                if subject in before.renewals:
                    renewal.hurry()
                else:
                    self._nursery.start_soon(self._renew, subject, renewal)
            await self._publish()
            self._followed.ring()
            return sources.authorities

    async def watch(self, trust: Callable[[dict[str, str]], None]) -> None:
        while True:
            await self._followed.until(lambda: self._sources.files)
            await trio.sleep(LOOK_SECONDS)
            async with self._busy:
                authorities = self._sources.authorities
                if await trio.to_thread.run_sync(partial(self._sources.look, patient=True)):
                    await self._publish()
                    if self._sources.authorities != authorities:
                        trust(self._sources.authorities)

    def warnings(self, service: str) -> list[str]:
        sources, certificate, found = self._sources, self.serving.get(service), []
        if (source := sources.certificate.get(service)) and source.problem:
            meanwhile = "the last good certificate serves on" if certificate else "TLS is refused"
            found.append(f"{source.problem}; meanwhile {meanwhile}")
        if certificate:
            found += certificate.flaws(sources.hosts.get(service, ()))
        if (authority := sources.authority.get(service)) and authority.problem:
            found.append(f"{authority.problem}; meanwhile no client certificate is admitted")
        return found

    async def _renew(self, subject: Subject, renewal: Renewal) -> None:
        async def changed() -> None:
            # Shielded, since a certificate that was issued counts against the authority's limits.
            with trio.CancelScope(shield=True):
                state = subject, renewal.content, renewal.pause
                await trio.to_thread.run_sync(self._vault.keep_issued, *state)
            async with self._busy:
                await self._publish()

        with renewal.scope:
            await renewal.run(partial(self._issuer.issue, subject), changed)

    async def _publish(self) -> None:
        before, self.serving = self.serving, await trio.to_thread.run_sync(self._choose)
        self._roster.table.set_keys({name: held.key for name, held in self.serving.items()})
        for name, held in self.serving.items():
            if held != before.get(name):
                log.info("%s: serving a certificate that expires %s", name, moment(held.expires))
        logged, self._logged = self._logged, {n: self.warnings(n) for n in self._sources.hosts}
        for name, warnings in self._logged.items():
            for warning in warnings:
                if warning not in logged.get(name, ()):
                    log.warning("%s: %s", name, warning)

    def _choose(self) -> dict[str, Certificate]:
        """Blocks. While its source has none, a service keeps the certificate it last had."""
        chosen = {}
        for name, source in self._sources.certificate.items():
            last = self.serving.get(name)
            if certificate := source.content or last or self._vault.last_served(name):
                chosen[name] = certificate
                if certificate != last:
                    self._vault.keep_served(name, certificate)
        return chosen
