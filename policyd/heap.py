"""Keeps glibc from hoarding policyd's memory. Other C libraries have neither of these calls."""

import ctypes
import os
from contextlib import suppress

import trio

from policyd.bell import Bell
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import State
from policyd.runtimes.process import read_proc

CALM_SECONDS = 2
"""By then the history of the last sleep has been written."""
SLACK_BYTES = 256 * 1024
"""More than a wake uses and frees, so that the next need not ask the kernel for it again."""
_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


def share_one_heap() -> None:
    """glibc would give each thread its own, and keep 0.6 MiB of it after the thread has gone.

    Ours take turns with the interpreter anyway.
    """
    if mallopt := getattr(_libc, "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    """Gives free memory back to the kernel after a sleep, once nothing has woken for a while.

    By itself glibc gives back only the end of the heap, so each rush would leave its mark.
    """

    def __init__(self) -> None:
        self._slept = Bell()
        self._calm = False
        self._trimmed_to = 0

    def notice(self, facts: Facts) -> None:
        if facts.state is State.WAKING:
            self._calm = False
        elif facts.state is State.ASLEEP:
            self._slept.ring()

    async def run(self) -> None:
        while trim := getattr(_libc, "malloc_trim", None):
            self._calm = True
            await trio.sleep(CALM_SECONDS)
            if self._calm:
                with suppress(OSError):  # No descriptor may be left.
                    if _resident_bytes() > self._trimmed_to + SLACK_BYTES:
                        trim(ctypes.c_size_t(0))
                        self._trimmed_to = _resident_bytes()
                await self._slept.wait()


def _resident_bytes() -> int:
    return int(read_proc(os.getpid(), "statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")
