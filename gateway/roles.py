"""What a gate needs of the things around it."""

from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from gateway.causes import Cause, Reply
from gateway.quota import Ledger
from protocols.control import Member
from protocols.message import Request

if TYPE_CHECKING:
    from gateway.gate import Gate


class Copy(Protocol):
    """The way to one member of the pool."""

    member: Member
    in_flight: int

    def open(self) -> None: ...

    def close(self) -> None:
        """Keeps no idle connection from now on. What is in flight goes on."""

    def abandon(self) -> Sequence["Waiter"]:
        """Closes it, and gives up those that still wait for a connection."""


class Waiter(Protocol):
    """A request or a connection."""

    held_since: float
    """0 until it is first held."""

    @property
    def request(self) -> Request | None: ...

    @property
    def target(self) -> bytes | None:
        """As the client sent it, if the gate `screens` its traffic and did so when it came."""

    def admit(self, copy: Any, waited: float, /) -> None: ...

    def recall(self) -> None:
        """It no longer has the copy that it was admitted to."""

    def turn_away(self, cause: Cause, retry_after: float, waited: float) -> None: ...

    def stand_in(self, cause: Cause, reply: Reply, waited: float) -> None:
        """It is turned away with this reply, or for the cause alone if it cannot read one."""


class Timer(Protocol):
    def cancel(self) -> None: ...


class Surroundings(Protocol):
    ledger: Ledger
    wanting_slots: set["Gate"]
    """Those with waiters that only `max_concurrency` keeps from a copy."""

    @property
    def policyd_present(self) -> bool: ...

    def now(self) -> float: ...

    def call_later(self, seconds: float, callback: Callable[..., None], *args: Any) -> Timer: ...

    def reach(self, gate: "Gate", member: Member) -> Copy: ...

    def addresses_of(self, service: str) -> Container[object]: ...

    def used(self, gate: "Gate") -> None:
        """Traffic has passed, but nothing waits for policyd to hear of it."""

    def changed(self, gate: "Gate", urgent: bool) -> None:
        """There is something new to report."""
