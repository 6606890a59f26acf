"""A line for each request, stream or connection. The rest is loaded only when it is turned on."""

import threading
from asyncio import AbstractEventLoop
from typing import TYPE_CHECKING, NamedTuple

from protocols.control import Edge

if TYPE_CHECKING:
    from gateway.access_log.recorder import Recorder

LAST_LINES_SECONDS = 1


class LogStyle(NamedTuple):
    """That of the gateway's own log."""

    json: bool
    prefix: bytes
    """What marks a line as mere information."""


class AccessLog:
    def __init__(self, loop: AbstractEventLoop, style: LogStyle, remote: bool) -> None:
        self.dropped = 0
        self._loop, self._style, self._remote = loop, style, remote
        self._wanted: object = None
        self._recorder: Recorder | None = None
        self._counting = threading.Lock()

    def follow(self, edge: Edge) -> None:
        if (wanted := (edge.access_log, edge.access_log_format)) == self._wanted:
            return
        self._wanted = wanted
        self.close(patience=0)
        if edge.access_log:
            from gateway.access_log.recorder import Recorder

            # Another machine has no say in which files are written on this one.
            path = None if edge.access_log is True or self._remote else edge.access_log
            json = edge.access_log_format == "json" if edge.access_log_format else self._style.json
            prefix = b"" if path else self._style.prefix
            self._recorder = Recorder(self._loop, path, json, prefix, self._drop)

    def close(self, patience: float = LAST_LINES_SECONDS) -> None:
        if self._recorder:
            self._recorder.close(patience)
            self._recorder = None

    def _drop(self, lines: int) -> None:
        with self._counting:
            self.dropped += lines
