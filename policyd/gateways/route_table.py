"""The routes and keys that every gateway is to have, and the messages that bring them."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from protocols.control import Amendment, Edge, Key, Keys, Message, Route, Routes

ROUTES_A_MESSAGE = 500
"""Each may then have 16 KiB, as with a bundle of authorities, beside the waiting pages."""


class Reader(NamedTuple):
    send: Callable[[Message], None]
    takes_amendments: bool


class RouteTable:
    def __init__(self, readers: Callable[[], Iterable[Reader]]) -> None:
        self._readers = readers
        self._head = Routes(0, Edge(), ())
        """All but the routes themselves."""
        self._routes: dict[str, Route] = {}
        self._keys = Keys((), {})

    @property
    def serial(self) -> int:
        return self._head.serial

    def show(self, reader: Reader) -> None:
        reader.send(self._keys)  # First, so that no port opens without its certificates.
        self._send_whole(reader)

    def set_routes(self, edge: Edge, routes: Iterable[Route]) -> None:
        """The other services keep theirs, until they are forgotten."""
        changed = {r.service: r for r in routes if r != self._routes.get(r.service)}
        self._routes |= changed
        if edge == self._head.edge and len(changed) <= ROUTES_A_MESSAGE:
            self._amend(tuple(changed.values()), ())
        else:
            self._republish(edge=edge)

    def set_challenges(self, challenges: Mapping[str, str]) -> None:
        self._republish(challenges=dict(challenges))

    def set_keys(self, by_service: Mapping[str, Key]) -> None:
        places = {key: at for at, key in enumerate(dict.fromkeys(by_service.values()))}
        keys = Keys(tuple(places), {name: places[key] for name, key in by_service.items()})
        if keys != self._keys:
            self._keys = keys
            for reader in self._readers():
                reader.send(keys)

    def forget(self, service: str) -> None:
        if self._routes.pop(service, None):
            self._amend((), (service,))

    def _amend(self, routes: tuple[Route, ...], gone: tuple[str, ...]) -> None:
        self._head = replace(self._head, serial=self.serial + 1)
        for reader in self._readers():
            if reader.takes_amendments:
                reader.send(Amendment(self.serial, routes, gone))
            else:
                self._send_whole(reader)

    def _republish(self, **changes: object) -> None:
        self._head = replace(self._head, serial=self.serial + 1, **changes)
        for reader in self._readers():
            self._send_whole(reader)

    def _send_whole(self, reader: Reader) -> None:
        rest = tuple(self._routes.values())
        while reader.takes_amendments and len(rest) > ROUTES_A_MESSAGE:
            part, rest = rest[:ROUTES_A_MESSAGE], rest[ROUTES_A_MESSAGE:]
            reader.send(Routes(self.serial, Edge(), part, more=True))
        reader.send(replace(self._head, routes=rest))
