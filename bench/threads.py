"""Work that goes on beside a block."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

Task = Callable[[Event], None]
"""It returns soon after the event is set."""


@contextmanager
def alongside(tasks: Sequence[Task]) -> Iterator[Event]:
    """The event is set when the block ends, or a task fails. The block then raises its error."""
    over = Event()

    def run(task: Task) -> None:
        try:
            task(over)
        except BaseException:
            over.set()
            raise

    with ThreadPoolExecutor(len(tasks)) as threads:
        outcomes = threads.map(run, tasks)
        try:
            yield over
        finally:
            over.set()
        list(outcomes)
