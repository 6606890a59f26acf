"""The exact image of each definition."""

import secrets
from collections.abc import Callable, Iterator, Set
from functools import cached_property
from itertools import chain
from pathlib import Path

import trio

from policyd.runtimes.containers.labels import service_of
from policyd.runtimes.containers.pin_file import Contents, Pin, PinFile


class Pins:
    """A pin is written before its containers are made, and dropped after they are removed."""

    def __init__(self, file: Path) -> None:
        self._file = PinFile(file)
        self._writing = trio.Lock()
        self._saved_tenures: dict[str, str] = {}
        self._unsaved: dict[str, Pin] = {}

    @property
    def installation(self) -> str:
        """Random, since two installations may each be in a container, with the same paths."""
        return self._contents.installation

    @property
    def definitions(self) -> Set[str]:
        return self._contents.pins.keys()

    def get(self, definition: str) -> Pin | None:
        return self._contents.pins.get(definition)

    def of_deploy(self, name: str, deploy: str) -> Pin | None:
        pins = (self._contents.pins[key] for key in self._by_service.get(name, ()))
        return next((pin for pin in pins if pin.deploy == deploy), None)

    def carry_over(self, definition: str, deploy: str) -> None:
        """From another definition of that deploy. The write that drops the one keeps the other."""
        if not self.get(definition) and (pin := self.of_deploy(service_of(definition), deploy)):
            self._add({definition: pin})

    def is_disposable(self, image: str) -> bool:
        return any(pin.disposable and pin.id == image for _, pin in self._every())

    def disposable_with(self, definitions: Set[str]) -> set[str]:
        """The images that were pulled for previews, and that only these definitions have."""
        theirs = {pin.id for pin in map(self.get, definitions) if pin and pin.disposable}
        return theirs and theirs - {pin.id for key, pin in self._every() if key not in definitions}

    def tenure(self, name: str) -> str:
        """Tells a service's containers from those left by an earlier one of its name."""
        return self._contents.tenures.get(name, "")

    def end_tenures(self, names: Set[str]) -> None:
        """A name that has no pin has no container, and so needs no mark."""
        contents, pinned = self._contents, self._by_service
        kept = {name: mark for name, mark in contents.tenures.items() if name not in names}
        contents.tenures = kept | {name: secrets.token_hex(8) for name in names if name in pinned}

    def services(self) -> set[str]:
        """All that have a pin or a mark."""
        return self._by_service.keys() | self._contents.tenures.keys()

    async def save_tenures(self) -> None:
        async with self._writing:
            if self._contents.tenures != self._saved_tenures:
                await self._save(self._contents.pins)

    async def put(self, definition: str, pin: Pin) -> None:
        """Those that come during a write share the next."""
        self._unsaved[definition] = pin
        try:
            async with self._writing:
                if self.get(definition) != pin:
                    new = self._unsaved | {definition: pin}
                    await self._save(self._contents.pins | new)
                    self._add(new)
        finally:
            self._unsaved.pop(definition, None)

    async def drop(self, definitions: Set[str], unless: Callable[[str], object]) -> None:
        async with self._writing:
            pins = self._contents.pins
            if dropped := {key for key in definitions if key in pins and not unless(key)}:
                await self._save({key: pins[key] for key in pins if key not in dropped})
                self._remove(dropped)

    def _every(self) -> Iterator[tuple[str, Pin]]:
        return chain(self._contents.pins.items(), self._unsaved.items())

    def _add(self, pins: dict[str, Pin]) -> None:
        for definition in pins:
            self._by_service.setdefault(service_of(definition), {})[definition] = None
        self._contents.pins |= pins

    def _remove(self, definitions: Set[str]) -> None:
        for definition in definitions:
            own = self._by_service[name := service_of(definition)]
            del own[definition], self._contents.pins[definition]
            if not own:
                del self._by_service[name]

    @cached_property
    def _by_service(self) -> dict[str, dict[str, None]]:
        index: dict[str, dict[str, None]] = {}
        for definition in self._contents.pins:
            index.setdefault(service_of(definition), {})[definition] = None
        return index

    @cached_property
    def _contents(self) -> Contents:
        return self._file.read()

    async def _save(self, pins: dict[str, Pin]) -> None:
        tenures = self._contents.tenures
        await self._file.write(Contents(self.installation, pins, tenures))
        self._saved_tenures = tenures
