"""Gathers the lines of the passages that end, so that the thread that writes them seldom wakes."""

from asyncio import AbstractEventLoop, TimerHandle
from collections.abc import Callable

from gateway.access_log.lines import Lines
from gateway.access_log.spool import Spool
from gateway.passage import Passage, tell_ends_to

GATHER_SECONDS = 0.1
MAX_GATHERED_BYTES = 2**17


class Recorder:
    def __init__(
        self,
        loop: AbstractEventLoop,
        path: str | None,
        json: bool,
        prefix: bytes,
        drop: Callable[[int], None],
    ) -> None:
        self._loop = loop
        self._lines = Lines(json, prefix)
        self._spool = Spool(path, drop)
        self._timer: TimerHandle | None = None
        tell_ends_to(self._gather)

    def close(self, patience: float) -> None:
        tell_ends_to(None)
        self._flush()
        self._spool.close(patience)

    def _gather(self, passage: Passage) -> None:
        if self._lines.add(passage) >= MAX_GATHERED_BYTES:
            self._flush()
        elif not self._timer:
            self._timer = self._loop.call_later(GATHER_SECONDS, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if lines := self._lines.take():
            self._spool.put(lines)
