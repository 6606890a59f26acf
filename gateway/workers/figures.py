"""What a worker notes on the board for the metrics, when asked and as it exits."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from gateway.workers.board import Board
from protocols.exposition import folded
from protocols.preview_names import is_preview

if TYPE_CHECKING:
    from gateway.gate import Gate


class ServiceFigures(msgspec.Struct, array_like=True, gc=False):
    requests: int
    held: int
    in_flight: int
    pool: int
    ignored: int = 0
    waiting_pages: int = 0

    def count_on_from(self, earlier: "ServiceFigures") -> None:
        self.requests += earlier.requests
        self.ignored += earlier.ignored
        self.waiting_pages += earlier.waiting_pages


_NOTHING = ServiceFigures(0, 0, 0, 0)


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
        self._services = {name: each for name, each in before.services.items() if each != _NOTHING}
        self._refusals = before.refusals
        self._dropped_lines = before.dropped_lines
        self._gates: dict[str, Gate] = {}
        """As of the last note, and so are these two."""
        self._alone: dict[str, Gate] = {}
        self._previews: dict[str, list[Gate]] = {}

    def note(
        self,
        gates: Mapping[str, "Gate"],
        refusals: Mapping[str, int],
        connections: int,
        ports: int,
        linked: bool,
        dropped_lines: int,
    ) -> None:
        if gates != self._gates:
            self._regroup(gates)
        services = {name: ServiceFigures(*gate.figures()) for name, gate in self._alone.items()}
        for name, previews in self._previews.items():
            columns = zip(*[gate.figures() for gate in previews], strict=True)
            services[name] = ServiceFigures(*map(sum, columns))
        for name in services.keys() & self._services.keys():
            services[name].count_on_from(self._services[name])
        causes = {cause: count + self._refusals.get(cause, 0) for cause, count in refusals.items()}
        dropped_lines += self._dropped_lines
        figures = Figures(services, causes, connections, ports, linked, dropped_lines)
        self._board.write_note(self._row, msgspec.msgpack.encode(figures))

    def _regroup(self, gates: Mapping[str, "Gate"]) -> None:
        """What a preview has counted outlasts it, or the sum of its project's would fall."""
        self._alone, self._previews = {}, {}
        for name, gate in gates.items():
            if is_preview(name):
                self._previews.setdefault(folded(name), []).append(gate)
            else:
                self._alone[name] = gate
        for name, gate in self._gates.items():
            if gates.get(name) is not gate:
                earlier = self._services.pop(key := folded(name), None)
                if key in self._previews:
                    self._services[key] = last = ServiceFigures(*gate.figures())
                    last.count_on_from(earlier or _NOTHING)
        self._gates = dict(gates)
