from collections.abc import Callable
from typing import Literal

from gateway.causes import Cause
from gateway.gate import Gate
from gateway.roles import Copy, Waiter
from gateway.visitor import Visitor
from protocols.control import Call, Release
from protocols.message import Request

def tell_ends_to(listener: Callable[[Passage], None] | None) -> None: ...

class Passage:
    request: Request | None
    """None for TCP, and for a head that could not be read."""
    visitor: Visitor
    protocol: str
    routed_to: Gate | None
    copy_used: Copy | None
    cause: Cause | None
    """Why the gateway answered in a copy's place, or cut the reply."""
    broken_by: Literal["client_left", "cut_off"] | None
    """What else kept the reply from its end."""
    arrived: float
    ended: float
    held_since: float
    waited: float
    status: int
    received_bytes: int
    sent_bytes: int
    last_fields: bytes | None
    """The reply's trailers, or else its head's fields. Only while ends are told."""
    def source(self) -> str: ...
    def path(self) -> bytes:
        """As the client sent it, without the query."""

class Calls:
    unsent: int
    """Those let go at the end of a hold that still wait for a connection to their copy."""
    def cut_off(self) -> None:
        """The worker exits with all that is in flight unfinished."""
    def release_with(self, release: Callable[[], None], epoch: int, held: int) -> None: ...
    def tell_release(self) -> Release | None: ...
    def tell_cause(self, first_held: Waiter | None) -> Call | None: ...
    def forget_cause(self) -> None: ...
    def tell_latest(self) -> Call | None: ...
    def tell_oldest(self) -> Call | None: ...
