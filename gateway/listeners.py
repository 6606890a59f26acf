"""A worker's share of the open ports, kept in step with the routes."""

import logging
import resource
from asyncio import AbstractEventLoop
from collections.abc import Mapping

from gateway.acceptor import accept
from gateway.keyring import Keyring
from gateway.poller import Poller
from gateway.site import Plan, Site
from gateway.sockets import BACKLOG, leaves_ipv4
from gateway.wire import Wire
from gateway.wire_stream import drop
from gateway.workers.channel import Port
from gateway.workers.line import Lease, Line, NotYet
from gateway.workers.turns import Turns
from protocols.address import Address
from protocols.control import Routes

POLITE_REFUSALS = 64
"""Connections past the limit that may be open to read their 503."""
REST_SECONDS = 0.1

log = logging.getLogger(__name__)


class Listeners:
    def __init__(
        self, loop: AbstractEventLoop, poller: Poller, keyring: Keyring, line: Line, turns: Turns
    ) -> None:
        self._loop, self._poller, self._keyring = loop, poller, keyring
        self._line, self._turns = line, turns
        self._open: dict[Port, _Listener] = {}
        self._for_metrics: set[Port] = set()
        self._accepting = self._closed = False

    def __len__(self) -> int:
        return len(self._open)

    def arrange(self, routes: Routes, targets: Mapping[Address, Plan], vouched: bool) -> list[str]:
        """Opens and closes ports as needed, and tells of those that it could not open."""
        addresses = [*targets, *routes.edge.metrics]
        ports = {Port(*each, leaves_ipv4(each, addresses)): each for each in addresses}
        served = {port for port, address in ports.items() if address in targets}
        self._give_up(self._open.keys() - served, self._for_metrics - (ports.keys() - served))
        problems, complete = [], True
        for port, address in ports.items():
            try:
                if not (port in self._open or port in self._for_metrics or self._closed):
                    self._borrow(port, address, port in served)
            except NotYet:
                complete = False
            except OSError as error:
                problems.append(f"cannot listen on {address}: {error.strerror}")
            if port in self._open:
                self._open[port].follow(routes, targets[address])
        if not complete:
            raise NotYet
        if not self._closed:
            self._line.arranged(routes.edge.workers, self._for_metrics, vouched)
        return problems

    def accept(self) -> None:
        self._accepting = True
        for listener in self._open.values():
            listener.listen()

    def close(self, patient: bool = False) -> None:
        """For good. The connections that are open go on following the routes.

        If `patient`, other workers carry on with the ports.
        """
        self._closed = True
        for listener in self._open.values():
            if self._accepting and not patient and not listener.lease.outlives_us:
                listener.empty_backlog()
            listener.close(patient)
        self._poller.wind_down()

    def _borrow(self, port: Port, address: Address, served: bool) -> None:
        lease = self._line.borrow(port)
        if served:
            site = Site(address, self._keyring)
            self._open[port] = _Listener(self._loop, self._poller, self._turns, lease, site)
            if self._accepting:
                self._open[port].listen()
        else:  # Another process serves it.
            lease.socket.close()
            self._for_metrics.add(port)

    def _give_up(self, served: set[Port], for_metrics: set[Port]) -> None:
        """Their HTTP clients get the replies that are due, and then have to connect afresh."""
        for port in served:
            listener = self._open.pop(port)
            if self._accepting:
                listener.empty_backlog()
            listener.close(patient=False)
        self._for_metrics -= for_metrics
        for port in served | for_metrics:
            self._line.give_back(port)
        if served:
            self._poller.wind_down()


class _Listener:
    def __init__(
        self, loop: AbstractEventLoop, poller: Poller, turns: Turns, lease: Lease, site: Site
    ) -> None:
        self.lease = lease
        self._loop, self._poller, self._turns, self._site = loop, poller, turns, site
        self._socket = lease.socket
        self._max_connections = 0
        self._resting = False

    def follow(self, routes: Routes, plan: Plan) -> None:
        self._site.follow(routes, plan)
        # Some descriptors must be left for the connections to copies.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_connections = min(routes.edge.max_connections, descriptors * 7 // 8)

    def listen(self) -> None:
        if not self._site.closed:
            self._loop.add_reader(self._socket.fileno(), self._accept_share)

    def empty_backlog(self) -> None:
        """Those in it believe that they are connected."""
        if not self._site.closed:
            self._accept(BACKLOG)

    def close(self, patient: bool) -> None:
        if self._site.closed:
            self._site.patient &= patient
        else:
            self._loop.remove_reader(self._socket.fileno())
            self._socket.close()
            self._site.closed, self._site.patient = True, patient

    def _accept_share(self) -> None:
        self._accept(self._turns.share(self._poller.clients))

    def _accept(self, most: int) -> None:
        for _ in range(most):
            try:
                accepted = accept(self._poller, self._socket.fileno())
            except ConnectionError:
                continue
            except OSError as error:
                self._rest(error)
                return
            if accepted is None:
                return
            self._resting = False
            self._turns.took(self._poller.clients)
            self._serve(*accepted)

    def _serve(self, wire: Wire, peer: bytes) -> None:
        excess = self._poller.clients - self._max_connections
        if excess <= 0:
            self._site.welcome(wire, peer)
        elif excess <= POLITE_REFUSALS:
            self._site.turn_away(wire, peer)
        else:
            drop(wire)

    def _rest(self, error: OSError) -> None:
        if not self._resting:
            log.warning("cannot accept connections for now: %s", error.strerror)
        self._resting = True
        self._loop.remove_reader(self._socket.fileno())
        self._loop.call_later(REST_SECONDS, self.listen)
