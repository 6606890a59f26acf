"""Virtual time, and the order in which everything happens.

policyd's tasks run on trio. All else is a call that falls due between two turns of trio's loop.
"""

import heapq
import math
from collections.abc import Callable
from itertools import count
from random import Random
from typing import Any

import trio

START = 1000.0
"""The gate takes a time of 0 for "never"."""
TURN_SECONDS = 0.0003
"""The most that a turn of policyd's loop takes. So news may come between any two."""
INSTANT = 1e-6
MAX_TURNS = 20_000
"""A run takes a few hundred."""


class Call:
    __slots__ = ("arguments", "callback")

    def __init__(self, callback: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        self.callback: Callable[..., object] | None = callback
        self.arguments = arguments

    def cancel(self) -> None:
        self.callback = None


class Clock(trio.abc.Clock, trio.abc.Instrument):
    def __init__(self, dice: Random, on_error: Callable[[Exception], None]) -> None:
        self.now = START
        self._dice, self._on_error = dice, on_error
        self._calls: list[tuple[float, int, Call]] = []
        self._serials, self._turns = count(), count()
        self._idle_until: float | None = None
        self._stalled_until = -math.inf

    def call_later(self, seconds: float, callback: Callable[..., object], /, *args: Any) -> Call:
        call = Call(callback, args)
        heapq.heappush(self._calls, (self.now + max(seconds, INSTANT), next(self._serials), call))
        return call

    def stall_trio(self, seconds: float) -> None:
        self._stalled_until = self.now + seconds

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return self.now

    def deadline_to_sleep_time(self, deadline: float) -> float:
        """trio asks this only when no task can run."""
        self._idle_until = deadline
        return 0

    def after_io_wait(self, timeout: float) -> None:
        if next(self._turns) == MAX_TURNS:
            self._on_error(RuntimeError("policyd is in a busy loop"))
        calls = self._calls
        while calls and not calls[0][2].callback:
            heapq.heappop(calls)
        if self._idle_until is None:
            until = self.now + TURN_SECONDS * self._dice.random()
        else:
            until = min(self._idle_until, calls[0][0] if calls else math.inf)
        self._idle_until = None
        while calls and calls[0][0] <= max(until, self._stalled_until):
            self.now, _, call = heapq.heappop(calls)
            try:
                if call.callback:
                    call.callback(*call.arguments)
            except Exception as error:  # trio would only log it.
                self._on_error(error)
        self.now = max(self.now, until, self._stalled_until)
