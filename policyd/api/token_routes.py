"""The routes that make, list and revoke tokens."""

import logging
from datetime import datetime
from typing import Annotated

import trio
from fastapi import FastAPI, HTTPException
from pydantic import Field

from policyd.api.callers import Caller, Calling, NoProject, for_role
from policyd.api.lazy import View
from policyd.api.parts import Parts
from policyd.api.problems import bad_field
from policyd.api.project_routes import find
from policyd.api.project_views import Removed
from policyd.settings.table import Table
from policyd.settings.values import DAY, Duration, lasting
from policyd.tokens import Grant, Role, Token
from protocols.preview_names import is_preview

log = logging.getLogger(__name__)


class TokenRequest(Table):
    name: Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,100}$")]
    """What the activity log calls it."""
    role: Annotated[Role, Field(strict=False)]
    project: str | None = None
    """For every role but the operator."""
    expires_in: Annotated[Duration, lasting(1, 3650 * DAY)] | None = None
    """It expires no later than the token that makes it."""
    grants: list[Annotated[Grant, Field(strict=False)]] = Field(default=[])
    """For an agent: what it may ask for. With none, it can only look."""


class TokenView(View):
    id: str
    name: str
    role: Role
    project: str | None
    created_at: datetime
    expires_at: datetime | None
    grants: list[Grant]
    made_by: str | None
    """The id of the token whose revocation takes this one along."""


class NewToken(View):
    token: TokenView
    secret: str
    """It cannot be shown again."""


class TokenList(View):
    tokens: list[TokenView]


class Revoked(Removed):
    also_revoked: list[TokenView]


def add_token_routes(app: FastAPI, parts: Parts) -> None:
    tokens, projects = parts.tokens, parts.definitions.projects
    admins = for_role(Role.ADMIN)

    def record(caller: Caller, deed: str, token: Token) -> None:
        text = f"{deed} the {token.role} token {token.name} ({token.id})"
        text += f", granted {', '.join(token.grants)}" if token.grants else ""
        if project := projects.by_name.get(token.project or ""):
            project.note(caller.actor, text)
        else:
            log.info("%s %s", caller.actor, text)

    @app.post("/api/v1/tokens", status_code=201, openapi_extra=admins)
    async def make_token(request: TokenRequest, caller: Calling) -> NewToken:
        """An owner may make any token of its project, and an admin those of members."""
        caller.refuse_session("make a token")
        if request.project is not None and not caller.sees(request.project):
            raise NoProject(request.project)
        if not _manages(caller, request.role):
            raise HTTPException(403, f"role: {caller.role}s may not make {request.role} tokens")
        if (request.role is Role.OPERATOR) != (request.project is None):
            raise bad_field("project", "an operator's token has none, and every other needs one")
        if is_preview(request.project or ""):
            raise bad_field("project", "a preview has no tokens of its own; name its project")
        if request.grants and request.role is not Role.AGENT:
            raise bad_field("grants", "only an agent's token has grants")
        if request.project is not None:
            find(parts, request.project)
        projects.check_changeable()
        maker, asked = caller.token, request.expires_in and tokens.clock() + request.expires_in
        end = min(filter(None, [asked, maker.expires_at if maker else None]), default=None)
        made_by = maker.id if maker else None
        token, secret = tokens.make(
            request.name, request.role, request.project, end, request.grants, made_by
        )
        record(caller, "made", token)
        await projects.store.flush()
        return NewToken(token=_view(token), secret=secret)

    @app.get("/api/v1/tokens", openapi_extra=admins)
    async def list_tokens(caller: Calling) -> TokenList:
        """Those that the caller may revoke."""
        every = tokens.of_project(caller.project) if caller.project else tokens.all()
        return TokenList(tokens=[_view(token) for token in every if _manages(caller, token.role)])

    @app.delete("/api/v1/tokens/{token}", openapi_extra=admins)
    async def revoke_token(token: str, caller: Calling, keep_made: bool = False) -> Revoked:
        """The tokens that it made go too, and so on, unless `keep_made` is set.

        Their sessions and open streams end within a second.
        """
        found = tokens.with_id(token)
        if not (found and caller.project in (None, found.project) and _manages(caller, found.role)):
            # Not quoted: it may be the secret, given by mistake.
            raise HTTPException(404, "there is no token with this id")
        if not keep_made:
            descendants = tokens.revoke(found)
        elif caller.token in (found, *tokens.descendants(found)):
            raise HTTPException(403, "keep_made: not for the token itself, nor one that it made")
        else:
            tokens.revoke_alone(found)
            descendants = []
        record(caller, "revoked", found)
        for each in descendants:
            record(caller, "revoked, with its maker,", each)
            await trio.lowlevel.checkpoint()
        await projects.store.flush()
        return Revoked(id=token, also_revoked=[_view(each) for each in descendants])


def _manages(caller: Caller, role: Role) -> bool:
    if caller.role is Role.ADMIN:
        return role is Role.MEMBER
    return caller.is_operator or role is not Role.OPERATOR


def _view(token: Token) -> TokenView:
    return TokenView.model_validate(token, from_attributes=True)
