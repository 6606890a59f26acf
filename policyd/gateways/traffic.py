"""What the life cycle tells the gateways of a service, and what it learns from them."""

import math
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from protocols.control import Call, Closure, Member


class Offer(Struct, frozen=True):
    """What a service has for its traffic."""

    members: tuple[Member, ...] = ()
    closed: Closure | None = None
    closed_until: float | None = None
    failed: bool = False
    addresses: tuple[str, ...] = ()


class Consent(Enum):
    PENDING = auto()
    GIVEN = auto()
    REFUSED = auto()


class Traffic(Struct, frozen=True):
    """One service, as all the gateways together see it."""

    held: int = 0
    in_flight: Mapping[str, int] = {}
    quiet_since: float = -math.inf
    unreachable: frozenset[str] = frozenset()
    confirmed: bool = True
    """Every connected gateway has acted on the last thing it was told."""
    awaited: str = ""
    """Names a remote gateway that has not."""
    away: str = ""
    """If a gateway may be serving out of our sight, the clause that says so."""
    consent: Consent = Consent.REFUSED
    untrusted_proxy: str | None = None


class Calls(NamedTuple):
    """As in a report, but of all gateways, and with their ages as of now."""

    cause: Call | None
    latest: Call | None
    oldest: Call | None
