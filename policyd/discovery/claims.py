"""What a service takes for itself, and when that would take traffic from another."""

from collections.abc import Iterator
from typing import NamedTuple

from policyd.settings import ServiceSettings, Settings
from policyd.settings.network import loopbacks, overlap, reaches
from policyd.settings.previews import fits
from policyd.settings.rules.conflicts import why_no_shared_host
from protocols.address import Address


class Mount(NamedTuple):
    host: str
    path: str


Claim = Mount | Address


class Holder(NamedTuple):
    """A service and its claims."""

    title: str
    project: str
    """Services of one Compose project may narrow each other's routes, as those of the file may."""
    service: ServiceSettings
    claims: frozenset[Claim]


def claims_of(service: ServiceSettings) -> frozenset[Claim]:
    mounts = (Mount(host, path) for host in service.hosts for path in service.paths or [""])
    return frozenset([*mounts, *service.listen])


def clashes(wanted: Holder, other: Holder) -> Iterator[tuple[str, str]]:
    """The key at fault, and why."""
    kin = bool(wanted.project) and wanted.project == other.project
    for ours in wanted.claims:
        for theirs in other.claims:
            if isinstance(ours, Address):
                if isinstance(theirs, Address) and overlap(ours, theirs):
                    yield "listen", f"{other.title} already takes {theirs}; choose another port"
            elif isinstance(theirs, Mount) and _hosts_meet(ours.host, theirs.host, kin):
                if ours == theirs:
                    yield "hosts", f"{''.join(ours)} already goes to {other.title}; change the host"
                elif not kin and (
                    _within(ours.path, theirs.path) or _within(theirs.path, ours.path)
                ):
                    reason = f"{''.join(ours)} overlaps {''.join(theirs)}, which {other.title} has"
                    yield "hosts", f"{reason}; change the host, or define both in the file"
                elif reason := why_no_shared_host(wanted.service, other.service) or "":
                    yield "hosts", f"{other.title} has {theirs.host} {reason}"


def clashes_with_file(wanted: Holder, file: Settings) -> Iterator[tuple[str, str]]:
    gateway = file.gateway
    ports = frozenset([*gateway.http, *gateway.https, *gateway.metrics])
    yield from clashes(wanted, Holder("the gateway", "", wanted.service, ports))
    for name, service in file.services.items():
        title, claims = f"the file's service {name}", claims_of(service)
        if service.port and service.runtime in ("command", "unit"):
            claims |= set(loopbacks(service.port))
        yield from clashes(wanted, Holder(title, "", service, claims))
        if pattern := service.previews and service.previews.host:
            for host in (host for host in wanted.service.hosts if fits(pattern, host)):
                yield "hosts", f"{host} is kept for the previews of {title}; change the host"
        for upstream in service.upstream:
            if any(reaches(upstream, address) for address in wanted.service.listen):
                yield "listen", f"{upstream} is an upstream of {title}; choose another port"


def _hosts_meet(one: str, other: str, kin: bool) -> bool:
    """A lone "*" is the fallback for names that nobody has, so it stands in no name's way."""
    return one == other or (not kin and (_covers(one, other) or _covers(other, one)))


def _covers(pattern: str, host: str) -> bool:
    return pattern.startswith("*.") and host.endswith(pattern[1:])


def _within(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(f"{prefix}/")
