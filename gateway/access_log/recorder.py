"""Gathers the passages that end, and makes their lines once the replies have gone out."""

import time
from asyncio import AbstractEventLoop, TimerHandle
from collections.abc import Callable

from gateway.access_log.lines import as_json, as_text
from gateway.access_log.spool import Spool
from gateway.passage import Passage, tell_ends_to

GATHER_SECONDS = 0.1
MAX_GATHERED = 128


class Recorder:
    def __init__(
        self,
        loop: AbstractEventLoop,
        path: str | None,
        json: bool,
        prefix: bytes,
        drop: Callable[[int], None],
    ) -> None:
        self._loop, self._prefix = loop, prefix
        self._line = as_json if json else as_text
        self._spool = Spool(path, drop)
        self._gathered: list[Passage] = []
        self._timer: TimerHandle | None = None
        tell_ends_to(self._gather)

    def close(self, patience: float) -> None:
        tell_ends_to(None)
        self._flush()
        self._spool.close(patience)

    def _gather(self, passage: Passage) -> None:
        self._gathered.append(passage)
        if len(self._gathered) >= MAX_GATHERED:
            self._flush()
        elif not self._timer:
            self._timer = self._loop.call_later(GATHER_SECONDS, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        gathered, self._gathered, self._timer = self._gathered, [], None
        if gathered:
            epoch = time.time() - time.monotonic()
            self._spool.put(b"".join([self._prefix + self._line(each, epoch) for each in gathered]))
