"""The routes of the fleet: the operator's, and the two that hosts call."""

from fastapi import FastAPI, HTTPException, Request

from policyd.api import fleet_views as views
from policyd.api.callers import HEARTBEAT_PATH, JOIN_PATH, LEAST_ROLE, Calling, unauthorized
from policyd.api.parts import Parts
from policyd.api.project_views import Removed
from policyd.fleet.door import NotAdmitted, Report
from policyd.fleet.roll import PAST
from policyd.runtimes.interface import Unavailable
from policyd.store.fleet import Host

_FOR_HOSTS = {LEAST_ROLE: "host"}
_BAD_TOKEN = "the join token is unknown, used or expired"
_BAD_CREDENTIAL = "the credential is unknown, or its host has left the fleet"


def add_fleet_routes(app: FastAPI, parts: Parts) -> None:
    reconciler = parts.fleet.reconciler
    roll, door = reconciler.roll, reconciler.door

    def identify_host(path: str, secret: str) -> Host:
        if host := (door.with_token if path == JOIN_PATH else door.with_credential)(secret):
            return host
        raise unauthorized(_BAD_TOKEN if path == JOIN_PATH else _BAD_CREDENTIAL)

    app.state.identify_host = identify_host  # The gate asks, before it reads a body.

    @app.get("/api/v1/fleet")
    async def show_fleet() -> views.FleetView:
        return views.fleet_view(reconciler)

    @app.post("/api/v1/fleet/hosts", status_code=201)
    async def invite_host(body: views.InviteRequest, caller: Calling) -> views.Invited:
        """Gives a single-use token for a host that joins by itself. It is never shed."""
        caller.refuse_session("make a join token")
        host, token = await door.invite(body.name, body.expires_in)
        where = reconciler.supply.join_url or None
        return views.Invited.model_validate(
            {"host": host.id, "token": token, "expires_at": host.expires_at, "join_url": where}
        )

    @app.delete("/api/v1/fleet/hosts/{host}")
    async def forget_host(host: str) -> Removed:
        """For one that was not bought, or that the fleet cannot give back. It ends no machine."""
        found = roll.hosts.get(host)
        if not found or found.state in PAST:  # Not quoted: it may be a token, given by mistake.
            raise HTTPException(404, "there is no host with this id")
        await door.forget(found)
        return Removed(id=host)

    unavailable = {"description": "The swarm's manager does not answer; try again"}

    @app.post(JOIN_PATH, openapi_extra=_FOR_HOSTS, responses={503: unavailable})
    async def join_fleet(body: views.JoinRequest, request: Request) -> views.Joined:
        """The bearer token is the join token. It may be repeated, with the same credential."""
        host: Host = request.scope["host"]
        try:
            invitation = await door.join(host, body.credential, body.name)
        except NotAdmitted:
            raise unauthorized(_BAD_TOKEN) from None
        except Unavailable:
            raise HTTPException(503, "the swarm's manager does not answer; try again") from None
        return views.Joined(
            host=host.id,
            heartbeat_seconds=roll.settings.heartbeat_seconds,
            registry=roll.settings.registry,
            swarm=views.SwarmInvitation(**invitation._asdict()) if invitation else None,
        )

    @app.post(HEARTBEAT_PATH, openapi_extra=_FOR_HOSTS)
    async def report_use(body: views.Heartbeat, request: Request) -> views.HeartbeatAnswer:
        """The bearer token is the host's credential."""
        try:
            answer = door.heartbeat(request.scope["host"], Report(**dict(body)))
        except NotAdmitted:
            raise unauthorized(_BAD_CREDENTIAL) from None
        return views.HeartbeatAnswer(**answer._asdict())
