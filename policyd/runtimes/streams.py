"""Several streams of output as one."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable

import trio

Send = Callable[[bytes], Awaitable[None]]

log = logging.getLogger(__name__)


class Tail:
    """The end of a stream, however its reading has ended. `add` is a Send."""

    def __init__(self, most_bytes: int) -> None:
        self.text = b""
        self._most_bytes = most_bytes

    async def add(self, chunk: bytes) -> None:
        self.text = (self.text + chunk)[-self._most_bytes :]


def excuse(cause: object) -> bytes:
    """The line that stands in place of output."""
    return f"wakegate: no output can be read: {cause}\n".encode()


async def gathered(
    nursery: trio.Nursery, feed: Callable[[Send], Awaitable[None]]
) -> AsyncGenerator[bytes, None]:
    """`feed` runs as a task until this is closed, since a generator may own no nursery."""
    sending, receiving = trio.open_memory_channel[bytes](0)
    scope = trio.CancelScope()

    async def run() -> None:
        with scope, sending:
            try:
                await feed(sending.send)
            except Exception:  # A reader's trouble must not end policyd.
                log.exception("cannot read a service's output")

    nursery.start_soon(run)
    try:
        async for chunk in receiving:
            if chunk:
                yield chunk
    finally:
        scope.cancel()


async def pass_on(chunks: AsyncIterator[bytes], send: Send) -> None:
    try:
        async for chunk in chunks:
            await send(chunk)
    finally:
        if isinstance(chunks, AsyncGenerator):
            await chunks.aclose()
