"""The holders of leases, and what `why` says of a gateway that is away."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

import trio

from policyd.lifecycle.words import duration

FORMER = "former"
"""Stands for all that had a lease from the last policyd. A real one has "/" in its name."""


@dataclass
class Tenant:
    address: str
    expires: float
    """From then on it is sure to hold its traffic."""
    has_left: bool = False
    """It said farewell, after a last report."""

    @property
    def seconds_left(self) -> float:
        return max(self.expires - trio.current_time(), 0)


def absence(away: Set[str], tenants: Mapping[str, Tenant]) -> str:
    """Tells of the one that may block the longest."""
    if not away <= tenants.keys():
        return (
            "a gateway is alive but not connected to policyd, and may still be sending it traffic"
        )
    name = max(away, key=lambda each: (tenants[each].expires, each))
    left = duration(tenants[name].seconds_left)
    if name == FORMER:
        return f"policyd has restarted, and a remote gateway's lease may last another {left}"
    return f"gateway {name} is cut off, and its lease lasts another {left}"
