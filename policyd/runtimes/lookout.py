"""Waits for a port to open, without taking the core from the program that is to open it.

The kernel has no event for a listen, and a turn of the event loop each millisecond would slow a
start on the same core by a sixth. A bare loop in a thread is far cheaper. As a batch task it does
not preempt the program either, and yet runs the moment that the program blocks in accept.
"""

import os
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache

import trio

from policyd.runtimes import sentry
from policyd.runtimes.listeners import has_sock_diag, queries_for

LOOK_SECONDS = 1
REMEMBERED_STARTS = 8
MAX_SENTRIES = 16

_on_duty: set[int] = set()
_resting: list[int] = []
"""To begin and end a thread would cost a wake as much as all its looks."""


class Lookout:
    """One to a service, whose recent starts it remembers."""

    def __init__(self) -> None:
        self._starts = deque[float](maxlen=REMEMBERED_STARTS)

    async def wait(self, port: int) -> None:
        """Returns when something listens, or earlier: the caller's probes have the last word."""
        if has_sock_diag() and len(_on_duty) < MAX_SENTRIES:
            began = time.monotonic()
            likely_from = began + 0.97 * min(self._starts, default=0)
            with suppress(OSError):
                if await _watch(port, likely_from, began + LOOK_SECONDS):
                    self._starts.append(time.monotonic() - began)


@lru_cache(maxsize=1024)
def lookout_of(service: str) -> Lookout:
    return Lookout()


async def _watch(port: int, likely_from: float, deadline: float) -> bool:
    queries, news = queries_for(port), b""
    _on_duty.add(line := _resting.pop() if _resting else sentry.post())
    try:
        sentry.order(line, b"".join(queries), len(queries), likely_from, deadline)
        await trio.lowlevel.wait_readable(line)
        news = os.read(line, 1)
        return any(news)
    finally:
        _on_duty.remove(line)
        if news:
            _resting.append(line)
        else:
            os.close(line)
