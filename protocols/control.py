"""What a gateway and policyd say to each other. docs/control-socket.md tells the story.

Each message states how things are, so a repeat does no harm and a reconnect needs no catching up.
Unknown fields are ignored: a new field with a default needs no new version.
"""

from enum import StrEnum
from ipaddress import ip_address, ip_network
from typing import Annotated, Generic, Literal, TypeVar

import msgspec

from protocols.address import Address

VERSION = 1
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_CALL_CHARACTERS = 200
AMENDMENTS = "amendments"
"""A gateway's capability: it takes an `Amendment`, and `Routes` in parts."""
_LENGTH_BYTES = 4

# Far beyond any true value, and well within what a float, SQLite and a date can hold.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Age = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class Message(msgspec.Struct, frozen=True, tag=str.lower):
    pass


class Hello(Message, frozen=True):
    """A gateway's first words."""

    version: int
    gateway: str = ""
    """Names this process, and no later one."""
    lock: str = ""
    """A file that it keeps locked for life, so that policyd can tell dead from away."""
    capabilities: frozenset[str] = frozenset()


class Welcome(Message, frozen=True):
    version: int
    capabilities: frozenset[str] = frozenset()


class Unwelcome(Message, frozen=True):
    reason: str


class Renew(Message, frozen=True):
    """A remote gateway asks for a lease, as its hello did. It asks again only after the answer."""


class Lease(Message, frozen=True):
    """The gateway may use managed copies for this long, counted from when it asked."""

    seconds: float


class Farewell(Message, frozen=True):
    """A remote gateway has nothing in flight, and will never use a pool again."""


class Access(msgspec.Struct, frozen=True):
    """Who may reach a private service: a client needs any one network, name or service."""

    networks: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    ca: str = ""
    """In PEM, the authorities whose client certificates may bear the names."""
    services: tuple[str, ...] = ()
    """Those whose pools' `addresses` are admitted."""


class Ignore(msgspec.Struct, frozen=True):
    """Traffic that is no activity. All that is given must match."""

    path: str | None = None
    user_agent: str | None = None
    methods: tuple[str, ...] = ()
    """With none, GET and HEAD."""
    networks: tuple[str, ...] = ()
    status: Annotated[int, msgspec.Meta(ge=200, le=599)] = 503
    body: str | None = None


