"""The line from a worker to its supervisor. The supervisor's ports and processes are stand-ins."""

import socket
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from gateway.workers.channel import Port
from wakegate.supervision.gateway import worker
from wakegate.supervision.gateway.ports import InTheWay

PORT = Port("::1", 80, False)
SEED = (("borrow", PORT), ("give back", PORT), ("arranged", 2, [PORT], True), ("leaving", ""))


class NoPorts:
    def lend(self, port: Port, borrower: object) -> None:
        _assert_sound(port)
        raise InTheWay

    def take_back(self, borrower: object, port: Port | None = None) -> None:
        _assert_sound(port or PORT)


def check(messages: list[bytes]) -> None:
    ends = []

    def start_part(kind: str, board: object, passed: list[int], *arguments: object) -> object:
        ends.append(socket.fromfd(passed[0], socket.AF_UNIX, socket.SOCK_SEQPACKET))
        return SimpleNamespace(pid=0, kill=lambda: None)

    vars(worker)["start_part"] = start_part
    board = SimpleNamespace(set_state=lambda row, state: None)
    hearer = worker.Worker(cast(Any, board), 0, cast(Any, NoPorts()), Path(), (), _arranged)
    with ends[0] as theirs, hearer._channel.socket:
        for message in messages:
            theirs.send(message)
        hearer.hear()
    assert all(type(text) is str for pair in hearer.news.items() for text in pair)


def _arranged(workers: int, metrics: list[Port], vouched: bool) -> None:
    assert isinstance(workers, int) and workers >= 0
    for port in metrics:
        _assert_sound(port)


def _assert_sound(port: Port) -> None:
    """`bind` raises something other than OSError for any other."""
    assert isinstance(port.host, str) and port.host.isascii() and "\0" not in port.host
    assert isinstance(port.number, int) and 0 <= port.number < 2**16
    hash(port)
