"""A constant load of numbered requests."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event

from bench.callers import Caller, Exchange
from bench.threads import alongside

PAUSE_SECONDS = 0.005


@contextmanager
def load(callers: Sequence[Caller]) -> Iterator[list[Exchange]]:
    """The list grows until the block ends."""
    exchanges: list[Exchange] = []
    numbers = itertools.count()

    def keep_sending(caller: Caller, over: Event) -> None:
        while not over.wait(PAUSE_SECONDS):
            exchanges.append(caller.exchange(next(numbers)))
        caller.hang_up()

    with alongside([partial(keep_sending, caller) for caller in callers]):
        yield exchanges
