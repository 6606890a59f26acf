"""What tasks print. The swarm removes it with them, so the last of it is kept at each sleep."""

import math
from contextlib import suppress

import trio

from policyd.docker import Engine
from policyd.output import MAX_READ_BYTES, Output
from policyd.runtimes.containers.output import KEPT_LINES, Printed, append
from policyd.runtimes.interface import StartFailed, Unavailable
from policyd.runtimes.streams import Send, Tail, excuse
from policyd.runtimes.swarm.service import SwarmService, read

KEEP_SECONDS = 5
SILENCE_SECONDS = 10
"""The manager waits for every node that has a task, and one may be gone."""


class Logs:
    def __init__(self, engine: Engine, output: Output) -> None:
        self._engine = engine
        self._output = output

    async def keep(self, project: str, service: SwarmService) -> None:
        tail = Tail(MAX_READ_BYTES)
        with trio.move_on_after(KEEP_SECONDS), suppress(Unavailable):
            printed = await self._open(service, KEPT_LINES, follow=False)
            await printed.pass_on(tail.add)
        if tail.text:
            await append(self._output, project, tail.text)

    async def tell(self, project: str, name: str, lines: int, follow: bool, send: Send) -> None:
        await send(await trio.to_thread.run_sync(self._output.tail, project, lines))
        try:
            printed = await self._open(await read(self._engine, name), lines, follow)
            await printed.pass_on(send)
        except (Unavailable, StartFailed) as error:
            await send(excuse(error))

    async def _open(self, service: SwarmService, lines: int, follow: bool) -> Printed:
        query = {"stdout": 1, "stderr": 1, "tail": lines, "follow": int(follow)}
        path, patience = f"/services/{service.id}/logs", math.inf if follow else SILENCE_SECONDS
        exchange = await self._engine.send("GET", path, query, patience=patience)
        return Printed(exchange, framed=not service.spec.task_template.container_spec.tty)
