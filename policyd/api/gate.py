"""What every request passes before it is routed: its token, and the bounds on it."""

import codecs
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import pydantic_core
import trio
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from policyd.api.callers import HOST_PATHS, SESSION_PATH, Caller, unauthorized
from policyd.api.problems import as_problem, bad_field
from policyd.dashboard.sessions import Kind, Sessions
from policyd.settings import BadSettings
from policyd.store import StoreError
from policyd.tokens import Token, Tokens

MAX_BODY_BYTES = 2**20
MAX_BODY_VALUES = 4096
"""Each may be an error to describe, while every wake waits."""
BODY_SECONDS = 30
MAX_OPEN = 256
MAX_OPEN_FOR_A_PROJECT = 64
MAX_OPEN_FOR_A_TOKEN = 32
MAX_OPEN_FOR_A_HOST = 8


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens
        self._open = Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            request = Request(scope, receive)
            caller = None
            if scope["path"] in HOST_PATHS:
                scope["host"] = scope["app"].state.identify_host(scope["path"], _bearer(request))
                bounds = {"hosts": MAX_OPEN, f"host {scope['host'].id}": MAX_OPEN_FOR_A_HOST}
            else:
                caller = scope["caller"] = self._identify(request)
                bounds = _bounds(caller.token) if caller.secret else {}
            with self._counted(bounds):
                body = await _json_body(request)
                if caller:
                    caller.confirm()
                # `curl -d` calls it a form. No browser adds a token unasked, so that is harmless.
                MutableHeaders(scope=scope)["Content-Type"] = "application/json"
                await self._app(scope, _replaying(body, receive), send)
        except (HTTPException, BadSettings, StoreError) as error:
            await as_problem(error)(scope, receive, send)
        except ClientDisconnect:
            pass

    def _identify(self, request: Request) -> Caller:
        if "Authorization" not in request.headers and request.scope.get("own_socket"):
            return Caller(self._tokens)
        if (secret := _bearer(request)).startswith(tuple(Kind)):
            return _signed_in(request, secret)
        if token := self._tokens.with_secret(secret):
            return Caller(self._tokens, token, secret)
        raise unauthorized()

    @contextmanager
    def _counted(self, bounds: dict[str, int]) -> Iterator[None]:
        if any(self._open[group] >= most for group, most in bounds.items()):
            raise HTTPException(429, "too many requests are open at once", {"Retry-After": "1"})
        mine = Counter(bounds.keys())
        self._open += mine
        try:
            yield
        finally:
            self._open -= mine


def _bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise unauthorized("a token is needed: send the header Authorization: Bearer SECRET")
    return secret.strip()


def _signed_in(request: Request, secret: str) -> Caller:
    sessions: Sessions = request.app.state.sessions
    ticket, is_code = sessions.with_secret(secret), secret.startswith(Kind.CODE)
    if is_code and (request.method, request.scope["path"]) != ("POST", SESSION_PATH):
        raise unauthorized("the code of a link is good only for signing in")
    if not ticket:
        over = "the link is used or has expired" if is_code else "the session has ended"
        raise unauthorized(f"{over}; `wakegate dashboard` prints a new link")
    return Caller(sessions, ticket.token, secret, ticket)


def _bounds(token: Token | None) -> dict[str, int]:
    """On open requests, so that no token shuts out those who could revoke it."""
    if token is None or token.project is None:
        return {"operators": MAX_OPEN}
    return {
        "projects": MAX_OPEN,
        f"project {token.project}": MAX_OPEN_FOR_A_PROJECT,
        f"token {token.id}": MAX_OPEN_FOR_A_TOKEN,
    }


async def _json_body(request: Request) -> bytes:
    read = bytearray()
    with trio.move_on_after(BODY_SECONDS) as waiting:
        async for chunk in request.stream():
            read += chunk
            if len(read) > MAX_BODY_BYTES:
                raise HTTPException(413, f"a body may have {MAX_BODY_BYTES} bytes")
    if waiting.cancelled_caught:
        raise HTTPException(408, f"the body did not arrive within {BODY_SECONDS} s")
    if body := bytes(read).removeprefix(codecs.BOM_UTF8):
        try:
            # Unlike FastAPI's parser, this refuses deep nesting, NaN and half a surrogate pair.
            values = [pydantic_core.from_json(body, allow_inf_nan=False)]
        except ValueError as error:
            raise bad_field("body", f"not JSON in UTF-8: {error}") from None
        for value in values:
            if isinstance(value, dict | list):
                values += value.values() if isinstance(value, dict) else value
            if len(values) > MAX_BODY_VALUES:
                raise HTTPException(413, f"a body may have {MAX_BODY_VALUES} values")
    return body


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
