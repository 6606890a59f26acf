"""Removing the containers and pins that no release needs any more, and the previews' images."""

import logging
from collections.abc import Sequence, Set
from contextlib import suppress

import trio

from policyd.docker import Engine, Refused
from policyd.runtimes.containers.labels import Made, definition_of, made_by, service_of
from policyd.runtimes.containers.output import Keepsakes
from policyd.runtimes.containers.pins import Pins
from policyd.runtimes.interface import StartFailed, Unavailable
from policyd.settings import ServiceSettings
from protocols.preview_names import is_preview

AGAIN_SECONDS = 60
LATECOMER_SECONDS = 5
"""The engine may still make a container whose making was given up."""
MOST_LISTS = 8
"""For more definitions than this, one list of all containers is cheaper than a list for each."""

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(
        self, engine: Engine, pins: Pins, keepsakes: Keepsakes, nursery: trio.Nursery
    ) -> None:
        self._engine = engine
        self._pins = pins
        self._keepsakes = keepsakes
        self._nursery = nursery
        self._copies: dict[str, dict[str, int]] = {}
        """By service and definition."""
        self._sweeping = trio.Lock()
        self._is_first = True

    def spare(self, name: str, service: ServiceSettings) -> None:
        own, definition = self._copies.setdefault(name, {}), definition_of(name, service)
        own[definition] = max(service.copies, own.get(definition, 0))
        # A preview's image changes only with a deploy: its tag may since mean one that failed.
        if service.deploy and is_preview(name):
            with suppress(StartFailed):  # Preparing it tells of that.
                self._pins.carry_over(definition, service.deploy)

    def spare_only(
        self, names: Set[str], definitions: Sequence[tuple[str, ServiceSettings]]
    ) -> None:
        """Of these services. The first time, all that was left from before is swept."""
        before = [each for name in names for each in self._copies.pop(name, {}).items()]
        for name, service in definitions:
            if service.image:
                self.spare(name, service)
        shrunk = {definition for definition, copies in before if self._spared(definition) < copies}
        first, self._is_first = self._is_first, False
        with suppress(StartFailed):  # The sweep tells of it.
            known = self._pins.services() - self._copies.keys() if first else set(names)
            self._pins.end_tenures(known - {name for name, _ in definitions})
        if first or shrunk:
            self._nursery.start_soon(self._sweep, None if first else shrunk)

    async def _sweep(self, definitions: Set[str] | None) -> None:
        """With none, everything."""
        try:
            await self._pins.save_tenures()
            if self._pins.definitions:
                await self._until_swept(definitions)
                if definitions:
                    await trio.sleep(LATECOMER_SECONDS)
                    await self._until_swept(definitions)
        except StartFailed as error:
            log.warning("cannot clear away old containers: %s", error)

    async def _until_swept(self, definitions: Set[str] | None) -> None:
        while True:
            with self._engine.watch() as watch:
                with suppress(Unavailable):
                    async with self._sweeping:
                        definitions = await self._sweep_once(definitions)
                    if not definitions:
                        return
                await watch.changed(AGAIN_SECONDS)

    async def _sweep_once(self, definitions: Set[str] | None) -> set[str]:
        """Gives those that have something left to wait for."""
        loose = {key for key in definitions or self._pins.definitions if not self._spared(key)}
        lingering = set()
        for each in await self._made(definitions):
            if self._is_wanted(each) or not (found := await self._engine.inspect(each.id)):
                continue
            if not found.state.alive:  # Were it to stop just now, its output would go unkept.
                with suppress(Refused):
                    await self._keepsakes.keep(each.service, found)
                    await remove(self._engine, each.service, each.id)
                    continue
            lingering.add(each.definition)
        await self._remove_images(loose - lingering)
        await self._pins.drop(loose - lingering, unless=self._spared)
        return lingering

    async def _remove_images(self, definitions: Set[str]) -> None:
        """With no force, the engine spares one that has a container, or a second name."""
        needless = {key for key in definitions if not self._spared(key)}
        for image in self._pins.disposable_with(needless):
            with suppress(Refused):
                await self._engine.delete(f"/images/{image}", noprune=1)

    async def _made(self, definitions: Set[str] | None) -> list[Made]:
        engine, installation = self._engine, self._pins.installation
        if definitions is None or len(definitions) > MOST_LISTS:
            return await made_by(engine, installation)
        return [each for key in definitions for each in await made_by(engine, installation, key)]

    def _spared(self, definition: str) -> int:
        return self._copies.get(service_of(definition), {}).get(definition, 0)

    def _is_wanted(self, made: Made) -> bool:
        current = made.tenure == self._pins.tenure(made.service)
        return current and (made.position or 0) < self._spared(made.definition)


async def remove(engine: Engine, service: str, container: str) -> None:
    """With no force, the engine spares one that runs.

    Every volume stays, but for a preview's unnamed ones, which nothing could mount again.
    """
    await engine.delete(f"/containers/{container}", v=int(is_preview(service)))
