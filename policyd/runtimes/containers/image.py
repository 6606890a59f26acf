"""The `image` runtime: containers that we make, and keep between wakes."""

import logging
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio

from policyd.docker import OWNER_LABEL, Container, Engine, Refused
from policyd.docker.exchange import decode
from policyd.docker.views import Created, View
from policyd.output import Output
from policyd.runtimes.containers import labels
from policyd.runtimes.containers.images import Images
from policyd.runtimes.containers.job import ContainerJob
from policyd.runtimes.containers.labels import definition_of, digest
from policyd.runtimes.containers.limits import limits_of
from policyd.runtimes.containers.logs import of_every
from policyd.runtimes.containers.output import Keepsakes
from policyd.runtimes.containers.pins import Pins
from policyd.runtimes.containers.recipe import job_recipe, limited, network_of, recipe
from policyd.runtimes.containers.runtime import EngineRuntime
from policyd.runtimes.containers.sweeper import Sweeper, remove
from policyd.runtimes.interface import Job, StartFailed, Unavailable
from policyd.runtimes.replica import as_replica
from policyd.runtimes.streams import gathered
from policyd.settings import ServiceSettings, Size

CONTEST_SECONDS = 5
CONTEST_PAUSE = 0.05
SIZE_LABEL = "dev.wakegate.size"

log = logging.getLogger(__name__)


class _Network(View):
    id: str


class ImageRuntime(EngineRuntime):
    kind = "image"

    def __init__(self, engine: Engine, pins: Path, output: Output, nursery: trio.Nursery) -> None:
        super().__init__(engine, nursery)
        self._pins = Pins(pins)
        self._output = output
        self._images = Images(engine, self._pins)
        self._keepsakes = Keepsakes(engine, output, self._pins)
        self._sweeper = Sweeper(engine, self._pins, self._keepsakes, nursery)

    async def prepare(self, name: str, service: ServiceSettings) -> None:
        self._sweeper.spare(name, service)
        await super().prepare(name, service)

    def image_id(self, name: str, service: ServiceSettings) -> str | None:
        """What the definition is pinned to, once it has been prepared."""
        pin = self._pins.get(definition_of(name, service))
        return pin.id if pin else None

    def job(self, name: str, service: ServiceSettings, identity: str) -> Job:
        own_name = self._named(name, labels.RELEASE, identity)

        async def make(command: Sequence[str]) -> Container:
            pin = await self._images.pin(name, service)
            body = job_recipe(pin.id, service, command, await self._surveyor.vantage())
            return await self._create(name, service, own_name, body, {})

        return ContainerJob(self._engine, name, own_name, make, self._keepsakes)

    def logs(
        self, name: str, service: ServiceSettings, lines: int, follow: bool
    ) -> AsyncIterator[bytes]:
        async def names() -> list[str]:
            made = await labels.made_by(self._engine, self._pins.installation)
            own = name, self._pins.tenure(name)
            return [each.name for each in made if (each.service, each.tenure) == own]

        kept = partial(self._output.tail, name, lines)
        return gathered(self._nursery, partial(of_every, self._engine, names, kept, lines, follow))

    def _tidy(self, names: Set[str], definitions: Sequence[tuple[str, ServiceSettings]]) -> None:
        super()._tidy(names, definitions)
        self._sweeper.spare_only(names, definitions)

    async def _fetch(self, name: str, service: ServiceSettings) -> None:
        await self._images.fetch(name, service)

    def _name_of(self, name: str, service: ServiceSettings, index: int) -> str:
        return self._named(name, index, service.fingerprint() + self._pins.tenure(name))

    def _named(self, name: str, place: int | str, identity: str) -> str:
        return f"wakegate-{name}-{place}-{digest(self._pins.installation, identity)}"

    async def _obtain(self, name: str, service: ServiceSettings, index: int) -> Container:
        """Another attempt, even a cancelled one, or a removal may hold the name for a moment."""
        deadline = trio.current_time() + CONTEST_SECONDS
        while trio.current_time() < deadline:
            with suppress(Refused):
                return await self._find_or_make(name, service, index)
            await trio.sleep(CONTEST_PAUSE)
        return await self._find_or_make(name, service, index)

    async def _find_or_make(self, name: str, service: ServiceSettings, index: int) -> Container:
        engine, own_name = self._engine, self._name_of(name, service, index)
        pin = self._pins.get(definition_of(name, service)) or await self._images.pin(name, service)
        found = await engine.inspect(own_name)
        if found and not labels.is_ours(self._pins.installation, found.name, found.labels):
            raise StartFailed(f"somebody else's container has taken the name {own_name}")
        if found and found.state.running:
            return found
        vantage = await self._surveyor.vantage()
        body = recipe(pin.id, as_replica(service, index), vantage)
        # Docker cannot start a container whose network was removed and made again.
        summary = digest(body, await self._network_id(network_of(service, vantage)))
        if found and _is_fit(found, summary, service.size):
            return found
        if found:
            await self._keepsakes.keep(name, found)
            await remove(engine, name, found.id)
        more = {labels.RECIPE_LABEL: summary, SIZE_LABEL: digest(service.size)}
        try:
            return await self._create(name, service, own_name, body, more)
        except Refused as refusal:
            repinned = await self._images.pin(name, service) != pin
            taken = refusal.status == 409 or "already in use" in refusal.message  # Podman: 500.
            if repinned or taken or await engine.inspect(own_name):
                raise
            raise StartFailed(f"could not have a container: {refusal.message}") from None

    async def _create(
        self,
        name: str,
        service: ServiceSettings,
        own_name: str,
        body: dict[str, Any],
        more_labels: dict[str, str],
    ) -> Container:
        ours = {
            OWNER_LABEL: self._pins.installation,
            labels.NAME_LABEL: own_name,
            labels.DEFINITION_LABEL: definition_of(name, service),
            labels.TENURE_LABEL: self._pins.tenure(name),
        }
        body = limited(body, service.size) | {"Labels": ours | more_labels}
        made = decode(await self._engine.post("/containers/create", body, name=own_name), Created)
        for warning in made.warnings or ():
            log.warning("%s: the engine says: %s", name, warning)
        if not (found := await self._engine.inspect(made.id)):
            raise Unavailable("its container was removed as soon as it was made")
        return found

    async def _network_id(self, network: str | None) -> str | None:
        if network in (None, "host", "none", "bridge"):
            return None
        if not (found := await self._engine.find(f"/networks/{network}", _Network)):
            raise StartFailed(f"there is no network named {network}")
        return found.id


def _is_fit(container: Container, summary: str, size: Size) -> bool:
    told, limits = container.labels, limits_of(container)
    # An engine discards a limit that its kernel cannot enforce, and would do so again.
    as_made = told.get(SIZE_LABEL) == digest(size)
    discarded = as_made and all(
        have in (None, want) for have, want in zip(limits, size, strict=True)
    )
    same = told.get(labels.RECIPE_LABEL) == summary and (limits == size or discarded)
    return same and container.state.status != "removing"
