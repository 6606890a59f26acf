"""What a worker notes on the board for the metrics, when asked and as it exits."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from gateway.workers.board import Board

if TYPE_CHECKING:
    from gateway.gate import Gate


class ServiceFigures(msgspec.Struct, array_like=True, gc=False):
    requests: int
    held: int
    in_flight: int
    pool: int
    ignored: int = 0
    waiting_pages: int = 0


class Figures(msgspec.Struct):
    services: dict[str, ServiceFigures] = {}
    refusals: dict[str, int] = {}
    connections: int = 0
    ports: int = 0
    linked: bool = False
    dropped_lines: int = 0


def read(board: Board, row: int) -> Figures:
    note = board.read_note(row)
    return msgspec.msgpack.decode(note, type=Figures) if note else Figures()


class Clerk:
    """It counts on from the last worker in its row, so that no sum of the rows ever falls."""

    def __init__(self, board: Board, row: int) -> None:
        self._board, self._row = board, row
        before = read(board, row)
        self._services, self._refusals = before.services, before.refusals
        self._dropped_lines = before.dropped_lines

    def note(
        self,
        gates: Mapping[str, "Gate"],
        refusals: Mapping[str, int],
        connections: int,
        ports: int,
        linked: bool,
        dropped_lines: int,
    ) -> None:
        services = {name: ServiceFigures(*gate.figures()) for name, gate in gates.items()}
        for name in services.keys() & self._services.keys():
            services[name].requests += self._services[name].requests
            services[name].ignored += self._services[name].ignored
            services[name].waiting_pages += self._services[name].waiting_pages
        causes = {cause: count + self._refusals.get(cause, 0) for cause, count in refusals.items()}
        dropped_lines += self._dropped_lines
        figures = Figures(services, causes, connections, ports, linked, dropped_lines)
        self._board.write_note(self._row, msgspec.msgpack.encode(figures))
