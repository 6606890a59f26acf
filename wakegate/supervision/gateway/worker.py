"""A worker, as its supervisor knows it."""

import logging
import os
import signal
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gateway.workers.board import BEATS, Board, State
from gateway.workers.channel import Channel, Port, port_in
from wakegate.supervision.gateway.part import start_part
from wakegate.supervision.gateway.ports import InTheWay, Ports
from wakegate.supervision.pulse import Pulse

CHECK_SECONDS = 2
MOST_MISSED_CHECKS = 5
MOST_CHECKS_TO_START = 30

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self,
        board: Board,
        row: int,
        ports: Ports,
        folder: Path,
        policyd: Sequence[str],
        arranged: Callable[[int, list[Port], bool], None],
    ) -> None:
        self.news: dict[str, str] = {}
        """All that it has told, each with its trouble, if any."""
        self.dismissed = False
        self.connected = True
        self._board, self._row, self._ports, self._arranged = board, row, ports, arranged
        self._lock = folder / f"{os.urandom(8).hex()}.alive"
        self._pulse = Pulse()
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._channel = Channel(ours)
        ours.setblocking(False)
        with theirs:
            arguments = row, self._lock, *policyd
            self.process = start_part("worker", board, [theirs.fileno()], *arguments)
        board.set_state(row, State.STARTING)

    def __str__(self) -> str:
        return f"worker {self.process.pid}"

    def fileno(self) -> int:
        return self._channel.socket.fileno()

    def hear(self) -> None:
        try:
            while True:
                self._answer(self._channel.receive()[0])
        except BlockingIOError:
            pass
        except ConnectionError:
            self.connected = False

    def dismiss(self, order: signal.Signals) -> None:
        self.dismissed = True
        self.process.send_signal(order)

    def check(self) -> None:
        """It beats whenever the board's bell rings."""
        beats = self._board.words(self._row)[BEATS]
        missed = self._pulse.missed(beats)
        if missed == (MOST_MISSED_CHECKS if beats else MOST_CHECKS_TO_START):
            log.error("%s has hung for %d s; killing it", self, missed * CHECK_SECONDS)
            self.process.kill()

    def bury(self) -> None:
        self._channel.socket.close()
        self._ports.take_back(self)
        self._board.clear(self._row)
        self._lock.unlink(missing_ok=True)

    def _answer(self, words: list[Any]) -> None:
        match words:
            case ["borrow", wanted] if port := port_in(wanted):
                self._lend(port)
            case ["give back", unwanted] if port := port_in(unwanted):
                self._ports.take_back(self, port)
            case ["arranged", int(workers), list(metrics), bool(vouched)] if workers >= 0:
                if not self.dismissed:
                    self._arranged(workers, [*filter(None, map(port_in, metrics))], vouched)
                self._channel.send("done")
            case [str(news), str(trouble)]:
                self.news[news] = trouble
                if news == "leaving":
                    self._ports.take_back(self)
            case _:  # If it waits for an answer, it is soon replaced for having hung.
                log.error("%s sent a message that makes no sense", self)

    def _lend(self, port: Port) -> None:
        try:
            if self.dismissed:
                raise InTheWay
            held = self._ports.lend(port, self)
        except InTheWay:
            self._channel.send("not yet")
        except OSError as error:
            self._channel.send("refused", error.errno, error.strerror)
        else:
            self._channel.send("lent", held.name is not None, passing=held.socket)
