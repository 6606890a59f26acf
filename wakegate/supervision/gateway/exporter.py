"""Keeps the metrics' process running while there is a port for it."""

import logging
import math
import socket
import subprocess
import time

from gateway.workers.board import Board
from wakegate.supervision.backoff import Backoff
from wakegate.supervision.child import ending
from wakegate.supervision.gateway.part import RESTART_SECONDS, start_part

log = logging.getLogger(__name__)


class Exporter:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._listeners: list[socket.socket] = []
        self._process: subprocess.Popen[bytes] | None = None
        self._backoff = Backoff(*RESTART_SECONDS)

    @property
    def due(self) -> float:
        return self._backoff.until if self._listeners and not self._process else math.inf

    def serve(self, listeners: list[socket.socket]) -> None:
        if listeners != self._listeners:
            self._listeners = listeners
            self.end_process()

    def end_process(self) -> None:
        """It keeps nothing that would be lost."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def tend(self) -> None:
        if self._process and (code := self._process.poll()) is not None:
            self._process = None
            self._miss(ending(code))
        if time.monotonic() >= self.due:
            descriptors = [each.fileno() for each in self._listeners if each.fileno() >= 0]
            try:
                self._process = start_part("metrics", self._board, descriptors)
            except OSError as error:
                self._miss(f"did not start: {error}")

    def _miss(self, how: str) -> None:
        pause = self._backoff.after_death()
        log.warning("the metrics' process %s; starting another in %g s", how, pause)
