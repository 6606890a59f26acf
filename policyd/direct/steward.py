"""Brings the kernel into line with the direct routes that are wanted. Every call blocks."""

from contextlib import suppress
from pathlib import Path

import msgspec

from policyd.direct.flows import living, open_flows
from policyd.direct.interface import Passage
from policyd.direct.plan import Lane, Planner
from policyd.direct.ruleset import ruleset
from policyd.direct.table import Table
from policyd.files import replace_file
from protocols.address import Address

_BLOCKED = (
    "a firewall drops what is routed to its copy, so the gateway carries those clients; "
    "allow it in the forward chain, or with Docker in DOCKER-USER"
)


class Trace(msgspec.Struct, frozen=True):
    """What may be in the kernel. It is on disk before that is so, and for as long."""

    ports: frozenset[int] = frozenset()
    """Those by which a connection that is still open may have come."""
    targets: frozenset[Address] = frozenset()
    """Those to which a rule may lead."""


class Steward:
    def __init__(self, state: Path) -> None:
        self.failure: str | None = None
        self.troubles: dict[str, str] = {}
        self.trace: Trace | None = None
        self._file = state / "direct.json"
        self._table = Table(state)
        self._planner = Planner()
        if self._file.exists():
            self.trace = Trace()
            with suppress(OSError, msgspec.DecodeError):
                self.trace = msgspec.json.decode(self._file.read_bytes(), type=Trace)

    def align(self, passages: dict[str, Passage]) -> None:
        try:
            lanes, troubles = self._planner.plan(passages)
            if lanes:
                self._open(lanes)
                blocked = self._table.blocked_ports()
                for service, passage in passages.items():
                    if any(address.port in blocked for address in passage.listen):
                        troubles.setdefault(service, _BLOCKED)
            elif self.trace:
                self._wind_down(self.trace.ports)
            self.failure, self.troubles = None, troubles
        except OSError as error:
            self.failure = str(error)
            self.troubles = dict.fromkeys(passages, self.failure)

    def _open(self, lanes: list[Lane]) -> None:
        self._table.check()
        before = self.trace or Trace()
        ports = before.ports | {lane.port for lane in lanes}
        targets = frozenset(target for lane in lanes for target in lane.targets)
        self._note(Trace(ports, before.targets | targets))
        self._table.write(ruleset(lanes))
        self._note(Trace(ports, targets))

    def _wind_down(self, ports: frozenset[int]) -> None:
        if not self._table.rules():
            self._note(Trace(ports))  # So nothing waits for an nft that has never worked.
        # Without a NAT chain the kernel stops translating, even for connections that are open.
        self._table.write(ruleset([]))
        self._note(Trace(ports))
        flows = open_flows(ports)
        if not any(living(flows, target) for target in {flow.target for flow in flows}):
            self._table.remove()
            self._file.unlink(missing_ok=True)
            self.trace = None

    def _note(self, trace: Trace) -> None:
        if trace != self.trace:
            # The table does not outlast the machine either.
            replace_file(self._file, msgspec.json.encode(trace), durable=False)
            self.trace = trace
