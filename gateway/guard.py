"""Decides who may reach a private service."""

from collections.abc import Callable, Container

from gateway.causes import Cause
from gateway.networks import Networks, packed_address
from gateway.visitor import Visitor
from protocols.control import Access


class Guard:
    def __init__(self, access: Access, addresses_of: Callable[[str], Container[object]]) -> None:
        self.untrusted_proxy: str | None = None
        self._networks = Networks(access.networks)
        self._names = frozenset(access.names)
        self._ca = access.ca
        self._services, self._addresses_of = access.services, addresses_of

    def objection(self, visitor: Visitor, client: bytes) -> Cause | None:
        """`client` is the address that counts, as `client_of` gives it."""
        if self._ca and visitor.secure:
            if visitor.ca != self._ca:
                return Cause.MISDIRECTED  # It was never asked for this service's certificate.
            if not self._names.isdisjoint(visitor.names):
                return None
        if self._allows(client):
            return None
        if not visitor.entrance.trusts(visitor.peer) and self._allows(visitor.peer):
            self.untrusted_proxy = visitor.peer.decode()
        return Cause.DENIED

    def _allows(self, host: bytes) -> bool:
        if self._networks.cover(host):
            return True
        address = packed_address(host)
        return address is not None and self._is_of_a_service(address)

    def _is_of_a_service(self, address: bytes) -> bool:
        return any(address in self._addresses_of(service) for service in self._services)
