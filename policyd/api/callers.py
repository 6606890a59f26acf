"""Who is calling, and the check that every route makes of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from policyd.dashboard.sessions import Kind, Sessions, Ticket
from policyd.tokens import Role, Token, Tokens
from protocols.preview_names import project_of

LEAST_ROLE = "x-least-role"
OTHER_ROLES = "x-other-roles"
JOIN_PATH, HEARTBEAT_PATH = HOST_PATHS = "/api/v1/fleet/join", "/api/v1/fleet/heartbeat"
"""Only a host's secrets open these, and they open nothing else."""
SESSION_PATH = "/api/v1/session"
_PROJECT_PARAMETERS = ("id", "name")


@dataclass(frozen=True)
class Caller:
    issuer: Tokens | Sessions
    """Which knows whether `secret` still holds."""
    token: Token | None = None
    """None for the operator on api.sock."""
    secret: str = field(default="", repr=False)
    ticket: Ticket | None = None
    """For one who came by way of the dashboard. `token` is then the one behind it."""

    @property
    def role(self) -> Role:
        return self.token.role if self.token else Role.OPERATOR

    @property
    def is_operator(self) -> bool:
        return self.role is Role.OPERATOR

    @property
    def project(self) -> str | None:
        return self.token.project if self.token else None

    @property
    def actor(self) -> str:
        return f"{self.holder} in the dashboard" if self.ticket else self.holder

    @property
    def holder(self) -> str:
        return f"token {self.token.name} ({self.token.id})" if self.token else "the operator"

    @property
    def is_valid(self) -> bool:
        return not self.secret or self.issuer.with_secret(self.secret) is not None

    def confirm(self) -> None:
        """For after a wait, in which the name of its project may have gone to another."""
        if not self.is_valid:
            raise unauthorized()

    def refuse_session(self, deed: str) -> None:
        """For whatever gives out a secret, with which a session could outlast its end."""
        if self.ticket and self.ticket.kind is Kind.SESSION:
            raise HTTPException(403, f"a session of the dashboard may not {deed}")

    def sees(self, service: str) -> bool:
        return self.is_operator or project_of(service) == self.project


def for_role(least: Role, *others: Role) -> dict[str, Any]:
    """As a route's `openapi_extra`, opens it to that role and those above, and to the others."""
    return {LEAST_ROLE: least.value, OTHER_ROLES: [role.value for role in others]}


def unauthorized(detail: str = "the token is unknown, revoked or expired") -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class NoProject(HTTPException):
    def __init__(self, name: str) -> None:
        super().__init__(404, f"there is no project named {name!r}")
        self._name = name

    def suggest(self, names: Iterable[str]) -> None:
        for nearest in get_close_matches(self._name, names, n=1):
            self.detail += f"; did you mean {nearest}?"


async def authorized(request: Request) -> Caller | None:
    """Every route depends on this. One that names no role is the operator's. None for a host."""
    if "host" in request.scope:
        return None
    caller: Caller = request.scope["caller"]
    for key in _PROJECT_PARAMETERS:
        if key in request.path_params and not caller.sees(request.path_params[key]):
            raise NoProject(request.path_params[key])
    opening = request.scope["route"].openapi_extra or {}
    least = Role(opening.get(LEAST_ROLE, Role.OPERATOR))
    if not caller.role.covers(least) and caller.role not in opening.get(OTHER_ROLES, ()):
        raise HTTPException(403, f"this needs the role {least}, and the token's is {caller.role}")
    return caller


Calling = Annotated[Caller, Depends(authorized)]
