"""The routes by which agents look and ask, and people decide."""

from typing import Annotated

import trio
from fastapi import FastAPI, HTTPException, Query
from pydantic import Field

from policyd.agents.requests import AgentRequest, AgentResize, AgentScaling, Reason
from policyd.api.action_views import ActionList, OneAction, action_view, guarded, metrics
from policyd.api.callers import Caller, Calling, NoProject, for_role
from policyd.api.operation_routes import Wait
from policyd.api.parts import Parts
from policyd.api.project_routes import find
from policyd.api.project_views import ScalingView, scaling_view
from policyd.api.token_routes import TokenView
from policyd.settings.table import Table
from policyd.store.approvals import MAX_ENDED, Action, Party
from policyd.store.projects import A_RELEASE, Kind
from policyd.tokens import Grant, Role

ACTION = "/api/v1/actions/{action}"


class Approval(Table):
    digest: Annotated[str, Field(max_length=64)]
    """That of the action as it was shown to the approver."""


class Denial(Table):
    reason: Reason = ""
    """For the agent to read."""


def add_agent_routes(app: FastAPI, parts: Parts) -> None:
    _add_agents_own(app, parts)
    approvals, admins = parts.approvals, for_role(Role.ADMIN)
    onlookers = for_role(Role.MEMBER, Role.AGENT)

    @app.get("/api/v1/actions", openapi_extra=onlookers)
    async def list_actions(
        caller: Calling,
        project: str | None = None,
        pending: bool = False,
        limit: Annotated[int, Query(ge=1, le=MAX_ENDED)] = MAX_ENDED,
    ) -> ActionList:
        """The newest first. An agent sees only its own."""
        if project is not None and not caller.sees(project):
            raise NoProject(project)
        name = caller.project if project is None else find(parts, project).name
        agent = _party(caller).token if caller.role is Role.AGENT else None
        every = approvals.actions.newest(name, agent, pending, limit)
        return ActionList(actions=[action_view(parts, each, caller) for each in every])

    @app.get(ACTION, openapi_extra=onlookers)
    async def show_action(action: str, caller: Calling, wait: Wait = 0) -> OneAction:
        """Waits up to `wait` seconds for it to end."""
        with trio.move_on_after(wait):
            await approvals.ended(_find(parts, action, caller).id)
        return _shown(parts, action, caller)

    @app.post(f"{ACTION}/approve", openapi_extra=admins)
    async def approve_action(action: str, approval: Approval, caller: Calling) -> OneAction:
        """Answers when the receipt is on disk. policyd then checks again, and acts."""
        await approvals.approve(_find(parts, action, caller), _party(caller), approval.digest)
        return _shown(parts, action, caller)

    @app.post(f"{ACTION}/deny", openapi_extra=admins)
    async def deny_action(action: str, caller: Calling, denial: Denial | None = None) -> OneAction:
        reason = denial.reason if denial else ""
        await approvals.deny(_find(parts, action, caller), _party(caller), reason)
        return _shown(parts, action, caller)

    @app.post(f"{ACTION}/revoke", openapi_extra=admins)
    async def revoke_approval(action: str, caller: Calling) -> OneAction:
        """Withdraws its approval, and cancels its operation if that has begun."""
        await approvals.revoke(_find(parts, action, caller), _party(caller))
        return _shown(parts, action, caller)

    @app.post(f"{ACTION}/cancel", openapi_extra=for_role(Role.ADMIN, Role.AGENT))
    async def cancel_action(action: str, caller: Calling) -> OneAction:
        """Answers when work that had begun has ended. It takes nothing back."""
        await approvals.cancel(_find(parts, action, caller), _party(caller))
        return _shown(parts, action, caller)


def _add_agents_own(app: FastAPI, parts: Parts) -> None:
    """Their project is the token's."""
    agents = for_role(Role.AGENT)

    async def ask(tool: Grant, request: AgentRequest, caller: Caller) -> OneAction:
        assert caller.token
        if tool not in caller.token.grants:
            raise HTTPException(403, f"this needs the grant {tool}, which the token does not have")
        name = find(parts, caller.project or "").name
        identity = await parts.approvals.request(name, _party(caller), tool, request)
        return _shown(parts, identity, caller)

    @app.get("/api/v1/agent", openapi_extra=agents)
    async def show_agent(caller: Calling) -> TokenView:
        """The caller's own token, with its project and its grants."""
        return TokenView.model_validate(caller.token, from_attributes=True)

    @app.get("/api/v1/agent/scaling", openapi_extra=agents)
    async def show_scaling_to_agent(caller: Calling) -> ScalingView:
        """As the project's own people see it, but with nothing that its copies wrote."""
        tell, project = guarded(parts, caller), find(parts, caller.project or "")
        parts.automation.sample(project.name)
        view = scaling_view(parts, project, tell)
        if view.operation and view.operation.kind is Kind.RELEASE:
            # Its own texts may name the image and the variables.
            view.operation.summary, view.operation.message = A_RELEASE, ""
        for replica in view.replicas:
            replica.probe = tell(replica.probe)
        for observation in view.observations:
            observation.unavailable = observation.unavailable and tell(observation.unavailable)
        return view

    @app.post("/api/v1/agent/scaling", status_code=202, openapi_extra=agents)
    async def request_scaling(request: AgentScaling, caller: Calling) -> OneAction:
        """Needs the grant project.scaling.request. Nothing changes until it is approved."""
        return await ask(Grant.SCALE, request, caller)

    @app.post("/api/v1/agent/resize", status_code=202, openapi_extra=agents)
    async def request_resize(request: AgentResize, caller: Calling) -> OneAction:
        """Needs the grant project.scaling.resize. Nothing changes until it is approved."""
        return await ask(Grant.RESIZE, request, caller)

    @app.post("/api/v1/agent/database", status_code=202, openapi_extra=agents)
    async def request_database_resize(request: AgentResize, caller: Calling) -> OneAction:
        """Needs the grant database.scaling.request. Nothing changes until it is approved."""
        return await ask(Grant.RESIZE_DATABASE, request, caller)


def _party(caller: Caller) -> Party:
    return Party(caller.actor, caller.token.id if caller.token else None)


def _find(parts: Parts, identity: str, caller: Caller) -> Action:
    caller.confirm()
    action = parts.approvals.actions.get(identity)
    is_agent = caller.role is Role.AGENT
    if action and (action.agent == _party(caller) if is_agent else caller.sees(action.project)):
        return action
    raise HTTPException(404, f"there is no action {identity!r}")


def _shown(parts: Parts, identity: str, caller: Caller) -> OneAction:
    action = _find(parts, identity, caller)
    return OneAction(
        action=action_view(parts, action, caller), metrics=metrics(parts, action, caller)
    )
