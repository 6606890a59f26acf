"""How policyd and the gateways reach one task, and never the mesh that would pick any."""

from contextlib import suppress
from ipaddress import ip_address

import msgspec
import trio

from policyd.docker import Engine
from policyd.docker.views import View
from policyd.runtimes.connect import connect
from policyd.runtimes.containers.doorway import hangs_up
from policyd.runtimes.containers.vantage import Surveyor
from policyd.runtimes.interface import NotReady, StartFailed
from policyd.runtimes.swarm.views import Machine, Spec, Task
from protocols.address import Address

CONNECT_SECONDS = 3
PROXY_SECONDS = 0.1
"""For Docker's proxy to hang up. Only on loopback does it stand before a task."""


class _Membership(View):
    node: str = msgspec.field(default="", name="NodeID")


class _Info(View):
    swarm: _Membership


class Ways:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._surveyor = Surveyor(engine)

    async def check(self, spec: Spec, port: int) -> None:
        if spec.endpoint_spec.on_host(port):
            return
        theirs = {link.target for link in spec.task_template.networks or ()}
        if not theirs & await self._own_networks():
            raise StartFailed(_no_way(spec.name, port))

    async def find(self, task: Task, node: Machine, port: int) -> Address:
        if published := task.status.port_status.on_host(port):
            return Address(await self._address_of(node), published.published_port)
        ours = await self._own_networks()
        for attachment in task.networks_attachments or ():
            if attachment.network.id in ours and attachment.addresses:
                return Address(attachment.addresses[0].partition("/")[0], port)
        # One that exited at once is reported as running with no port, for a moment.
        raise NotReady(f"its task has no port {port} in host mode, and no network of policyd's")

    async def _own_networks(self) -> set[str]:
        """Asked afresh, since to join one is a mend that we name."""
        own = (await self._surveyor.vantage()).own
        now = await self._engine.inspect(own.id) if own else None
        return {network.id for network in now.networks.values()} if now else set()

    async def _address_of(self, node: Machine) -> str:
        if address := outer_address(node):
            return address
        is_ours = (await self._engine.get("/info", _Info)).swarm.node == node.id
        if is_ours and (machine := (await self._surveyor.vantage()).machine):
            return machine
        raise StartFailed(
            f"is on node {node.name}, which has no address that others can reach;"
            " let it join again with --advertise-addr"
        )


def outer_address(node: Machine) -> str | None:
    """A manager may be reported at 0.0.0.0 or on loopback, beside the address that it gives out."""
    advertised = node.manager_status.addr.rpartition(":")[0] if node.manager_status else ""
    for text in (node.status.addr, advertised.strip("[]")):
        with suppress(ValueError):
            if not ((address := ip_address(text)).is_unspecified or address.is_loopback):
                return text
    return None


async def knock(address: Address) -> None:
    """Sends nothing. Raises NotReady."""
    with trio.move_on_after(CONNECT_SECONDS):
        with await connect(address) as stream:
            if ip_address(address.host).is_loopback and await hangs_up(stream, PROXY_SECONDS):
                raise NotReady(f"nothing listens behind {address} yet")
        return
    raise NotReady(f"{address} accepted no connection within {CONNECT_SECONDS} s")


def _no_way(name: str, port: int) -> str:
    return (
        f"swarm service {name} does not publish port {port} in host mode, and the ingress mesh"
        f" cannot be aimed at one task; run `docker service update --publish-add"
        f" mode=host,target={port} {name}`, or run Wakegate in a container on its overlay network"
    )
