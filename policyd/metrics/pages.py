"""/metrics and /healthz."""

import math

import trio
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from policyd.lifecycle.services import Services
from policyd.metrics.pace import Pace
from policyd.metrics.survey import Survey
from protocols.exposition import CONTENT_TYPE

FRESH_SECONDS = 0.5
CHUNK_BYTES = 2**18


class Pages:
    def __init__(self, survey: Survey, services: Services) -> None:
        self._survey, self._services = survey, services
        self._surveying = trio.Lock()
        self._text: list[bytes] = []
        self._stale_at = -math.inf

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if reply := self._short_reply(scope):
            await reply(scope, receive, send)
        else:
            await self._send_metrics(send)

    async def _send_metrics(self, send: Send) -> None:
        pace = Pace(self._survey.rush)
        await pace.give_way()
        text = await self._fresh_text(pace)
        fields = {"content-type": CONTENT_TYPE, "content-length": str(sum(map(len, text)))}
        headers = [(name.encode(), value.encode()) for name, value in fields.items()]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for part in text:
            for start in range(0, len(part), CHUNK_BYTES):
                chunk = part[start : start + CHUNK_BYTES]
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                await pace.give_way()
        await send({"type": "http.response.body", "body": b""})

    def _short_reply(self, scope: Scope) -> Response | None:
        if scope["path"] not in ("/metrics", "/healthz"):
            return PlainTextResponse("There are only /metrics and /healthz.\n", 404)
        if scope["method"] not in ("GET", "HEAD"):
            return PlainTextResponse(
                "Only GET and HEAD are allowed.\n", 405, {"Allow": "GET, HEAD"}
            )
        if scope["path"] == "/metrics":
            return None
        if self._services.shutting_down:
            return PlainTextResponse("policyd is shutting down.\n", 503)
        return PlainTextResponse("ok\n")

    async def _fresh_text(self, pace: Pace) -> list[bytes]:
        async with self._surveying:
            if trio.current_time() >= self._stale_at:
                self._text = await self._survey.text(pace)
                self._stale_at = trio.current_time() + FRESH_SECONDS
            return self._text
