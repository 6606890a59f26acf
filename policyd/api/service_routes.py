"""The routes that show services, and wake and stop them."""

import difflib
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Annotated, Any, Literal

import trio
from fastapi import FastAPI, HTTPException, Query, Response

from policyd.api import views
from policyd.api.callers import Caller, Calling, for_role
from policyd.api.parts import Parts
from policyd.api.streams import Stream
from policyd.lifecycle import verbs
from policyd.lifecycle.service import Service
from policyd.tokens import Role
from protocols.preview_names import is_preview

MAX_LOG_LINES = 100_000

Verb = Literal["wake", "sleep", "stop", "start", "restart"]
_VERBS: dict[Verb, Callable[[Service], Awaitable[None]]] = {
    "wake": verbs.wake,
    "sleep": verbs.sleep,
    "stop": verbs.stop,
    "start": verbs.start,
    "restart": verbs.restart,
}
_BYTES: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {Stream.media_type: {}}}},
}


def names(parts: Parts, caller: Caller) -> list[str]:
    """Those of containers whose labels were refused, too."""
    services, discovery = parts.definitions.services, parts.definitions.discovery
    return sorted(filter(caller.sees, {*services.settings.services, *discovery.outcome.warnings}))


def known(parts: Parts, name: str, caller: Caller) -> str:
    services, discovery = parts.definitions.services, parts.definitions.discovery
    if name in services.settings.services or name in discovery.outcome.warnings:
        return name
    nearest = difflib.get_close_matches(name, names(parts, caller), n=1)
    hints = [f"did you mean {other}?" for other in nearest]
    hints += discovery.problems[-1:] if caller.is_operator else []
    raise HTTPException(404, "; ".join([f"there is no service named {name!r}", *hints]))


def add_service_routes(app: FastAPI, parts: Parts) -> None:
    services, commanded = parts.definitions.services, parts.history.commanded
    members, admins = for_role(Role.MEMBER), for_role(Role.ADMIN)

    def find(name: str, caller: Caller) -> Service:
        if known(parts, name, caller) not in services.settings.services:
            raise verbs.Refused("\n".join(views.label_warnings(parts, caller, name)))
        return services.by_name[name]

    @app.get("/api/v1/services", openapi_extra=members)
    async def list_services(caller: Calling, previews: bool = True) -> views.Status:
        wanted = [name for name in names(parts, caller) if previews or not is_preview(name)]
        return await views.status(parts, caller, wanted)

    @app.get("/api/v1/services/{name}", openapi_extra=members)
    async def show_service(name: str, caller: Calling) -> views.Status:
        return await views.status(parts, caller, [known(parts, name, caller)])

    @app.get("/api/v1/services/{name}/logs", openapi_extra=members, **_BYTES)
    async def logs(
        name: str,
        caller: Calling,
        lines: Annotated[int, Query(ge=0, le=MAX_LOG_LINES)] = 100,
        follow: bool = False,
    ) -> Response:
        """The copies' output, as they wrote it."""
        service = find(name, caller)
        settings = service.settings
        if kept := service.world.runtimes[settings.runtime].logs(name, settings, lines, follow):
            return Stream(kept, caller)
        if follow:
            return Stream(parts.output.follow(name, lines), caller)
        tail = await trio.to_thread.run_sync(parts.output.tail, name, lines)
        caller.confirm()
        return Response(tail, media_type=Stream.media_type)

    @app.post("/api/v1/services/{name}/hold", openapi_extra=admins, **_BYTES)
    async def hold(name: str, caller: Calling) -> Response:
        """Wakes it, sends a line, and keeps it awake until the caller disconnects."""
        service = find(name, caller)

        async def held() -> AsyncGenerator[bytes, None]:
            with verbs.holding(service):
                yield b"held\n"
                await service.rested.until(lambda: service.over)

        with commanded(name, "hold", caller.actor), verbs.holding(service):
            await verbs.wake(service)
        return Stream(held(), caller)

    @app.post("/api/v1/services/{name}/{verb}", openapi_extra=admins)
    async def act(name: str, verb: Verb, caller: Calling) -> views.Status:
        """Answers when the outcome is known."""
        with commanded(name, verb, caller.actor):
            await _VERBS[verb](find(name, caller))
        return await views.status(parts, caller, [name])

    @app.post("/api/v1/reload")
    async def reload(caller: Calling) -> views.Reloaded:
        """Applies the file again, and answers when the outcome is known."""
        changes = await parts.definitions.reload()
        await parts.listeners.follow()
        return views.Reloaded(**dict(await list_services(caller, previews=False)), changes=changes)
