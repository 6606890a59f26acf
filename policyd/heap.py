"""Keeps policyd's threads from each hoarding memory."""

import ctypes

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc would give each thread its own, and keep 0.6 MiB of it after the thread has gone.

    Ours take turns with the interpreter anyway. Other C libraries have no such setting.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
