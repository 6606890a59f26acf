"""What the API shows."""

from datetime import datetime

from pydantic import Field

from policyd.api.callers import Caller
from policyd.api.history_views import KeeperView, WakeView
from policyd.api.lazy import View
from policyd.api.pacing import paced
from policyd.api.parts import Parts
from policyd.api.sight import Sight
from policyd.gateways.reach import is_local
from policyd.gateways.roster import Roster
from policyd.gateways.tenants import FORMER
from policyd.lifecycle.copy import Copy
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.service import Service
from policyd.lifecycle.words import named
from protocols.preview_names import project_of


class CopyView(View):
    id: str
    index: int
    phase: Phase
    address: str | None
    probe: str
    """What its probe last found."""
    start_seconds: float | None
    """From the decision to start it to its readiness."""
    runtime: dict[str, str | int]


class CertificateView(View):
    names: list[str]
    expires: datetime


class ServiceView(View):
    name: str
    state: State
    why: str
    warnings: list[str]
    """What is amiss in any state. `why` has them too, and then what blocks automation."""
    protocol: str
    routes: list[str]
    certificate: CertificateView | None
    sleeps: bool
    held: int
    in_flight: int
    desired_copies: int
    copies: list[CopyView]
    since: datetime | None = None
    """When it came into its state, if that is known."""
    sleeps_at: datetime | None = None
    """While nothing but its idle time keeps it awake."""
    last_wake: WakeView | None = None
    keepers: list[KeeperView] = Field(default=[])
    """All that keeps it awake."""


class WorkerView(View):
    """To policyd, each worker is a gateway."""

    name: str
    address: str | None
    """Where it joined from, if that is another machine."""
    connected: bool
    lease_seconds: float | None
    """How much longer a remote one would block sleep and drain, if no more were heard of it."""


class GatewayView(View):
    """A project's token learns only whether one is connected."""

    connected: int
    http: list[str]
    https: list[str]
    problems: list[str]
    workers: list[WorkerView]


class Status(View):
    services: list[ServiceView]
    gateway: GatewayView
    discovery_problems: list[str]
    """Those that belong to no service."""
    state_problems: list[str] = Field(default=[])
    """Of policyd's state folder, such as a full disk or a journal that was damaged."""


class Reloaded(Status):
    changes: list[str]


async def status(parts: Parts, caller: Caller, names: list[str]) -> Status:
    definitions, sight = parts.definitions, Sight(parts, caller)
    services, discovery = definitions.services, definitions.discovery
    owners = {problem: definitions.port_owner(problem) for problem in services.roster.problems}

    def view(name: str) -> ServiceView | None:
        warnings = label_warnings(parts, caller, name)
        if name not in services.settings.services:
            return _refused(name, warnings) if warnings else None
        if unreleased := definitions.projects.by_name[name].warning:
            warnings = [*warnings, unreleased]
        of_ports = (problem for problem, owner in owners.items() if owner == name)
        return _service(services.by_name[name], parts, [*warnings, *of_ports], sight)

    shown, connected = await paced(names, view), services.roster.connected
    caller.confirm()
    if not caller.is_operator:
        bare = GatewayView(connected=min(connected, 1), http=[], https=[], problems=[], workers=[])
        return Status(services=shown, gateway=bare, discovery_problems=[])
    gateway = GatewayView(
        connected=connected,
        http=[str(address) for address in services.settings.gateway.http],
        https=[str(address) for address in services.settings.gateway.https],
        problems=[
            *(text for text, owner in owners.items() if not owner),
            *parts.listeners.problems,
            *parts.metrics_problems,
            *_remote_problems(services.roster),
        ],
        workers=[_worker(services.roster, n) for n in services.roster.gateways if n != FORMER],
    )
    return Status(
        services=shown,
        gateway=gateway,
        discovery_problems=discovery.problems,
        state_problems=parts.warden.problems,
    )


def _worker(roster: Roster, name: str) -> WorkerView:
    tenant = roster.tenants.get(name)
    return WorkerView(
        name=name,
        address=tenant.address if tenant else None,
        connected=roster.is_present(name),
        lease_seconds=round(tenant.seconds_left, 1) if tenant else None,
    )


def _remote_problems(roster: Roster) -> list[str]:
    of_machines = {
        f"the gateway at {tenant.address} {problem}"
        for name, tenant in roster.tenants.items()
        for problem in roster.problems_of(name)
    }
    return [*roster.control_problems, *sorted(of_machines)]


def label_warnings(parts: Parts, caller: Caller, name: str) -> list[str]:
    """They may name any other container."""
    warnings = parts.definitions.discovery.outcome.warnings.get(name, [])
    if warnings and not caller.is_operator:
        return ["its container's labels have a problem, which the operator can see"]
    return warnings


def _refused(name: str, warnings: list[str]) -> ServiceView:
    """A container whose labels make no service."""
    return ServiceView(
        name=name,
        state=State.FAILED,
        why="; ".join(warnings),
        warnings=warnings,
        protocol="",
        routes=[],
        certificate=None,
        sleeps=False,
        held=0,
        in_flight=0,
        desired_copies=0,
        copies=[],
    )


def _service(service: Service, parts: Parts, warnings: list[str], sight: Sight) -> ServiceView:
    rest, settings, traffic = service.settle(), service.settings, service.traffic
    warnings += parts.keeper.warnings(service.facts.name)
    held = parts.keeper.serving.get(project_of(service.facts.name))
    facts, tell = service.facts, sight.tell
    if facts.hindrance.count and facts.hindrance.reason not in rest.why:
        warnings.append(f"it could not be started now: {facts.hindrance.reason}")
    if trouble := service.world.bypass.trouble(facts.name):
        warnings.append(trouble)
    roster = service.world.roster
    if roster.connected and not roster.connected_locally and settings.routes and is_local(settings):
        warnings.append("only a gateway on policyd's machine can reach it, and none is connected")
    if proxy := traffic.untrusted_proxy:
        warnings.append(
            f"{proxy} was denied because it sent forwarding headers"
            " (if it is your proxy, add it to gateway.trusted_proxies)"
        )
    warnings = list(map(tell, warnings))
    clauses = [tell(rest.why)]
    if facts.crowded and sight.sees_all and (others := service.world.turns.in_the_way_of(service)):
        clauses.append(f"the room is held by {named(others)}")
    clauses += warnings
    if blocked := parts.automation.blocked_reason(facts.name):
        clauses.append(f"automation is blocked: {tell(blocked)}")
    return ServiceView(
        name=service.facts.name,
        state=rest.state,
        why="; ".join(clauses),
        warnings=warnings,
        protocol=settings.protocol,
        routes=settings.routes,
        certificate=CertificateView(names=list(held.names), expires=held.expires) if held else None,
        sleeps=settings.sleeps,
        held=traffic.held,
        in_flight=sum(traffic.in_flight.values()),
        desired_copies=settings.copy_count,
        copies=[copy_view(copy) for copy in service.copies.values()],
        since=sight.since(service, rest),
        sleeps_at=sight.moment(rest.bedtime),
        last_wake=sight.last_wake(facts.name),
        keepers=sight.keepers(service, rest),
    )


def copy_view(copy: Copy) -> CopyView:
    return CopyView(
        id=copy.facts.id,
        index=copy.facts.position,
        phase=copy.facts.phase,
        address=str(copy.address) if copy.address else None,
        probe=copy.facts.note,
        start_seconds=copy.start_took,
        runtime=copy.instance.describe(),
    )
