"""The routes that change a project by an operation, and follow that."""

from typing import Annotated, Any, Literal

import trio
from fastapi import FastAPI, HTTPException, Query, Response
from fastapi.responses import JSONResponse

from policyd.api import project_views as views
from policyd.api.callers import Caller, Calling, for_role
from policyd.api.discretion import discreet
from policyd.api.parts import Parts
from policyd.api.problems import bad_field
from policyd.api.project_routes import PROJECT, find
from policyd.projects.asking import Asked
from policyd.projects.requests import ReleaseRequest, ResizeRequest, ScalingRequest
from policyd.settings import Size
from policyd.settings.amending import Changes
from policyd.store.projects import Operation
from policyd.tokens import Role

MAX_WAIT_SECONDS = 30

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)]
Supposed = Annotated[
    int | Literal[""] | None,
    Query(description="For a dry run, the limit to suppose. Empty is no limit."),
]
_OR_DRY: dict[str, Any] = {
    "status_code": 202,
    "response_model": views.OneOperation,
    "responses": {
        200: {"description": "A dry run: it would be accepted", "content": {"application/json": {}}}
    },
}


def add_operation_routes(app: FastAPI, parts: Parts) -> None:
    definitions, projects = parts.definitions, parts.definitions.projects
    members, admins = for_role(Role.MEMBER), for_role(Role.ADMIN)

    def shown(operation: Operation, caller: Caller) -> views.OneOperation:
        tell = discreet(definitions, caller)
        return views.OneOperation(operation=views.operation_view(operation, tell))

    def stored(name: str, identity: str) -> Operation:
        if operation := projects.store.operation(find(parts, name).name, identity):
            return operation
        raise HTTPException(404, f"{name} has no operation {identity!r}")

    async def ask(name: str, request: Asked, caller: Caller) -> views.OneOperation:
        return shown(await projects.ask(find(parts, name).name, request, caller.actor), caller)

    def try_out(name: str, request: Asked, sized: Changes | None = None) -> Response:
        projects.check(find(parts, name).name, request, sized)
        return JSONResponse({})

    @app.get(f"{PROJECT}/scaling", openapi_extra=members)
    async def show_scaling(id: str, caller: Calling, sample: bool = False) -> views.ScalingView:
        """With `sample`, its copies are observed for ten minutes, even if automation is off."""
        if sample:
            parts.automation.sample(find(parts, id).name)
        return views.scaling_view(parts, find(parts, id), discreet(definitions, caller))

    @app.put(f"{PROJECT}/scaling", openapi_extra=admins, **_OR_DRY)
    async def scale(
        id: str,
        request: ScalingRequest,
        caller: Calling,
        dry_run: bool = False,
        memory_mb: Supposed = None,
        cpu_millicores: Supposed = None,
    ) -> views.OneOperation | Response:
        """Sets the copies, the policy or the confirmations."""
        given = {"memory_mb": memory_mb, "cpu_millicores": cpu_millicores}
        sized = {key: None if n == "" else n for key, n in given.items() if n is not None}
        if dry_run:
            _check_lifting(caller, find(parts, id).in_force.size, sized)
            return try_out(id, request, sized)
        if sized:
            raise bad_field(next(iter(sized)), "allowed only with dry_run; use resize")
        return await ask(id, request, caller)

    @app.post(f"{PROJECT}/resize", openapi_extra=admins, **_OR_DRY)
    async def resize(
        id: str, request: ResizeRequest, caller: Calling, dry_run: bool = False
    ) -> views.OneOperation | Response:
        """Sets the memory and CPU of each copy. Only the operator may lift a limit."""
        current = Size(request.current_memory_mb, request.current_cpu_millicores)
        _check_lifting(caller, current, request.model_dump(include=set(Size._fields)))
        return try_out(id, request) if dry_run else await ask(id, request, caller)

    @app.post(f"{PROJECT}/releases", status_code=202, openapi_extra=admins)
    async def deploy(id: str, request: ReleaseRequest, caller: Calling) -> views.OneOperation:
        """Makes a new release. Unless it runs an image, only the operator may give `env`."""
        wanted = find(parts, id).wanted
        on_host = wanted.has_runtime and wanted.runtime != "image"
        if request.env and on_host and not caller.is_operator:
            # PATH or LD_PRELOAD would amount to naming a command.
            raise HTTPException(403, f"env: only the operator may set it, as {id} runs no image")
        return await ask(id, request, caller)

    @app.get(f"{PROJECT}/operations", openapi_extra=members)
    async def list_operations(id: str, caller: Calling) -> views.OperationList:
        """The newest first."""
        every, tell = projects.store.operations(find(parts, id).name), discreet(definitions, caller)
        return views.OperationList(operations=[views.operation_view(each, tell) for each in every])

    @app.get(PROJECT + "/operations/{operation}", openapi_extra=members)
    async def show_operation(
        id: str, operation: str, caller: Calling, wait: Wait = 0
    ) -> views.OneOperation:
        """Waits up to `wait` seconds for it to finish."""
        with trio.move_on_after(wait):
            await projects.finished(id, stored(id, operation).id)
        return shown(stored(id, operation), caller)

    @app.post(PROJECT + "/operations/{operation}/cancel", openapi_extra=admins)
    async def cancel_operation(
        id: str, operation: str, caller: Calling, kill: bool = False
    ) -> views.OneOperation:
        """Answers when it has ended. A release command is left to finish, unless `kill` is set."""
        await projects.cancel(id, stored(id, operation).id, caller.actor, kill)
        return shown(stored(id, operation), caller)


def _check_lifting(caller: Caller, current: Size, asked: Changes) -> None:
    """A copy with no limit reserves nothing, and so would always be admitted."""
    for key, limit in asked.items():
        if limit is None and getattr(current, key) and not caller.is_operator:
            raise HTTPException(403, f"{key}: only the operator may lift a limit; give a number")
