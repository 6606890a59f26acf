"""One HTTP/1.1 message, with no gateway around the scanner, and so many more in a second."""

from collections.abc import Iterator

from fuzz.http1_record import next_message
from fuzz.targets.http1 import REPLIES, REQUESTS
from tests.protocols.http1.differences import LENIENT, STRICTER

IS_PLAIN_PYTHON = False
QUICK_INPUTS = 3000


def check(data: bytes) -> None:
    if data:
        next_message(data, not data.startswith(b"HTTP/"), to_head=False, by_gateway=False)


def seeds() -> Iterator[bytes]:
    yield from (*REQUESTS, *REPLIES)
    yield from (each.example for each in (STRICTER | LENIENT).values())
