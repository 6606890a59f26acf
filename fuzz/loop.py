"""As much of an event loop as the gateway uses, on the sanitized build's virtual clock."""

import ctypes
import select
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

_clock = ctypes.c_double.in_dll(ctypes.PyDLL(None), "virtual_seconds")


@dataclass(eq=False)
class Timer:
    timers: list["Timer"]
    at: float
    fire: Callable[[], None]

    def cancel(self) -> None:
        if self in self.timers:
            self.timers.remove(self)


class Loop:
    def __init__(self) -> None:
        self.timers: list[Timer] = []
        self._readers: dict[int, Callable[[], None]] = {}

    def rewind(self) -> None:
        assert not self.timers
        _clock.value = 1000

    def time(self) -> float:
        return _clock.value

    def add_reader(self, descriptor: int, callback: Callable[[], None]) -> None:
        self._readers[descriptor] = callback

    def call_soon(self, callback: Callable[[], None]) -> Timer:
        return self.call_later(0, callback)

    def call_later(self, seconds: float, callback: Callable[..., None], /, *args: Any) -> Timer:
        timer = Timer(self.timers, self.time() + max(seconds, 0), partial(callback, *args))
        self.timers.append(timer)
        return timer

    def step(self, until: float) -> bool:
        """Does the next thing that is due by then, and tells whether there was one."""
        if readable := select.select(self._readers, (), (), 0)[0]:
            self._readers[readable[0]]()
        elif (timer := min(self.timers, key=attrgetter("at"), default=None)) and timer.at <= until:
            timer.cancel()
            _clock.value = timer.at
            timer.fire()
        else:
            _clock.value = until
            return False
        return True
