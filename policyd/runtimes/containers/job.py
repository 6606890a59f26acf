"""A release command, in a container of its own."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio

from policyd.docker import Container, Engine, Refused
from policyd.runtimes.containers.output import Keepsakes, last_words
from policyd.runtimes.interface import StartFailed, Unavailable

START_SECONDS = 600
LOOK_SECONDS = 1
"""Podman may miss the event."""
ABORT_SECONDS = 30


class ContainerJob:
    def __init__(
        self,
        engine: Engine,
        service: str,
        container: str,
        make: Callable[[Sequence[str]], Awaitable[Container]],
        keepsakes: Keepsakes,
    ) -> None:
        self._engine = engine
        self._service = service
        self._container = container
        self._make = make
        self._keepsakes = keepsakes

    async def run(self, command: Sequence[str]) -> tuple[int, str]:
        try:
            made = await self._make(command)
        except (Unavailable, StartFailed) as error:
            raise StartFailed(f"could not run: {error}") from None
        try:
            await self._engine.post(f"/containers/{made.id}/start", patience=START_SECONDS)
        except Refused as refusal:
            await self.abort()
            raise StartFailed(f"could not run {command[0]!r}: {refusal.message}") from None
        except Unavailable:
            pass  # It may have been started all the same.
        if (outcome := await self.recall()) is None:
            raise StartFailed("could not run to its end: the engine lost its container")
        return outcome

    async def recall(self) -> tuple[int, str] | None:
        if not (ended := await self._until_ended()):
            return None
        outcome = ended.state.exit_code, await last_words(self._engine, ended, 0)
        with suppress(Unavailable):
            await self._remove(ended)
        return None if ended.state.status in ("created", "initialized") else outcome

    async def abort(self) -> None:
        with trio.move_on_after(ABORT_SECONDS), suppress(Unavailable):
            with suppress(Refused):  # It does not run.
                await self._engine.post(f"/containers/{self._container}/kill")
            await self.recall()

    async def _until_ended(self) -> Container | None:
        """It outlasts an engine that is away."""
        with self._engine.watch(self._container) as watch:
            while True:
                with suppress(Unavailable):
                    found = await self._engine.inspect(self._container)
                    if not (found and found.state.alive):
                        return found
                await watch.changed(LOOK_SECONDS)

    async def _remove(self, container: Container) -> None:
        await self._keepsakes.keep(self._service, container)
        await self._engine.delete(f"/containers/{container.id}", force=1, v=1)  # Unnamed volumes.
