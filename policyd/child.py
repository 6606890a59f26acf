"""A process that ends with its block."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from signal import SIGKILL
from typing import Any

import trio


@asynccontextmanager
async def child(command: Sequence[str], **options: Any) -> AsyncIterator[trio.Process]:
    """Raises OSError."""
    process = await trio.lowlevel.open_process(command, start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, SIGKILL)
        with trio.move_on_after(1, shield=True):
            await process.wait()
        with trio.CancelScope(shield=True):
            for pipe in filter(None, (process.stdin, process.stdout)):
                await pipe.aclose()
