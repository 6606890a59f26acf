"""A service's output, followed from one run to the next and from one container to the next."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

import trio

from policyd.docker import EXISTENCE, Container, Engine
from policyd.runtimes.containers.output import Printed, read
from policyd.runtimes.interface import StartFailed, Unavailable
from policyd.runtimes.streams import Send, excuse, pass_on

QUIET_SECONDS = 1


async def of_every(
    engine: Engine,
    names: Callable[[], Awaitable[list[str]]],
    kept: Callable[[], bytes],
    lines: int,
    follow: bool,
    send: Send,
) -> None:
    """What is `kept` of removed containers, the last lines of each other one, and what follows."""
    began = time.time()
    await send(before := await trio.to_thread.run_sync(kept))
    try:
        for name in await names():
            await pass_on(logs(engine, name, lines, False, began), send)
    except (Unavailable, StartFailed) as error:
        await send(excuse(error))
    if (after := await trio.to_thread.run_sync(kept)) != before:  # One was removed meanwhile.
        await send(after.removeprefix(before))
    if follow:
        await _follow_every(engine, names, began, send)


async def _follow_every(
    engine: Engine, names: Callable[[], Awaitable[list[str]]], began: float, send: Send
) -> None:
    followers: dict[str, trio.CancelScope] = {}

    async def follow(name: str, scope: trio.CancelScope) -> None:
        with scope:
            await pass_on(logs(engine, name, 0, True, began), send)

    with engine.watch(actions=EXISTENCE) as watch:
        async with trio.open_nursery() as nursery:
            while True:
                try:
                    present = set(await names())
                except (Unavailable, StartFailed):
                    await watch.changed(QUIET_SECONDS)
                    continue
                for name in followers.keys() - present:
                    followers.pop(name).cancel()
                for name in present - followers.keys():
                    followers[name] = trio.CancelScope()
                    nursery.start_soon(follow, name, followers[name])
                await watch.changed()


async def logs(
    engine: Engine, name: str, lines: int, follow: bool, began: float
) -> AsyncGenerator[bytes, None]:
    """The last lines before `began`, a time by the wall clock, and perhaps all since."""
    reader, trouble = _Reader(engine, lines, follow, began), None
    while True:
        try:
            async with aclosing(reader.chunks(name)) as chunks:
                async for text in chunks:
                    trouble = None
                    yield text
            return
        except Unavailable as error:
            if str(error) != trouble:
                trouble = str(error)
                yield excuse(error)
        if not follow:
            return
        await trio.sleep(QUIET_SECONDS)


class _Reader:
    """Its place is a time and the bytes since, as Podman tells the time of a line only roughly."""

    def __init__(self, engine: Engine, lines: int, follow: bool, began: float) -> None:
        self._engine = engine
        self._lines = lines
        self._follow = follow
        self._began = self._since = began
        self._sent = 0
        self._container = ""
        self._read_out: tuple[str, str] | None = None

    async def chunks(self, name: str) -> AsyncGenerator[bytes, None]:
        """After a failure, the next call goes on from there."""
        engine = self._engine
        if self._lines and (container := await engine.inspect(name)):
            printed = await read(engine, container, tail=self._lines, until=f"{self._began:.6f}")
            with printed.exchange:
                while text := await printed.chunk():
                    self._lines = 0
                    yield text
        self._lines = 0
        while self._follow:
            container = await self._next_run(name)
            if container.id != self._container:
                self._container, self._since, self._sent = container.id, self._began, 0
            printed = await read(engine, container, follow=1, since=f"{self._since:.6f}")
            skip = self._sent
            with printed.exchange:
                while text := await self._next_chunk(printed, container):
                    fresh, skip = text[skip:], max(0, skip - len(text))
                    self._sent += len(fresh)
                    if fresh:
                        yield fresh
            await self._note_end(container)

    async def _next_run(self, name: str) -> Container:
        with self._engine.watch(name) as watch:
            while not (found := await self._engine.inspect(name)) or _run(found) == self._read_out:
                await watch.changed()
        return found

    async def _next_chunk(self, printed: Printed, container: Container) -> bytes:
        """Podman's stream goes on for ever if it has missed the end of the run."""
        while True:
            with trio.move_on_after(QUIET_SECONDS):
                return await printed.chunk()
            now = await self._engine.inspect(container.id)
            if not (now and now.state.alive and _run(now) == _run(container)):
                return b""

    async def _note_end(self, container: Container) -> None:
        ended, now = time.time(), await self._engine.inspect(container.id)
        if not now or _run(now) != _run(container):
            return
        if now.state.alive:
            await trio.sleep(QUIET_SECONDS)
        else:
            self._since, self._sent, self._read_out = ended, 0, _run(container)


def _run(container: Container) -> tuple[str, str]:
    return container.id, container.state.started_at
