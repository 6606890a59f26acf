"""The routes that sign people in to the dashboard, and out of it."""

import logging
from datetime import UTC, datetime
from typing import Annotated

from fastapi import FastAPI, HTTPException, Request
from pydantic import Field

from policyd.api.callers import SESSION_PATH, Caller, Calling, for_role, unauthorized
from policyd.api.lazy import View
from policyd.api.parts import Parts
from policyd.api.problems import bad_field
from policyd.dashboard.door import LOOPBACK
from policyd.dashboard.sessions import Kind, Ticket
from policyd.settings.table import Table
from policyd.store.flushing import flush
from policyd.tokens import Role, hashed

log = logging.getLogger(__name__)


class LinkRequest(Table):
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """A loopback port to serve the dashboard on. Only on api.sock."""


class Link(View):
    origin: str | None
    """Where the dashboard is. None on TCP, where it is at the address that was called."""
    code: str
    """The link is ORIGIN/dashboard/#code=CODE."""
    expires_at: datetime


class SessionView(View):
    role: Role
    project: str | None
    name: str
    expires_at: datetime


class NewSession(View):
    session: SessionView
    secret: str
    """To be sent as a token is. It cannot be shown again."""


class Ended(View):
    sessions: int
    links: int
    """That had not been used."""


def add_session_routes(app: FastAPI, parts: Parts) -> None:
    door, members = parts.door, for_role(Role.MEMBER)
    sessions = app.state.sessions = door.sessions
    journal = parts.definitions.projects.world.journal

    def issue(kind: Kind, caller: Caller, port: int | None) -> tuple[Ticket, str]:
        if issued := sessions.issue(kind, caller.secret, port):
            return issued
        raise unauthorized()

    @app.post("/api/v1/links", status_code=201, openapi_extra=members)
    async def make_link(request: Request, caller: Calling, body: LinkRequest | None = None) -> Link:
        """A link that signs one browser in, with the caller's rights."""
        caller.refuse_session("make a link")
        origin, port = None, body.port if body else None
        if request.scope.get("own_socket"):
            origin = await parts.listeners.origin()
            if origin == f"http://{LOOPBACK}:{port}":  # It is open already, and stays so.
                port = None
            elif port or not origin:
                port = door.open(port)
                origin = f"http://{LOOPBACK}:{port}"
        elif port:
            raise bad_field("port", "only a caller on policyd's own machine can have one opened")
        ticket, code = issue(Kind.CODE, caller, port)
        return Link(
            origin=origin, code=code, expires_at=datetime.fromtimestamp(ticket.expires_at, UTC)
        )

    @app.post(SESSION_PATH, status_code=201, openapi_extra=members)
    async def sign_in(request: Request, caller: Calling) -> NewSession:
        """With a token, or with the code of a link in its place."""
        caller.refuse_session("begin another")
        port = request.scope.get("port")
        ticket, secret = issue(Kind.SESSION, caller, port if port in door.ports else None)
        log.info("%s signed in to the dashboard", caller.holder)
        return NewSession(session=_view(ticket), secret=secret)

    @app.get(SESSION_PATH, openapi_extra=members)
    async def show_session(caller: Calling) -> SessionView:
        return _view(_session_of(caller))

    @app.delete(SESSION_PATH, openapi_extra=members)
    async def sign_out(caller: Calling) -> SessionView:
        """Its open streams end within a second."""
        ticket = _session_of(caller)
        sessions.end(caller.secret)
        await flush(journal)
        return _view(ticket)

    @app.delete("/api/v1/sessions", openapi_extra=members)
    async def sign_out_everywhere(caller: Calling) -> Ended:
        """Ends the sessions and unused links of the caller's token, or else of the operator."""
        own = hashed(caller.secret) if caller.token else None
        ended = sessions.end_all(caller.ticket.token_hash if caller.ticket else own)
        await flush(journal)
        log.info("%s signed out of the dashboard everywhere", caller.holder)
        kinds = [ticket.kind for ticket in ended]
        return Ended(sessions=kinds.count(Kind.SESSION), links=kinds.count(Kind.CODE))


def _session_of(caller: Caller) -> Ticket:
    if not caller.ticket:
        raise HTTPException(404, "the caller is not a session of the dashboard")
    return caller.ticket


def _view(ticket: Ticket) -> SessionView:
    token = ticket.token
    return SessionView(
        role=token.role if token else Role.OPERATOR,
        project=token.project if token else None,
        name=token.name if token else "the operator",
        expires_at=datetime.fromtimestamp(ticket.expires_at, UTC),
    )
