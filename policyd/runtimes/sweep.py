"""One pass over the machine's processes, shared by all who asked before it began.

A sleep needs several. With a pass and a thread for each, fifty services that fall idle together
would spend seconds in contending for the interpreter, and hold up every wake meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass

import trio

from policyd.runtimes.mark import Marks
from policyd.runtimes.process import Process, every_process

Question = Callable[[Process, Marks], bool]


@dataclass(eq=False)
class _Asker:
    question: Question
    answers: dict[Process, bool] | None = None


_askers: set[_Asker] = set()
_turn = trio.Lock()


async def sweep(question: Question) -> dict[Process, bool]:
    """Puts it to every process, in a thread."""
    _askers.add(asker := _Asker(question))
    try:
        async with _turn:
            if asker.answers is None:
                await trio.to_thread.run_sync(_pass, [a for a in _askers if a.answers is None])
    finally:
        _askers.remove(asker)
    assert asker.answers is not None
    return asker.answers


def _pass(askers: list[_Asker]) -> None:
    """If it fails, only the asker whose turn it was hears of that. The next makes another."""
    answers: dict[_Asker, dict[Process, bool]] = {asker: {} for asker in askers}
    for process in every_process():
        marks = Marks(process.pid)
        for asker in askers:
            answers[asker][process] = asker.question(process, marks)
    for asker in askers:
        asker.answers = answers[asker]
