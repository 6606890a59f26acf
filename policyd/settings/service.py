"""A service's table, and what follows from its keys."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr

from policyd.settings.engines import Hooks
from policyd.settings.idle import Idle
from policyd.settings.names import EngineName, Gpu, ImageName, ServiceNames, UnitName, Volume
from policyd.settings.network import Hosts, Listeners, OneOrMore, Prefixes, Upstreams, listed
from policyd.settings.previews import PreviewSettings
from policyd.settings.ready import Ready
from policyd.settings.scaling import Copies, MemoryMb, Millicores, Resources, Scaling
from policyd.settings.schedules import Schedule
from policyd.settings.security import AccessSettings, Tls
from policyd.settings.table import Startable
from policyd.settings.values import (
    DAY,
    Command,
    Duration,
    Environment,
    Place,
    Port,
    Signal,
    Word,
    lasting,
    whole,
)

RUNTIME_KEYS = ("swarm_service", "unit", "container", "image", "hooks", "upstream", "command")
"""The first that is set names the runtime: hooks go with upstream, and image with command."""
LIMITS = ("memory_mb", "cpu_millicores")


class Size(NamedTuple):
    """The limits of one copy. None is no limit of ours."""

    memory_mb: int | None
    cpu_millicores: int | None


class ServiceSettings(Startable):
    """Something that traffic is sent to, or a worker."""

    hosts: Hosts = ()
    """Its names on the shared ports: "example.com", "*.example.com" or "*"."""
    paths: Prefixes = ()
    """Narrows it to these path prefixes."""
    strip_prefix: bool = False
    """Removes the matched prefix before forwarding."""
    listen: Listeners = ()
    """A port of its own: an address or a list."""
    protocol: Literal["http", "h2c", "grpc", "tcp"] = "http"
    """What the copy speaks."""
    tls: Tls | None = None
    """Makes the gateway end TLS for it: "acme", or the files of a certificate."""
    redirect: bool = True
    """With tls, whether plain HTTP is sent to HTTPS rather than served."""
    proxy_protocol: Literal["v1", "v2"] | None = None
    """The PROXY header that the copy expects."""
    access: AccessSettings | None = None
    command: Command | None = None
    """The program and its arguments. {port} stands for the port it must listen on."""
    upstream: Upstreams = ()
    """In place of command: the addresses of servers that something else runs."""
    unit: UnitName | None = None
    """In place of command: a systemd unit, or a template such as "blog@.service"."""
    unit_manager: Literal["system", "user"] | None = None
    """Whose unit it is. Unset: the system's if policyd is root, and else its own user's."""
    container: EngineName | None = None
    """In place of command: an existing Docker or Podman container."""
    image: ImageName | None = None
    """In place of command: an image to make containers from. With command, they run that."""
    swarm_service: EngineName | None = None
    """In place of command: an existing replicated service of a Docker swarm."""
    volumes: OneOrMore[Volume] = ()
    """With image: "SOURCE:TARGET" or "SOURCE:TARGET:ro", from a volume's name or a path."""
    gpus: OneOrMore[Gpu] = ()
    """With image: "all", or the indexes or UUIDs of GPUs."""
    oci_runtime: EngineName | None = None
    """With image: the engine's name for another runtime, such as "runsc"."""
    network: EngineName | None = None
    """With image or container: the engine's network on which the copy is reached."""
    hooks: Hooks | None = None
    port: Port | None = None
    """The port that the copy listens on. A command that has none is given a free one."""
    depends_on: ServiceNames = ()
    """Services that wake before it, and stay awake while it is."""
    direct: bool = False
    """For TCP: while sleep is off, the kernel carries its connections, and not the gateway."""
    env: Environment = Field(default={}, repr=False)
    """Environment variables. They win over those of env_file."""
    env_file: Place | None = None
    """A file of NAME=value lines."""
    directory: Place = Field(default=".", validate_default=True)
    """The command's working folder."""
    user: Word | None = None
    """The user that the command runs as."""
    kind: Literal["web", "worker", "database"] = "web"
    """A worker takes no traffic. A database sleeps only with idle.stateful."""
    stateless: bool = False
    """Confirms that stopping a copy loses no data."""
    copies: Copies = 1
    """How many copies run."""
    memory_mb: MemoryMb | None = None
    """The memory limit of a copy, in MiB."""
    cpu_millicores: Millicores | None = None
    """The CPU limit of a copy; 1000 is one core."""
    resources: Resources = Field(default={})
    """What a copy takes of capacity.resources, such as { gpu = 1 }."""
    tier: Literal["production", "preview"] = "production"
    """A preview reserves nothing while it sleeps, and is charged for its awake time."""
    reserve: bool | None = None
    """Whether it keeps its share of the capacity while it sleeps. Unset: production does."""
    plan: Word | None = None
    """The plan that caps its copies."""
    max_concurrency: Annotated[int, whole(1, 2**20)] | None = None
    """The most requests that a copy is sent at once. The others wait."""
    ready: Ready = Field(default_factory=Ready)
    start_seconds: Annotated[Duration, lasting(0.1, DAY)] = 600
    """A copy that is not ready by then has failed."""
    drain_seconds: Annotated[Duration, lasting(0, DAY)] = 30
    """How long open requests may finish before a copy is stopped."""
    stop_seconds: Annotated[Duration, lasting(0, DAY)] = 10
    """The time from stop_signal to the kill."""
    stop_signal: Signal = Field(default="TERM", validate_default=True)
    """The signal that asks a copy to stop."""
    release_command: Command | None = None
    """Runs once for each new release, before its copies start."""
    release_seconds: Annotated[Duration, lasting(0.1, DAY)] = 3600
    """The limit on that command."""
    schedules: Annotated[tuple[Schedule, ...], BeforeValidator(listed)] = ()
    """Commands that run at set times, on its first copy."""
    idle: Idle = Field(default_factory=Idle)
    scaling: Scaling = Field(default_factory=Scaling)
    previews: PreviewSettings | None = None

    _deploy: str = PrivateAttr(default="")

    process_keys: ClassVar[frozenset[str]] = frozenset(
        {"command", "upstream", "port", "env", "directory", "user", "kind"}
        | {"unit", "unit_manager", "container", "image", "swarm_service"}
        | {"volumes", "gpus", "oci_runtime", "network"}
    )

    @property
    def runtime(self) -> str:
        return next((key for key in RUNTIME_KEYS if getattr(self, key)), "command")

    @property
    def has_runtime(self) -> bool:
        """One that is made through the API may wait for its first image."""
        return any(getattr(self, key) for key in RUNTIME_KEYS)

    @property
    def deploy(self) -> str:
        """Tells releases of the same definition apart."""
        return self._deploy

    def as_deploy(self, deploy: str) -> Self:
        if deploy == self._deploy:
            return self
        deployed = self.model_copy()
        deployed._deploy = deploy
        return deployed

    @property
    def http2(self) -> bool:
        return self.protocol in ("h2c", "grpc")

    @property
    def proxy_version(self) -> Literal[0, 1, 2]:
        return 0 if not self.proxy_protocol else 1 if self.proxy_protocol == "v1" else 2

    @property
    def client_ca(self) -> Path | None:
        return self.access.ca if self.access else None

    @property
    def certified_hosts(self) -> tuple[str, ...]:
        """What its certificate is to cover. Its previews share that."""
        pattern = self.previews.host if self.previews else None
        return (*self.hosts, f"*.{pattern.partition('.')[2]}") if pattern else self.hosts

    @property
    def sleeps(self) -> bool:
        return self.idle.enabled

    @property
    def reserves(self) -> bool:
        return self.tier == "production" if self.reserve is None else self.reserve

    @property
    def takes_turns(self) -> bool:
        """It may be stopped to make room for another."""
        return self.sleeps and not self.reserves

    @property
    def size(self) -> Size:
        return Size(self.memory_mb, self.cpu_millicores)

    @property
    def demand(self) -> dict[str, int]:
        """What one copy takes of the capacity."""
        return {key: n for key, n in self.size._asdict().items() if n} | self.resources

    @property
    def why_single(self) -> str | None:
        """Why two copies cannot run at once, whatever is confirmed."""
        if self.container or self.hooks or (self.unit and not self.unit.endswith("@.service")):
            return f"its {self.runtime} {'are' if self.hooks else 'is'} one copy"
        if self.port and (not (self.image or self.swarm_service) or self.network == "host"):
            return "two copies cannot have its fixed port"
        if self.volumes:
            return "its copies would share a volume"
        return "a database gets no extra copies" if self.kind == "database" else None

    @property
    def overlaps(self) -> bool:
        """Whether a copy of another release may run beside its own."""
        if self.why_single or (self.gpus and self.copies == 1) or self.idle.stateful:
            return False
        if self.swarm_service:  # Both releases would have the one count.
            return False
        return self.stateless and (self.kind != "worker" or self.scaling.concurrent_workers)

    @property
    def routes(self) -> list[str]:
        places = [*self.hosts, *map(str, self.listen)]
        return [place + path for place in places for path in self.paths or [""]]

    @property
    def copy_count(self) -> int:
        return len(self.upstream) or self.copies

    def fingerprint(self, *more_keys: str) -> str:
        """Changes exactly when the service needs a new release.

        Unset keys are left out, so that a key added by a later version restarts nothing.
        """
        keys = (*self.process_keys, "deploy", *more_keys)
        definition = {key: value for key in keys if (value := getattr(self, key))}
        if self.hooks:  # To mend a hook needs no new copy.
            definition["hooks"] = True
        text = json.dumps(definition, sort_keys=True, default=Path.as_posix)
        return hashlib.sha256(text.encode()).hexdigest()[:16]
