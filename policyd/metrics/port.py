"""The ports of api.metrics, kept in step with the settings."""

import logging

import trio
from starlette.types import ASGIApp

from policyd.api.connection import Connection, Lobby
from policyd.api.listeners import ACCEPT_PAUSE, LOOK_SECONDS, listening
from policyd.api.parts import Parts
from protocols.address import Address

CONNECTION_SECONDS = 10

log = logging.getLogger(__name__)


async def serve_metrics(parts: Parts) -> None:
    """While there is no port, nothing is imported, counted or kept."""
    services = parts.definitions.services
    while True:
        await services.changed.until(lambda: services.settings.api.metrics)
        from policyd.metrics.pages import Pages
        from policyd.metrics.survey import surveying

        with surveying(parts) as survey:
            async with trio.open_nursery() as nursery:
                ports = _Ports(Pages(survey, services), nursery)
                while ports.follow(services.settings.api.metrics):
                    with trio.move_on_after(ports.patience):
                        await services.changed.wait()
                nursery.cancel_scope.cancel()


class _Ports:
    def __init__(self, app: ASGIApp, nursery: trio.Nursery) -> None:
        self._app, self._nursery = app, nursery
        self._sockets: dict[Address, trio.socket.SocketType] = {}
        self._refused: set[Address] = set()
        self._lobby = Lobby()

    @property
    def patience(self) -> float:
        return LOOK_SECONDS if self._refused else float("inf")

    def follow(self, wanted: tuple[Address, ...]) -> bool:
        """Tells whether any is wanted."""
        for address in self._sockets.keys() - wanted:
            self._sockets.pop(address).close()
        logged, self._refused = self._refused, set()
        for address in wanted - self._sockets.keys():
            try:
                self._sockets[address] = listening(address)
                self._nursery.start_soon(self._accept, self._sockets[address])
            except OSError as error:
                self._refused.add(address)
                if address not in logged:
                    log.error("cannot listen on %s (api.metrics): %s", address, error.strerror)
        return bool(wanted)

    async def _accept(self, listener: trio.socket.SocketType) -> None:
        with listener:
            while listener.fileno() >= 0:
                try:
                    client, _ = await listener.accept()
                    self._nursery.start_soon(self._serve, Connection(client, None, Lobby()))
                except (OSError, trio.ClosedResourceError) as error:
                    log.debug("cannot accept a scraper: %s", error)
                await trio.sleep(ACCEPT_PAUSE)

    async def _serve(self, connection: Connection) -> None:
        """No scraper shows a token, so each is in the lobby to its end."""
        with self._lobby.stay(CONNECTION_SECONDS):
            await connection.serve(self._app)
