"""The whole messages that went over one connection, in any version of HTTP."""

from typing import NamedTuple


class Message(NamedTuple):
    start: tuple[bytes, bytes] | tuple[int]
    """The method and the target, or the status."""
    body: bytes

    def __repr__(self) -> str:
        return f"{self.start} with {len(self.body)} bytes: {self.body[:40]!r}"


class Record(NamedTuple):
    requests: list[Message]
    replies: list[Message]
    """But for interim ones, and those in the gateway's own name."""


class Unreadable(Exception):
    """We cannot tell what a peer meant, though the gateway might."""


def is_own(fields: list[tuple[bytes, bytes]]) -> bool:
    return any(name == b"proxy-status" and b"wakegate" in value for name, value in fields)
