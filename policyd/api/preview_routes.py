"""The routes that bring a project's previews up and down."""

from datetime import datetime

import trio
from fastapi import FastAPI, HTTPException

from policyd.api.callers import Calling, NoProject, for_role
from policyd.api.discretion import Tell, discreet
from policyd.api.lazy import View
from policyd.api.operation_routes import Wait
from policyd.api.pacing import paced
from policyd.api.parts import Parts
from policyd.api.project_routes import PROJECT, find
from policyd.api.project_views import OneOperation, OperationView, operation_view
from policyd.lifecycle.phases import State
from policyd.projects.project import Project
from policyd.settings import GatewaySettings, ServiceSettings
from policyd.settings.names import ImageName
from policyd.settings.table import Table
from policyd.store.projects import Operation
from policyd.tokens import Role
from protocols.preview_names import is_preview

PREVIEW = PROJECT + "/previews/{preview}"


class PreviewRequest(Table):
    image: ImageName


class PreviewView(View):
    name: str
    service: str
    """Its name for `status`, `logs` and the like."""
    url: str | None
    """Null while it cannot have its host."""
    image: str | None
    """Null until an `up` has succeeded."""
    state: State
    why: str
    expires_at: datetime


class PreviewList(View):
    previews: list[PreviewView]


class ComingUp(View):
    preview: PreviewView
    operation: OperationView
    joined: bool
    """The operation was under way already, and may have read the tag before this request."""


class TakenDown(View):
    name: str
    existed: bool


def add_preview_routes(app: FastAPI, parts: Parts) -> None:
    definitions, projects = parts.definitions, parts.definitions.projects
    looking, changing = for_role(Role.MEMBER, Role.PREVIEWS), for_role(Role.ADMIN, Role.PREVIEWS)

    def parent(name: str) -> str:
        if is_preview(name):
            raise NoProject(name)
        return find(parts, name).name

    def known(project: str, name: str) -> Project:
        if found := projects.by_name.get(f"{parent(project)}.{name}"):
            return found
        raise HTTPException(404, f"{project} has no preview named {name!r}")

    def stored(project: str, name: str, identity: str) -> Operation:
        if operation := projects.store.operation(known(project, name).name, identity):
            return operation
        raise HTTPException(404, f"{project}.{name} has no operation {identity!r}")

    def view(project: Project, tell: Tell) -> PreviewView:
        preview, rest = project.record.preview, project.service.settle()
        assert preview
        return PreviewView.model_validate(
            {
                "name": preview.name,
                "service": project.name,
                "url": url_of(project.in_force, definitions.services.settings.gateway),
                "image": preview.image,
                "state": rest.state,
                "why": tell(rest.why),
                "expires_at": preview.expires_at,
            }
        )

    @app.get(f"{PROJECT}/previews", openapi_extra=looking)
    async def list_previews(id: str, caller: Calling) -> PreviewList:
        names, tell = sorted(parts.previews.of(parent(id))), discreet(definitions, caller)
        there = projects.by_name
        shown = await paced(names, lambda name: view(there[name], tell) if name in there else None)
        caller.confirm()
        return PreviewList(previews=shown)

    @app.get(PREVIEW, openapi_extra=looking)
    async def show_preview(id: str, preview: str, caller: Calling) -> PreviewView:
        return view(known(id, preview), discreet(definitions, caller))

    @app.put(PREVIEW, status_code=202, openapi_extra=changing)
    async def bring_preview_up(
        id: str, preview: str, request: PreviewRequest, caller: Calling
    ) -> ComingUp:
        """Makes, updates or only renews it. It is ready when the operation has succeeded."""
        operation, joined = await parts.previews.up(
            parent(id), preview, request.image, caller.actor, caller.confirm
        )
        tell = discreet(definitions, caller)
        shown = view(known(id, preview), tell)
        return ComingUp(preview=shown, operation=operation_view(operation, tell), joined=joined)

    @app.delete(PREVIEW, openapi_extra=changing)
    async def take_preview_down(id: str, preview: str, caller: Calling) -> TakenDown:
        """Answers when its copy is gone. One that is not there is no error."""
        existed = await parts.previews.down(parent(id), preview, caller.actor)
        return TakenDown(name=preview, existed=existed)

    @app.get(PREVIEW + "/operations/{operation}", openapi_extra=looking)
    async def show_preview_operation(
        id: str, preview: str, operation: str, caller: Calling, wait: Wait = 0
    ) -> OneOperation:
        """Waits up to `wait` seconds for it to finish."""
        with trio.move_on_after(wait):
            await projects.finished(f"{id}.{preview}", stored(id, preview, operation).id)
        tell = discreet(definitions, caller)
        return OneOperation(operation=operation_view(stored(id, preview, operation), tell))


def url_of(service: ServiceSettings, gateway: GatewaySettings) -> str | None:
    if not service.hosts:
        return None
    secure_port = gateway.redirect_port or next((each.port for each in gateway.https), None)
    if secure_port and service.protocol == "tcp":
        scheme, port, usual = "tls", secure_port, None
    elif secure_port and service.tls:
        scheme, port, usual = "https", secure_port, 443
    else:
        scheme, port, usual = "http", next((each.port for each in gateway.http), 80), 80
    return f"{scheme}://{service.hosts[0]}" + ("" if port == usual else f":{port}")
