"""Puts the API together."""

from fastapi import Depends, FastAPI, Request, Response

from policyd.api import problems
from policyd.api.agent_routes import add_agent_routes
from policyd.api.callers import NoProject, authorized
from policyd.api.dashboard_routes import add_dashboard_routes
from policyd.api.discretion import discreet
from policyd.api.document_route import add_document_route
from policyd.api.fleet_routes import add_fleet_routes
from policyd.api.gate import Gate
from policyd.api.history_routes import add_history_routes
from policyd.api.lazy import LazyRoute
from policyd.api.operation_routes import add_operation_routes
from policyd.api.parts import Parts
from policyd.api.preview_routes import add_preview_routes
from policyd.api.project_routes import add_project_routes
from policyd.api.service_routes import add_service_routes
from policyd.api.token_routes import add_token_routes
from policyd.api.usage_routes import add_usage_routes

_ROUTES = (
    add_service_routes,
    add_project_routes,
    add_operation_routes,
    add_token_routes,
    add_preview_routes,
    add_usage_routes,
    add_agent_routes,
    add_fleet_routes,
    add_history_routes,
    add_dashboard_routes,
)


def create_app(parts: Parts) -> FastAPI:
    app = FastAPI(
        title="Wakegate",
        version="1",
        openapi_url=None,
        redirect_slashes=False,
        dependencies=[Depends(authorized)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class = LazyRoute
    app.add_middleware(Gate, tokens=parts.tokens)
    for add in _ROUTES:
        add(app, parts)
    add_document_route(app)

    async def answer(request: Request, error: Exception) -> Response:
        if caller := request.scope.get("caller"):
            if isinstance(error, NoProject) and caller.is_operator:
                error.suggest(parts.definitions.services.settings.services)
            return problems.as_problem(error, discreet(parts.definitions, caller))
        return problems.as_problem(error)

    for kind in (*problems.EXPECTED, Exception):
        app.add_exception_handler(kind, answer)
    return app
