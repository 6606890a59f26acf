"""Adds to the OpenAPI document what FastAPI cannot see: the gate, and the problems."""

from functools import cache
from typing import Any

import trio
from fastapi import FastAPI, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse

from policyd.api.callers import LEAST_ROLE
from policyd.api.lazy import LazyRoute
from policyd.api.problems import MEDIA_TYPE, ProblemView
from policyd.tokens import Role

_SCHEMAS = "#/components/schemas/"
_PROBLEMS = {
    "401": "The token is missing, unknown, revoked or expired",
    "403": "The token's role may not do this",
    "404": "It does not exist, or is another project's",
    "408": "The body came too slowly",
    "409": "It cannot be done now: a stale revision, an operation under way, or no room",
    "413": "The body is too large",
    "422": "The request is invalid; `errors` names the fields",
    "429": "Too many requests are open",
    "500": "The state cannot be read or written",
}
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "Always needed on TCP. On api.sock, a caller with none is the operator.",
}


def add_document_route(app: FastAPI) -> None:
    document = cache(lambda: _document(app))

    async def openapi(_: Request) -> JSONResponse:
        for route in app.routes:  # One at a time, so that wakes go on.
            if isinstance(route, LazyRoute):
                route.build()
                await trio.lowlevel.checkpoint()
        return JSONResponse(document())

    app.add_route("/openapi.json", openapi, include_in_schema=False)


def _document(app: FastAPI) -> dict[str, Any]:
    whole = get_openapi(title=app.title, version=app.version, routes=app.routes)
    components = whole["components"]
    problem = ProblemView.model_json_schema(ref_template=_SCHEMAS + "{model}")
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
    components["securitySchemes"] = {"token": _BEARER}
    content = {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}
    problems = {code: {"description": text, "content": content} for code, text in _PROBLEMS.items()}
    for path in whole["paths"].values():
        for operation in path.values():
            operation["responses"] |= problems
            operation.setdefault(LEAST_ROLE, Role.OPERATOR.value)
    return whole | {"security": [{"token": []}, {}]}
