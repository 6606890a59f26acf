"""Choosing the exact image of a release, and seeing that the engine has it."""

from policyd.docker import Engine
from policyd.docker.views import View
from policyd.runtimes.containers.labels import definition_of
from policyd.runtimes.containers.pin_file import Pin
from policyd.runtimes.containers.pins import Pins
from policyd.runtimes.containers.registry import HUB, pull, registry_of, repository_of
from policyd.runtimes.interface import StartFailed, Unavailable
from policyd.settings import ServiceSettings
from protocols.preview_names import is_preview

_AFRESH = "`wakegate deploy` takes what the tag means now"


class _Image(View):
    id: str
    repo_digests: list[str] | None = None

    def digests_as(self, reference: str) -> list[str]:
        repository = repository_of(reference)
        return [
            each for each in self.repo_digests or () if repository_of(each).endswith(repository)
        ]


class _NotPulled(Unavailable):
    def __init__(self, reference: str) -> None:
        super().__init__(f"the engine does not have the image {reference} yet")
        self.reference = reference


class Images:
    def __init__(self, engine: Engine, pins: Pins) -> None:
        self._engine = engine
        self._pins = pins

    async def fetch(self, name: str, service: ServiceSettings) -> None:
        """Pins it, after any pull that this takes."""
        assert service.image
        is_new_deploy = service.deploy and not self._pins.of_deploy(name, service.deploy)
        pulled = await self._refresh(service.image) if is_new_deploy else False
        try:
            await self.pin(name, service, pulled)
        except _NotPulled as absent:
            try:
                await pull(self._engine, absent.reference)
            except StartFailed as error:
                if absent.reference == service.image:
                    raise
                raise StartFailed(f"its image was removed, and {error}; {_AFRESH}") from None
            await self.pin(name, service, pulled=True)

    async def pin(self, name: str, service: ServiceSettings, pulled: bool = False) -> Pin:
        """One whose image the engine has, perhaps just `pulled`. This itself never pulls."""
        pin = self._pins.get(definition := definition_of(name, service))
        if not (pin and await self._image(pin.id)):
            if not (reference := pin.digest if pin else service.image):
                raise StartFailed(f"its image was removed, and came from no registry; {_AFRESH}")
            pin = await self._resolve(reference, service.deploy)
            pin.disposable = is_preview(name) and (pulled or self._pins.is_disposable(pin.id))
        if pin != self._pins.get(definition):
            await self._pins.put(definition, pin)
        return pin

    async def _refresh(self, tag: str) -> bool:
        """Tells whether that has brought another image."""
        if "@" in tag or not (local := await self._image(tag)):
            return False  # It cannot have moved, or will be pulled anyway.
        # Podman gives what it builds a digest too, under "localhost".
        homemade = all(registry_of(each) == "localhost" for each in local.digests_as(tag))
        if homemade and registry_of(tag) in (HUB, "localhost"):
            return False  # What the Hub has under that name is a stranger's.
        try:
            await pull(self._engine, tag)
        except StartFailed:
            if not homemade:
                raise
        now = await self._image(tag)
        return now is not None and now.id != local.id

    async def _resolve(self, reference: str, deploy: str) -> Pin:
        if not (image := await self._image(reference)):
            raise _NotPulled(reference)
        digests = image.digests_as(reference) or image.repo_digests or []
        digest = reference if "@" in reference else next(iter(digests), None)
        return Pin(image.id, digest, deploy)

    async def _image(self, reference: str) -> _Image | None:
        return await self._engine.find(f"/images/{reference}/json", _Image)
