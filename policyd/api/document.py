"""Prints the OpenAPI document, with what FastAPI cannot see: the gate, and the problems."""

import json
from typing import Any, Self, cast

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from policyd.api.app import create_app
from policyd.api.callers import LEAST_ROLE
from policyd.api.parts import Parts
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


class _NoParts:
    """The routes are only described here, and never called."""

    def __getattr__(self, _: str) -> Self:
        return self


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


if __name__ == "__main__":
    print(json.dumps(_document(create_app(cast(Parts, _NoParts())))))
