"""Choosing the address at which a running container is reached."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Literal

import msgspec

from policyd.docker import Container, Engine
from policyd.docker.views import Endpoint
from policyd.runtimes.connect import source_for
from policyd.runtimes.containers.vantage import Vantage
from policyd.runtimes.interface import StartFailed
from policyd.settings import ServiceSettings
from protocols.address import Address

_WILDCARDS = ("", "0.0.0.0", "::")


class Way(msgspec.Struct, frozen=True):
    kind: Literal["direct", "published", "loopback"]
    host: str
    port: int

    @property
    def address(self) -> Address:
        return Address(self.host, self.port)


def own_addresses(container: Container) -> list[str]:
    if container.host_config.network_mode == "host" or _lender(container):
        return []
    return [ip for each in container.networks.values() for ip in (each.ipv4, each.ipv6) if ip]


async def find_way(
    engine: Engine, container: Container, service: ServiceSettings, vantage: Vantage
) -> Way:
    assert service.port
    if lender := _lender(container):
        container = await engine.inspect(lender) or container
    if container.host_config.network_mode == "host" and vantage.machine:
        return Way("direct" if vantage.enclosed else "loopback", vantage.machine, service.port)
    check_network(container, service)
    # A rootless engine's addresses mean nothing out here, or else another engine's containers.
    if vantage.enclosed or not vantage.rootless:
        names = [service.network] if service.network else sorted(container.networks)
        # A network that we route for comes first: the machine cannot reach its own macvlans.
        choices = [found for name in names if (found := _approach(container.networks[name]))]
        if choices:
            return Way("direct", max(choices, key=lambda choice: choice[1])[0], service.port)
    if way := _published(container, service.port, vantage):
        return way
    if vantage.enclosed:
        raise StartFailed(
            f"cannot be reached: container {container.name} shares no network with policyd's;"
            " put both on one, or give policyd's `network_mode: host`"
        )
    raise StartFailed(
        f"cannot be reached: container {container.name} has no address that this machine can use"
        f"{', as the engine is rootless' * vantage.rootless}; publish its port on loopback,"
        f" with -p 127.0.0.1::{service.port}"
    )


def check_network(container: Container, service: ServiceSettings) -> None:
    if container.host_config.network_mode == "host" or _lender(container):
        return
    if service.network and service.network not in container.networks:
        others = ", ".join(sorted(container.networks)) or "none"
        raise StartFailed(
            f"container {container.name} is not on the network {service.network};"
            f" its networks are: {others}"
        )


def _lender(container: Container) -> str | None:
    """The container whose network it uses, as in a pod or behind a VPN."""
    kind, _, other = container.host_config.network_mode.partition(":")
    return other if kind == "container" else None


def _approach(endpoint: Endpoint) -> tuple[str, bool] | None:
    """Its address, if we have one in the same subnet, and whether ours is the gateway."""
    for ip, prefix in (endpoint.ipv4, endpoint.ipv4_prefix), (endpoint.ipv6, endpoint.ipv6_prefix):
        with suppress(OSError):  # There is no route.
            ours = ip and source_for(ip)
            if ours != ip and ip_address(ours) in ip_network((ip, prefix), strict=False):
                return ip, ours == endpoint.gateway
    return None


def _published(container: Container, port: int, vantage: Vantage) -> Way | None:
    for binding in (container.network_settings.ports or {}).get(f"{port}/tcp") or ():
        host = vantage.machine if binding.host_ip in _WILDCARDS else binding.host_ip
        if host and binding.host_port and not (vantage.enclosed and ip_address(host).is_loopback):
            return Way("published", host, int(binding.host_port))
    return None
