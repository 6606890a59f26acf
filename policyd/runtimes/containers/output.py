"""What containers print. The engine keeps it."""

import logging
import math
import os
from collections import deque
from contextlib import suppress
from datetime import datetime

import trio

from policyd.docker import Container, Engine, Exchange, Refused
from policyd.docker.exchange import PATIENCE_SECONDS
from policyd.output import LAST_LINE_BYTES, MAX_READ_BYTES, Output, last_line
from policyd.runtimes.containers.labels import tenure_of
from policyd.runtimes.containers.pins import Pins
from policyd.runtimes.interface import Unavailable
from policyd.runtimes.streams import Send, Tail

HEADER_BYTES = 8
STREAMS = (b"\0\0\0\0", b"\1\0\0\0", b"\2\0\0\0")
LAST_LINES = 10
LAST_WORDS_SECONDS = 2
KEPT_LINES = 1000
REMEMBERED = 256

log = logging.getLogger(__name__)


class Printed:
    """Without a terminal, the engine puts a header with a length before each piece."""

    def __init__(self, exchange: Exchange, framed: bool) -> None:
        self.exchange = exchange
        self._header = b""
        self._spoilt = False
        self._left = 0 if framed else math.inf

    async def chunk(self) -> bytes:
        """Empty at the end."""
        while data := await self.exchange.chunk():
            if text := self._unframe(memoryview(data)):
                return text
        return b""

    async def pass_on(self, send: Send) -> None:
        """All the rest, after which the exchange is closed."""
        with self.exchange:
            while text := await self.chunk():
                await send(text)

    async def last_line(self) -> str:
        tail = Tail(LAST_LINE_BYTES)
        await self.pass_on(tail.add)
        return last_line(tail.text)

    def _unframe(self, data: memoryview) -> bytes:
        text = bytearray()
        while data and not self._spoilt:
            size = int(min(len(data), self._left or HEADER_BYTES - len(self._header)))
            piece, data = data[:size], data[size:]
            if self._left:
                text += piece
                self._left -= size
            else:
                self._header += piece
                if len(self._header) == HEADER_BYTES:
                    # Podman may put an error of its own, in JSON, where a frame should be.
                    self._spoilt = not self._header.startswith(STREAMS)
                    self._left, self._header = int.from_bytes(self._header[4:]), b""
        return bytes(text)


class Keepsakes:
    """The last lines of containers that are about to be removed, in their service's file."""

    def __init__(self, engine: Engine, output: Output, pins: Pins) -> None:
        self._engine = engine
        self._pins = pins
        self._output = output
        self._kept = deque[str](maxlen=REMEMBERED)

    async def keep(self, service: str, container: Container) -> None:
        """Raises Unavailable."""
        tail = Tail(MAX_READ_BYTES)
        with suppress(Refused):
            printed = await read(self._engine, container, tail=KEPT_LINES)
            await printed.pass_on(tail.add)
        if tenure_of(container.labels) != self._pins.tenure(service):
            return  # Its service is gone, and the file may be another's by now.
        if tail.text and container.id not in self._kept:  # A removal may take several attempts.
            self._kept.append(container.id)
            await append(self._output, service, tail.text)


async def append(output: Output, service: str, text: bytes) -> None:
    """Adds what an engine is about to delete to the service's own file."""
    try:
        writer = output.open(service)
        os.write(writer.fd, text.removesuffix(b"\n") + b"\n")
        await writer.bound()
        await writer.close()
    except OSError as error:
        log.warning("%s: cannot keep the output of its earlier copies: %s", service, error)


async def read(engine: Engine, container: Container, **extent: object) -> Printed:
    path, query = f"/containers/{container.id}/logs", {"stdout": 1, "stderr": 1, **extent}
    patience = math.inf if extent.get("follow") else PATIENCE_SECONDS
    exchange = await engine.send("GET", path, query, patience=patience)
    return Printed(exchange, framed=not container.config.tty)


async def last_words(engine: Engine, container: Container, since: float) -> str:
    with trio.move_on_after(LAST_WORDS_SECONDS), suppress(Unavailable):
        printed = await read(engine, container, tail=LAST_LINES, since=f"{since:.6f}")
        return await printed.last_line()
    return ""


def seconds_of(moment: str) -> float:
    return max(0, datetime.fromisoformat(moment).timestamp())
