"""The routes that exist for the dashboard."""

from fastapi import FastAPI, Response

from policyd.api.callers import Calling, NoProject, for_role
from policyd.api.parts import Parts
from policyd.api.service_routes import names
from policyd.api.session_routes import add_session_routes
from policyd.api.streams import Stream
from policyd.dashboard.overview import Overview
from policyd.tokens import Role

LINES = "application/x-ndjson"


def add_dashboard_routes(app: FastAPI, parts: Parts) -> None:
    add_session_routes(app, parts)
    overview = Overview(parts)

    @app.get(
        "/api/v1/overview",
        openapi_extra=for_role(Role.MEMBER),
        response_class=Response,
        responses={200: {"content": {LINES: {}}}},
    )
    async def follow_overview(caller: Calling, service: str | None = None) -> Response:
        """A JSON object on each line: first every service, or the one, and then what changes."""
        if service is not None and service not in names(parts, caller):
            raise NoProject(service)
        return Stream(overview.lines(caller, service), caller, LINES)
