"""Serves the dashboard's pages. They hold no data, so they need no token."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from policyd.api.problems import as_problem

PATH = "/dashboard/"
FOLDER = Path(__file__).with_name("pages")
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
    " connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # Or an upgrade could leave a browser with a mix of modules.
}


def with_pages(api: ASGIApp) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        path, answer = scope["path"], api
        if scope["method"] in ("GET", "HEAD"):
            if path in ("/", PATH.rstrip("/")):
                answer = RedirectResponse(f".{PATH}")  # Relative, as a proxy may add a prefix.
            elif path.startswith(PATH):
                answer = _page(path.removeprefix(PATH) or "index.html", Headers(scope=scope))
        await answer(scope, receive, send)

    return app


def _page(name: str, asked: Headers) -> Response:
    found = re.fullmatch(r"(?:[\w-]+/)?[\w-]+\.(\w+)", name, re.ASCII)
    if found and found[1] in _TYPES:
        with suppress(OSError):
            content = (FOLDER / name).read_bytes()
            headers = _HEADERS | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}
            if headers["ETag"] in asked.get("If-None-Match", ""):
                return Response(None, 304, headers)
            return Response(content, 200, headers, _TYPES[found[1]])
    return as_problem(HTTPException(404, "the dashboard has no such file"))
