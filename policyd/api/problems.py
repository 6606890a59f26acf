"""Every error as an RFC 9457 problem."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.exceptions import HTTPException

from policyd.api.lazy import View
from policyd.lifecycle.verbs import Refused
from policyd.settings import BadSettings, Problem
from policyd.store import StoreError

MEDIA_TYPE = "application/problem+json"
EXPECTED = (HTTPException, RequestValidationError, BadSettings, Refused, StoreError)
MAX_ERRORS = 100
_PATTERNS_IN_WORDS = {
    "name": "allowed 1 to 100 characters, none of them a control character",
    "idempotency_key": "allowed 1 to 200 printable ASCII characters",
}


class FieldError(View):
    field: str
    message: str


class ProblemView(View):
    title: str
    status: int
    detail: str
    errors: list[FieldError] = Field(default=[])
    """With status 422."""


def bad_field(field: str, message: str) -> BadSettings:
    return BadSettings([Problem("", None, field, message)])


def as_problem(error: Exception, tell: Callable[[str], str] = str) -> JSONResponse:
    """Each text passes through `tell`."""
    headers, problems = None, []
    match error:
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case RequestValidationError() | BadSettings():
            problems = _problems(error)[:MAX_ERRORS]
            status, detail = 422, "\n".join(tell(str(problem)) for problem in problems)
        case Refused():
            status, detail = 409, tell(str(error))
        case StoreError():
            status, detail = 500, str(error)
        case _:
            status, detail = 500, "policyd met an error; see its log"
    errors = [FieldError(field=p.key, message=tell(p.message)) for p in problems]
    view = ProblemView(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors)
    return JSONResponse(view.model_dump(exclude_defaults=True), status, headers, MEDIA_TYPE)


def _problems(error: RequestValidationError | BadSettings) -> list[Problem]:
    if isinstance(error, BadSettings):
        return error.problems
    return [Problem("", None, _field(each), _message(each)) for each in error.errors()]


def _field(error: Mapping[str, Any]) -> str:
    place, *path = error["loc"]
    if path[-1:] == ["[key]"]:  # A bad name may be NAME=secret.
        del path[-2:]
    return ".".join(map(str, path)) or place


def _message(error: Mapping[str, Any]) -> str:
    """Never with the value, which may be a secret."""
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "extra_forbidden":
            return "unknown field"
        case "missing":
            return "not set"
        case "model_type" | "model_attributes_type" | "dict_type":
            return "allowed a JSON object"
        case "string_pattern_mismatch" if words := _PATTERNS_IN_WORDS.get(_field(error)):
            return words
        case _:
            return str(error["msg"])
