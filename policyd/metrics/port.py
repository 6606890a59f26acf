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
                ports = _Ports(Pages(survey, services), nursery, parts.metrics_problems)
                while ports.follow(services.settings.api.metrics):
                    with trio.move_on_after(ports.patience):
                        await services.changed.wait()
                nursery.cancel_scope.cancel()


class _Ports:
    def __init__(self, app: ASGIApp, nursery: trio.Nursery, problems: list[str]) -> None:
        """It keeps `problems` up to date."""
        self._app, self._nursery, self._problems = app, nursery, problems
        self._sockets: dict[Address, trio.socket.SocketType] = {}
        self._lobby = Lobby()

    @property
    def patience(self) -> float:
        return LOOK_SECONDS if self._problems else float("inf")

    def follow(self, wanted: tuple[Address, ...]) -> bool:
        """Tells whether any is wanted."""
        for address in self._sockets.keys() - wanted:
            self._sockets.pop(address).close()
        problems = []
        for address in wanted - self._sockets.keys():
            try:
                self._sockets[address] = listening(address)
                self._nursery.start_soon(self._accept, self._sockets[address])
            except OSError as error:
                problems.append(f"cannot listen on {address} (api.metrics): {error.strerror}")
        for problem in set(problems) - set(self._problems):
            log.error("%s", problem)
        self._problems[:] = problems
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
