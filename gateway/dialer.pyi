from asyncio import AbstractEventLoop
from typing import Protocol

from protocols.address import Address

class _Caller(Protocol):
    def wanted(self) -> int:
        """How many connections it waits for."""
    def connected(self, fd: int) -> None: ...
    def unreachable(self) -> None:
        """The copy refused, or did not answer."""
    def starved(self) -> None:
        """We lack the descriptors or ports for one of them."""
    def stalled(self) -> None:
        """Time has passed with a connect pending."""

class Dialer:
    def __init__(self, loop: AbstractEventLoop, address: Address, caller: _Caller) -> None: ...
    def dial(self) -> None: ...
