"""One client of the API on TCP: one HTTP/1.1 request, with a bound on every wait and buffer."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from itertools import chain, repeat
from urllib.parse import unquote

import h11
import trio
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Scope

from policyd.api.problems import as_problem

MAX_WAITING = 128
MAX_HEAD_BYTES = 16384
HEAD_SECONDS = 10
WRITE_SECONDS = 30
LINGER_SECONDS = 2
READ_PAUSE = 0.005
"""Between the reads of a client that has shown no token, which bounds what it costs."""

_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError, OSError)

log = logging.getLogger(__name__)


class Lobby:
    """The connections with no request under way. When it is full, the oldest makes room."""

    def __init__(self) -> None:
        self._waiting: list[trio.CancelScope] = []

    @contextmanager
    def stay(self, seconds: float) -> Iterator[None]:
        with trio.move_on_after(seconds) as scope:
            self._waiting.append(scope)
            for oldest in self._waiting[:-MAX_WAITING]:
                oldest.cancel()
            try:
                yield
            finally:
                self._waiting.remove(scope)


class Connection:
    write_seconds: float = WRITE_SECONDS

    def __init__(
        self,
        client: trio.socket.SocketType,
        context: ssl.SSLContext | None,
        lobby: Lobby,
        port: int = 0,
    ) -> None:
        self._stream: trio.abc.Stream = trio.SocketStream(client)
        if context:
            self._stream = trio.SSLStream(
                self._stream, context, server_side=True, https_compatible=True
            )
        self._socket, self._lobby, self._port = client, lobby, port
        self._scheme = "https" if context else "http"
        self._http = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        self._wants_body = True
        self._gone = False

    async def serve(self, app: ASGIApp) -> None:
        with self._socket, suppress(*_BROKEN):
            try:
                await self._answer(app)
            except Exception:  # No request may end policyd.
                log.exception("a request to the API failed")
            if self._gone:  # To enter the lobby again, even for a moment, would put another out.
                return
            # To close on a body that is still coming would reset the reply away.
            with self._lobby.stay(LINGER_SECONDS):
                while await self._stream.receive_some(MAX_HEAD_BYTES):
                    await trio.sleep(READ_PAUSE)

    async def _answer(self, app: ASGIApp) -> None:
        request = None
        with self._lobby.stay(HEAD_SECONDS), suppress(*_BROKEN):
            try:
                request = await self._next_event(READ_PAUSE)
            except h11.RemoteProtocolError as error:
                refusal = HTTPException(error.error_status_hint, "not a valid HTTP/1.1 request")
                await as_problem(refusal)({"type": "http"}, self._receive, self._send)
                return
        if isinstance(request, h11.Request):
            self._wants_body = request.method != b"HEAD"
            await app(self._scope(request), self._receive, self._send)
        else:
            self._gone = True

    def _scope(self, request: h11.Request) -> Scope:
        path, _, query = request.target.partition(b"?")
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": request.http_version.decode(),
            "method": request.method.decode(),
            "scheme": self._scheme,
            "path": unquote(path),
            "raw_path": path,
            "query_string": query,
            "headers": list(request.headers),
            "port": self._port,
        }

    async def _next_event(self, pause: float = 0) -> object:
        """`pause` is between reads. The first is paced well enough by the listener."""
        pauses = chain([0.0], repeat(pause))
        while (event := self._http.next_event()) is h11.NEED_DATA:
            if self._http.they_are_waiting_for_100_continue:
                await self._write(h11.InformationalResponse(status_code=100, headers=[]))
            await trio.sleep(next(pauses))
            self._http.receive_data(bytes(await self._stream.receive_some(MAX_HEAD_BYTES)))
        return event

    async def _receive(self) -> Message:
        with suppress(h11.RemoteProtocolError, *_BROKEN):
            if self._http.their_state is h11.SEND_BODY:
                event = await self._next_event()
                body = bytes(event.data) if isinstance(event, h11.Data) else b""
                return {"type": "http.request", "body": body, "more_body": bool(body)}
            while await self._stream.receive_some(MAX_HEAD_BYTES):
                await trio.sleep(READ_PAUSE)
        self._gone = True
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            status, headers = message["status"], list(message["headers"])
            if self._is_last(dict(headers)):
                headers.append((b"connection", b"close"))
            if b"cache-control" not in dict(headers):  # Or a browser would keep it on its disk.
                headers.append((b"cache-control", b"no-store"))
            reason = HTTPStatus(status).phrase
            await self._write(h11.Response(status_code=status, headers=headers, reason=reason))
            return
        if self._wants_body and message["body"]:
            await self._write(h11.Data(message["body"]))
        if not message.get("more_body"):
            await self._write(h11.EndOfMessage())

    def _is_last(self, headers: dict[bytes, bytes]) -> bool:
        return True

    async def _write(self, event: h11.Event) -> None:
        if self._gone:
            return await trio.lowlevel.checkpoint()
        try:
            with trio.fail_after(self.write_seconds):
                await self._stream.send_all(self._http.send(event) or b"")
        except BaseException as error:  # After half a write, nothing more can be sent.
            self._gone = True
            self._socket.close()
            if not isinstance(error, _BROKEN):
                raise
