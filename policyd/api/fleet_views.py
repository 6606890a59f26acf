"""The bodies of the fleet's routes."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from policyd.api.lazy import View
from policyd.fleet.reconciler import Reconciler
from policyd.fleet.roll import LEAVING, PAST, PRESENT
from policyd.fleet.tally import why_kept
from policyd.settings.table import Table
from policyd.settings.values import DAY, Duration, lasting, whole
from policyd.store.fleet import Host, State

Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]{0,100}$")]
Count = Annotated[int, whole(0, 1_000_000)]
_POLICY = {
    *("slots_per_host", "idle_timeout", "hard_idle_timeout", "max_concurrent_provisions"),
    *("reconcile_interval", "max_provisioning_age", "silence_timeout", "registry"),
}


class InviteRequest(Table):
    name: Name = ""
    expires_in: Annotated[Duration, lasting(1, 30 * DAY)] = 3600


class Invited(View):
    host: str
    token: str
    """It cannot be shown again."""
    expires_at: datetime
    join_url: str | None


class JoinRequest(Table):
    credential: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{32,128}$", repr=False)]
    """Random, made and stored by the host. It opens the heartbeat's route from now on."""
    name: Name = ""


class SwarmInvitation(View):
    token: str
    managers: list[str]


class Joined(View):
    host: str
    heartbeat_seconds: float
    registry: str | None
    swarm: SwarmInvitation | None


class Heartbeat(Table):
    slots: Count | None
    used: Count | None
    """Null if the host cannot tell. It is then never taken for idle."""
    waiting: Count = 0
    """Work that another host could take."""
    # With \w, which is all of Unicode, this pattern would take 10 MiB.
    node: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")] | None = None
    """Its id in the swarm."""
    cordoned: bool = False
    """It had stopped taking work before it counted `used`."""


class HeartbeatAnswer(View):
    cordoned: bool
    """It is to take no new work."""
    dismissed: bool
    """It is being given back, or has been forgotten."""
    heartbeat_seconds: float


class HostView(View):
    id: str
    name: str
    state: State
    bought: bool
    machine: str | None
    """The provider's id for it."""
    node: str | None
    slots: int | None
    used: int | None
    since: datetime
    idle_seconds: float | None
    note: str


class NodeView(View):
    id: str
    name: str
    ready: bool
    cordoned: bool
    manager: bool
    slots: int
    used: int


class FleetEvent(View):
    at: datetime
    text: str


class FleetView(View):
    provider: str | None
    details: dict[str, str]
    tag: str | None
    floor: int
    max: int
    headroom: int
    settings: dict[str, int | float | str | None]
    """The rest of the policy. Times are in seconds."""
    billing: int
    """All that count against max."""
    on_their_way: int
    slots: int
    used: int
    free: int
    waiting: int
    reason: str
    """For what the last cycle did."""
    problems: list[str]
    hosts: list[HostView]
    nodes: list[NodeView]
    """Those of the swarm that are no host."""
    history: list[FleetEvent]
    """The newest first."""


def fleet_view(reconciler: Reconciler) -> FleetView:
    roll, provider, tally = reconciler.roll, reconciler.supply.provider, reconciler.tally()
    settings, now = roll.settings, roll.clock.now()
    return FleetView.model_validate(
        {
            **settings.model_dump(include={"provider", "floor", "max"}),
            "details": provider.details if provider else {},
            "tag": roll.tag if provider else None,
            "headroom": settings.headroom,
            "settings": settings.model_dump(include=_POLICY)
            | {"join_url": reconciler.supply.join_url or None},
            "billing": tally.billing,
            "on_their_way": tally.coming,
            "slots": tally.slots,
            "used": tally.used,
            "free": tally.free,
            "waiting": tally.waiting,
            "reason": reconciler.reason,
            "problems": reconciler.problems,
            "hosts": [
                _host(host, settings.provider, now)
                for host in roll.hosts.values()
                if host.state not in PAST
            ],
            "nodes": [node._asdict() for node in reconciler.nodes.others],
            "history": [entry._asdict() for entry in reversed(roll.history)],
        }
    )


def _host(host: Host, provider: str | None, now: float) -> dict[str, object]:
    notes = [host.why, host.remark if host.remark not in host.why else ""]
    if host.provider:
        notes.append(why_kept(host, provider))
    if host.provider and host.slots == 0 and host.state is State.READY:
        notes.append("it reports no slots, and no other is bought in its place")
    if host.state is State.STARTING and host.awaits_node:
        notes.append("it has joined, and its node is not ready yet")
    if host.state in LEAVING and host.may_work:
        notes.append("its node is up, and must first be cordoned and empty")
    if host.closed and not host.fenced and host.state in PRESENT:
        notes.append("somebody else has cordoned its node")
    shown = ("id", "name", "state", "machine", "node", "slots", "used")
    return {key: getattr(host, key) for key in shown} | {
        "bought": host.provider is not None,
        "since": host.changed_at,
        "idle_seconds": None if host.idle_since is None else now - host.idle_since,
        "note": "; ".join(filter(None, notes)),
    }
