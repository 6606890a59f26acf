"""The tables of the file. Each key is checked here by itself; `load` checks them together."""

import socket
from typing import Annotated, Literal

from pydantic import Field

from policyd.settings.api import ApiSettings
from policyd.settings.control import ControlSettings
from policyd.settings.engines import DockerSettings
from policyd.settings.fleet import FleetSettings
from policyd.settings.metering import MeteringSettings
from policyd.settings.network import Listeners, Networks, SomeListeners, is_loopback
from policyd.settings.scaling import PLANS, CapacitySettings, Plan
from policyd.settings.security import AcmeSettings
from policyd.settings.service import ServiceSettings
from policyd.settings.table import Table
from policyd.settings.values import DAY, Duration, Port, SwitchOrPlace, lasting, whole
from protocols.address import Address

SERVICE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"
_EVERYWHERE = ("", "0.0.0.0", "::")


class GatewaySettings(Table):
    """The shared ports, and the bounds on every client."""

    http: Listeners = Field(default="127.0.0.1:8080", validate_default=True)
    """Where services are reached by host name: an address, a list, or [] for nowhere."""
    https: Listeners = ()
    """Where services are reached by host name over TLS."""
    metrics: Listeners = ()
    """Where /metrics and /healthz are served."""
    redirect_port: Port | None = None
    """The port that redirects to HTTPS name. Unset: the first of https."""
    trusted_proxies: Networks = ()
    """The addresses or networks whose forwarding headers are believed."""
    proxy_protocol: SomeListeners = False
    """Where trusted proxies begin with a PROXY header: a list of our addresses, or true for all."""
    max_connections: Annotated[int, whole(1, 2**20)] = 16384
    """The most client connections open at once, in each worker."""
    max_head_bytes: Annotated[int, whole(1024, 2**20)] = 65536
    """The largest request line and headers."""
    head_seconds: Annotated[Duration, lasting(0.1, DAY)] = 30
    """How long a client may take to send them."""
    keepalive_seconds: Annotated[Duration, lasting(0.1, DAY)] = 600
    """How long an idle client connection stays open."""
    drain_seconds: Annotated[Duration, lasting(0, DAY)] = 30
    """How long a gateway that is told to stop lets open requests finish."""
    workers: Annotated[int, whole(1, 64)] = 1
    """Gateway processes."""
    access_log: SwitchOrPlace = False
    """A line for each request and connection: true for the gateway's own log, or a file's path."""
    access_log_format: Literal["text", "json"] | None = None
    """How those lines are written. Unset: as the gateway's own log is."""


class Limits(Table):
    """The operator's bounds on every service."""

    min_idle_seconds: Annotated[Duration, lasting(1, DAY)] = 60
    """The least that idle.idle_seconds may be."""
    max_wake_seconds: Annotated[Duration, lasting(1, DAY)] = 120
    """The most that idle.wake_seconds may be."""


class Settings(Table):
    """Wakegate's configuration file."""

    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    limits: Limits = Field(default_factory=Limits)
    acme: AcmeSettings = Field(default_factory=AcmeSettings)
    docker: DockerSettings = Field(default_factory=DockerSettings)
    api: ApiSettings = Field(default_factory=ApiSettings)
    capacity: CapacitySettings = Field(default_factory=CapacitySettings)
    metering: MeteringSettings = Field(default_factory=MeteringSettings)
    fleet: FleetSettings = Field(default_factory=FleetSettings)
    control: ControlSettings = Field(default_factory=ControlSettings)
    plans: dict[str, Plan] = Field(default={})
    """Plans of your own, or changes to free, ignite, pro and enterprise."""
    services: dict[str, ServiceSettings] = Field(
        default={}, json_schema_extra={"propertyNames": {"pattern": SERVICE_NAME}}
    )
    """A table for each service, under its name."""

    @property
    def every_plan(self) -> dict[str, Plan]:
        """What a table leaves unset stays as the plan of that name has it."""
        return PLANS | {
            name: PLANS.get(name, plan).model_copy(update=plan.model_dump(exclude_unset=True))
            for name, plan in self.plans.items()
        }

    @property
    def entrances(self) -> dict[Address, str]:
        """Every address that leads to a service, with the key that gives it."""
        lists = {"gateway.http": self.gateway.http, "gateway.https": self.gateway.https}
        lists |= {f"services.{name}.listen": own.listen for name, own in self.services.items()}
        return {address: key for key, addresses in lists.items() for address in addresses}

    @property
    def join_url(self) -> str:
        """Where the fleet's new hosts report. Empty if none is set and the API is not on TCP."""
        if self.fleet.join_url or not self.api.listen:
            return self.fleet.join_url or ""
        host, port = min(self.api.listen, key=_is_only_local)
        if host in _EVERYWHERE:
            host = socket.gethostname()
        return f"{'https' if self.api.tls else 'http'}://{Address(host, port)}"


def _is_only_local(address: Address) -> bool:
    return address.host not in _EVERYWHERE and is_loopback(address.host)
