"""What one port leads to."""

import ssl
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.causes import Cause
from gateway.doorway import welcome
from gateway.entrance import Entrance
from gateway.gate import Gate
from gateway.http1_client import refuse_http
from gateway.keyring import Keyring
from gateway.networks import Networks
from gateway.router import Router
from gateway.visitor import Visitor
from gateway.wire import Wire
from gateway.wire_stream import drop
from protocols.address import Address
from protocols.control import Edge, Routes


@dataclass
class Plan:
    router: Router = field(default_factory=Router)
    secure: bool = False
    tcp_gate: Gate | None = None


class Plans:
    """Those of all the ports. A service comes or goes at no cost for the others."""

    def __init__(self) -> None:
        self._plain, self._secure = Plan(), Plan(secure=True)
        self._with_own_ports: dict[Gate, None] = {}

    def add(self, gate: Gate) -> None:
        route, plain, secure = gate.route, self._plain.router, self._secure.router
        tcp = route.protocol == "tcp"
        # A browser may ask a connection for any name that its certificate covers.
        secure.add(route.hosts, gate, Cause.MISDIRECTED if tcp else None)
        if not tcp:
            plain.add(route.hosts, gate, Cause.USE_HTTPS if route.tls and route.redirect else None)
        if route.preview_host:
            plain.reserve_previews(gate)
            secure.reserve_previews(gate)
        if route.listen:
            self._with_own_ports[gate] = None

    def remove(self, gate: Gate) -> None:
        self._plain.router.remove(gate)
        self._secure.router.remove(gate)
        self._with_own_ports.pop(gate, None)

    def by_port(self, edge: Edge) -> dict[Address, Plan]:
        own = defaultdict[Address, Plan](Plan)
        for gate in self._with_own_ports:
            route, tcp = gate.route, gate.route.protocol == "tcp"
            for address in route.listen:
                own[address].secure, own[address].tcp_gate = route.tls, gate if tcp else None
                own[address].router.add(["*"], gate, Cause.MISDIRECTED if tcp else None)
        shared = dict.fromkeys(edge.http, self._plain) | dict.fromkeys(edge.https, self._secure)
        return shared | own


class Choice(NamedTuple):
    """How to go on with a TLS hello."""

    context: ssl.SSLContext | None
    """None passes it through."""
    ca: str
    tcp_gate: Gate | None


class Site(Entrance):
    def __init__(self, address: Address, keyring: Keyring) -> None:
        self.tcp_gate: Gate | None = None
        self._address = address
        self._keyring = keyring
        self._takes_proxy_header = False

    def follow(self, routes: Routes, plan: Plan) -> None:
        edge = routes.edge
        self.router, self.secure, self.tcp_gate = plan.router, plan.secure, plan.tcp_gate
        self.trusts = Networks(edge.trusted_proxies).cover
        self.challenges = routes.challenges
        self.https_port = edge.redirect_port or (edge.https[0].port if edge.https else 443)
        self.max_head_bytes = edge.max_head_bytes
        self.head_seconds = edge.head_seconds
        self.keepalive_seconds = edge.keepalive_seconds
        self._takes_proxy_header = self._address in edge.proxy_protocol

    def welcome(self, wire: Wire, peer: bytes) -> None:
        welcome(Visitor(wire, self, peer), self, self._takes_proxy_header and self.trusts(peer))

    def turn_away(self, wire: Wire, peer: bytes) -> None:
        if self.secure or self.tcp_gate:
            drop(wire)
        else:
            refuse_http(Visitor(wire, self, peer), Cause.OVERLOADED)

    def choose(self, name: bytes, visitor: Visitor) -> Choice | None:
        if not name:  # An IP address is never sent as a name.
            name = str(visitor.ends().destination).rpartition(":")[0].encode()
        gates = self.router.gates_for(name)
        if gates and gates[0].route.protocol == "tcp":
            if not gates[0].route.tls:
                return Choice(None, "", gates[0])
            tcp_gate, gates = gates[0], gates[:1]
        else:
            tcp_gate, gates = None, [gate for gate in gates if gate.route.protocol == "http"]
        ca = next((g.route.access.ca for g in gates if g.route.access and g.route.access.ca), "")
        for gate in gates:
            holder = gate.route.certificate_of or gate.route.service
            if context := self._keyring.context(holder, ca, http=not tcp_gate):
                return Choice(context, ca, tcp_gate)
        return None
