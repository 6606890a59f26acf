"""Replies that last."""

from collections.abc import AsyncGenerator, AsyncIterator

import trio
from fastapi.responses import StreamingResponse
from starlette.types import Send

from policyd.api.callers import Caller

TOKEN_CHECK_SECONDS = 1


class Stream(StreamingResponse):
    """Ends with the caller's token or session. Unlike Starlette's, it closes its generator."""

    media_type = "application/octet-stream"

    def __init__(
        self, chunks: AsyncIterator[bytes], caller: Caller, media_type: str | None = None
    ) -> None:
        # So that neither a browser nor nginx holds any of it back.
        headers = {"X-Content-Type-Options": "nosniff", "X-Accel-Buffering": "no"}
        super().__init__(chunks, headers=headers, media_type=media_type)
        self._chunks, self._caller = chunks, caller

    async def stream_response(self, send: Send) -> None:
        part = {"type": "http.response.body", "more_body": True}
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            async with trio.open_nursery() as nursery:
                if self._caller.secret:
                    nursery.start_soon(self._watch_token, nursery.cancel_scope)
                async for chunk in self._chunks:
                    if not self._caller.is_valid:
                        break
                    await send(part | {"body": chunk})
                nursery.cancel_scope.cancel()
            await send(part | {"body": b"", "more_body": False})
        finally:
            if isinstance(self._chunks, AsyncGenerator):
                await self._chunks.aclose()

    async def _watch_token(self, stream: trio.CancelScope) -> None:
        while self._caller.is_valid:
            await trio.sleep(TOKEN_CHECK_SECONDS)
        stream.cancel()
