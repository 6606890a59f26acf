"""The API on api.sock, whose clients are trusted: they need no token, and may take their time."""

import math
import socket

import h11
import trio
from starlette.types import ASGIApp, Scope

from policyd.api.connection import Connection, Lobby


async def serve_own_socket(listener: socket.socket, app: ASGIApp) -> None:
    async def serve(client: trio.SocketStream) -> None:
        await OwnConnection(client.socket).serve(app)

    taken = trio.socket.socket(fileno=listener.detach())
    await trio.serve_listeners(serve, [trio.SocketListener(taken)])


class OwnConnection(Connection):
    """It carries one request after another, and is never put out for a newer one."""

    write_seconds = math.inf  # A pager may sit on `wakegate logs` for any time.

    def __init__(self, client: trio.socket.SocketType) -> None:
        super().__init__(client, None, Lobby())

    async def _answer(self, app: ASGIApp) -> None:
        await super()._answer(app)
        while not self._gone and self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
            self._wants_body = True
            await super()._answer(app)
        if self._http.our_state is h11.MUST_CLOSE and not self._gone:
            self._socket.shutdown(socket.SHUT_WR)

    def _is_last(self, headers: dict[bytes, bytes]) -> bool:
        # A stream watches for its client to go, and would swallow the next request.
        return b"content-length" not in headers or self._http.their_state is not h11.DONE

    def _scope(self, request: h11.Request) -> Scope:
        return {**super()._scope(request), "own_socket": True}
