"""Serves /metrics and /healthz for all the workers, in a process that carries no traffic."""

import asyncio
import logging
import socket
from contextlib import suppress
from functools import cached_property

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from gateway.workers.board import Board
from gateway.workers.census import Census, take_census
from protocols.exposition import CONTENT_TYPE

FRESH_SECONDS = 1
"""However often they are scraped, the workers are asked no more often than this."""
MAX_CONNECTIONS = 32
CONNECTION_SECONDS = 10
CHUNK_BYTES = 65536


def run(board: Board, listeners: list[socket.socket]) -> None:
    # aiohttp would log a traceback for each malformed request.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)

    async def serve() -> None:
        server = _Server(_Pages(board).answer, access_log=None, auto_decompress=False)
        for listener in listeners:
            await asyncio.get_running_loop().create_server(server, sock=listener)
        await asyncio.Future()

    uvloop.run(serve())


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


class _Pages:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._asking = asyncio.Lock()
        self._fresh: Census | None = None

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path not in ("/metrics", "/healthz"):
            return await _send(request, 404, b"There are only /metrics and /healthz.\n")
        if request.method not in ("GET", "HEAD"):
            return await _send(request, 405, b"Only GET and HEAD are allowed.\n")
        census = await self._census()
        if request.path == "/metrics":
            return await _send(request, 200, census.text, CONTENT_TYPE)
        if census.can_serve:
            return await _send(request, 200, b"ok\n")
        return await _send(request, 503, b"No worker is accepting connections.\n")

    async def _census(self) -> Census:
        async with self._asking:
            if not self._fresh:
                self._fresh = await take_census(self._board)
                asyncio.get_running_loop().call_later(FRESH_SECONDS, self._forget)
            return self._fresh

    def _forget(self) -> None:
        self._fresh = None


async def _send(
    request: web.BaseRequest, status: int, body: bytes, kind: str = "text/plain"
) -> web.StreamResponse:
    response = web.StreamResponse(status=status, headers={"Content-Type": kind})
    response.headers["Allow"] = "GET, HEAD"
    response.content_length = len(body)
    response.force_close()
    with suppress(ConnectionError):
        await response.prepare(request)
        # In pieces, so that one who does not read has no copy of the whole made for them.
        for start in range(0, 0 if request.method == "HEAD" else len(body), CHUNK_BYTES):
            await response.write(body[start : start + CHUNK_BYTES])
    return response


class _Server(web.Server):
    """The oldest connection makes room for a new one, so idlers cannot keep a scraper out."""

    @cached_property
    def _open(self) -> dict[web.RequestHandler, tuple[asyncio.Transport, asyncio.TimerHandle]]:
        return {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        timer = asyncio.get_running_loop().call_later(CONNECTION_SECONDS, self._cut, handler)
        self._open[handler] = transport, timer
        if len(self._open) > MAX_CONNECTIONS:
            self._cut(next(iter(self._open)))

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._cut(handler)

    def _cut(self, handler: web.RequestHandler) -> None:
        if handler in self._open:
            transport, timer = self._open.pop(handler)
            timer.cancel()
            transport.abort()