class Route(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """How traffic finds a service, and how long and how much of it may wait."""

    service: str
    protocol: Literal["http", "tcp"] = "http"
    hosts: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    strip_prefix: bool = False
    listen: tuple[Address, ...] = ()
    wake_seconds: float = 30
    max_requests: int = 256
    max_concurrency: int | None = None
    tls: bool = False
    """The gateway ends TLS for it. Otherwise a TCP service's hosts are passed through by SNI."""
    redirect: bool = True
    """With `tls`, whether plain HTTP is sent to HTTPS rather than served."""
    access: Access | None = None
    ignore: tuple[Ignore, ...] = ()
    waiting_page_after: float | None = None
    waiting_page: str = ""
    """A name in the edge's `pages`. Any other stands for the built-in page."""
    wake_on: Literal["connect", "data"] = "connect"
    close_quiet_after: float | None = None
    preview_host: str = ""
    """Its previews' hosts, with "{name}" in one label. No wildcard leads anywhere from those."""
    certificate_of: str = ""
    """The service whose certificate it serves, if that is another."""
    local: bool = False
    """Only policyd's machine can reach its copies, so a remote gateway refuses its traffic."""
    unhurried: bool = False
    """Nothing is decided within seconds of its traffic, so a report of that may wait its turn."""


class Edge(msgspec.Struct, frozen=True):
    """What the services share: ports, the bounds on every client, and waiting pages."""

    http: tuple[Address, ...] = ()
    https: tuple[Address, ...] = ()
    metrics: tuple[Address, ...] = ()
    workers: Count = 1
    redirect_port: int | None = None
    """Where clients reach `https`, if that is not its first port."""
    proxy_protocol: tuple[Address, ...] = ()
    """The ports on which a trusted proxy must begin with a PROXY header."""
    trusted_proxies: tuple[str, ...] = ()
    max_connections: int = 16384
    max_head_bytes: Annotated[int, msgspec.Meta(ge=1, le=2**24)] = 65536
    head_seconds: float = 30
    keepalive_seconds: float = 600
    drain_seconds: float = 30
    pages: dict[str, str] = {}
    """The owners' HTML, by name, since many services may share one."""
    access_log: bool | str = False
    """True is the gateway's own log, and a string is a file on policyd's machine."""
    access_log_format: str | None = None
    """Either "text" or "json". With none, it is that of the gateway's own log."""


class Routes(Message, frozen=True):
    """The whole table. It says nothing of copies, so a gateway may keep it on disk."""

    serial: int
    edge: Edge
    routes: tuple[Route, ...]
    challenges: dict[str, str] = {}
    """The answer to each ACME token."""
    more: bool = False
    """This is only a part of `routes`. The last part has the rest of the table."""


class Amendment(Message, frozen=True):
    """The table of `serial` is the last one, but for these."""

    serial: int
    routes: tuple[Route, ...] = ()
    gone: tuple[str, ...] = ()


class Key(msgspec.Struct, frozen=True):
    """In PEM."""

    chain: str
    private: str

    def __repr__(self) -> str:
        return "Key(…)"


class Keys(Message, frozen=True):
    """The certificate of every service that has one. A gateway keeps them in memory only."""

    keys: tuple[Key, ...]
    by_service: dict[str, int]
    """A place in `keys`, since many may share one."""


class Member(msgspec.Struct, frozen=True):
    copy: str
    address: Address
    managed: bool = True
    http2: bool = False
    proxy_protocol: Literal[0, 1, 2] = 0
    """The version of the PROXY header that it expects, if any."""
    local: bool = False
    """On any machine but policyd's, the address is somebody else's."""


class Closure(StrEnum):
    """Why waiting for a service is of no use."""

    STOPPED = "stopped"
    START_FAILED = "start_failed"


class Pool(Message, frozen=True):
    """The copies that policyd vouches for. With none, traffic is held, or refused if `closed`."""

    service: str
    epoch: int
    members: tuple[Member, ...] = ()
    closed: Closure | None = None
    closed_seconds: float | None = None
    """After this, traffic is held again. None is until further notice."""
    failed: bool = False
    """The last start failed, although traffic may try another."""
    addresses: tuple[str, ...] = ()
    """The IP addresses that are its copies' alone, for other services' access rules."""


class Seal(Message, frozen=True):
    """Asks the gateway to empty the pool, unless there was activity after `count`."""

    service: str
    epoch: int
    count: int


class Call(msgspec.Struct, frozen=True, gc=False):
    """A request or a TCP connection. The texts are a stranger's, cut to `MAX_CALL_CHARACTERS`."""

    source: str = ""
    """The client's address, as trusted proxies give it."""
    method: str = ""
    """Empty for TCP, as are the next two."""
    path: str = ""
    """Without its query."""
    user_agent: str = ""
    seconds: Age = 0
    """How long before the report it arrived."""


class Release(msgspec.Struct, frozen=True, gc=False):
    """The end of a hold in which the service had no copy."""

    epoch: int
    """That of the pool which ended it."""
    count: Count
    """The requests and connections that were held."""
    seconds: Age
    """From that pool's arrival until the last for which it had room was on its way to a copy."""


class Report(msgspec.Struct, frozen=True, gc=False):
    """One service as one gateway sees it."""

    service: str
    epoch: int = 0
    """That of the last pool or seal it acted on."""
    sealed: bool = False
    count: int = 0
    """Requests and connections that it has let in, ever, but for ignored ones."""
    held: Count = 0
    """None that is ignored, and at least one while a browser shows the waiting page."""
    in_flight: dict[str, Count] = {}
    """By copy, including those that have left the pool."""
    quiet_seconds: Age | None = None
    """Since the last activity ended, if any has."""
    unreachable: tuple[str, ...] = ()
    """Members that refused a connection in this epoch."""
    untrusted_proxy: str | None = None
    """The last allowed address that was denied because it sent forwarding headers."""
    cause: Call | None = None
    """What began the hold, for as long as traffic waits for a service that has no copy."""
    release: Release | None = None
    """Told once, in a report soon after it."""
    latest: Call | None = None
    """The last activity, while the service has a copy."""
    oldest: Call | None = None
    """The activity that has been in flight for longest."""


class Activity(Message, frozen=True):
    reports: tuple[Report, ...]


class Listening(Message, frozen=True):
    """The routes of `serial` are in force, but for the ports that `problems` tells of."""

    serial: int
    problems: tuple[str, ...] = ()


FromGateway = Hello | Activity | Listening | Renew | Farewell
FromPolicyd = Welcome | Unwelcome | Routes | Amendment | Keys | Pool | Seal | Lease
Incoming = TypeVar("Incoming", FromGateway, FromPolicyd)


class BadMessage(Exception):
    pass


def encode(message: Message) -> bytes:
    body = msgspec.json.encode(message)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def vet(message: Message) -> None:
    """Raises ValueError for what its types allow, but a gateway would fail on half-way through."""
    if isinstance(message, Pool):
        for member in message.members:
            _vet_address(member.address)
    elif isinstance(message, Keys):
        if not all(0 <= at < len(message.keys) for at in message.by_service.values()):
            raise ValueError("a service has a key that is not there")
    elif isinstance(message, Routes | Amendment):
        edge = message.edge if isinstance(message, Routes) else Edge()
        ports, networks = [*edge.http, *edge.https, *edge.metrics], [*edge.trusted_proxies]
        for route in message.routes:
            ports += route.listen
            for rule in filter(None, (route.access, *route.ignore)):
                networks += rule.networks
        for port in ports:
            _vet_address(port._replace(host=port.host or "::"))
        for network in set(networks):
            ip_network(network)


def _vet_address(address: Address) -> None:
    ip_address(address.host)
    if not 0 <= address.port < 2**16:
        raise ValueError(f"{address.port} is not a port")


class Decoder(Generic[Incoming]):
    """Turns one direction of a connection into messages."""

    def __init__(self, decoder: msgspec.json.Decoder[Incoming]) -> None:
        self._decoder: msgspec.json.Decoder[Incoming] = decoder
        self._buffer = bytearray()

    def feed(self, data: bytes | bytearray) -> list[Incoming]:
        self._buffer += data
        messages = []
        while len(self._buffer) >= _LENGTH_BYTES:
            length = int.from_bytes(self._buffer[:_LENGTH_BYTES])
            if length > MAX_MESSAGE_BYTES:
                raise BadMessage(f"a message of {length} bytes is over the limit")
            end = _LENGTH_BYTES + length
            if len(self._buffer) < end:
                break
            try:
                messages.append(self._decoder.decode(self._buffer[_LENGTH_BYTES:end]))
                vet(messages[-1])
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                raise BadMessage(str(error)) from None
            del self._buffer[:end]
        return messages


def from_gateway() -> Decoder[FromGateway]:
    return Decoder(msgspec.json.Decoder(FromGateway))


def from_policyd() -> Decoder[FromPolicyd]:
    return Decoder(msgspec.json.Decoder(FromPolicyd))
