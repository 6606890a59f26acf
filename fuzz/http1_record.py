"""Reads an HTTP/1.1 connection with our scanner, and has h11 and httptools check each message."""

from collections.abc import Iterator
from typing import Any

import h11

from fuzz.record import Message, Record, is_own
from tests.protocols.http1.readers import by_h11, by_httptools, h11_given, ours, split

PIECES = 12
UPGRADE = b"\r\nConnection: Upgrade\r\n"
HANGS_UP = (400, 408, 431)
"""After these the gateway reads no more, and it may not have known that the request was a HEAD."""


def read(upward: bytes, downward: bytes, at_client: bool) -> Record:
    record, asked_head = Record([], []), list[bool]()
    while upward := upward.lstrip(b"\r\n") if at_client else upward:
        asked_head.append(upward.startswith(b"HEAD "))
        request, rest = next_message(upward, True, False, by_gateway=not at_client)
        if not request:
            break
        record.requests.append(Message(request.start[:2], request.body))
        if not at_client and UPGRADE in upward.removesuffix(rest) and b" 101" in downward:
            break
        upward = rest
    record.replies.extend(_replies(downward, asked_head, at_client))
    return record


def _replies(data: bytes, asked_head: list[bool], at_client: bool) -> Iterator[Message]:
    while data and data[9:12] != b"101":
        reply, data = next_message(data, False, any(asked_head[:1]), by_gateway=at_client)
        if not reply:
            return
        if (status := reply.start[0]) < 200:
            continue
        asked_head = asked_head[1:]
        if at_client and is_own(reply.fields):
            if status in HANGS_UP:
                return
        # A socket pair has no reset, by which a client would know that such a reply was cut.
        elif not (at_client and reply.until_close):
            yield Message((status,), reply.body)


def next_message(
    data: bytes, is_request: bool, to_head: bool, by_gateway: bool
) -> tuple[Any, bytes]:
    """A peer's message may be refused by any. All who take it must find the same in it."""
    reading, rest = ours([data], is_request, to_head)
    if not by_gateway:
        cuts = [sum(data[:at]) % min(len(data), 400) for at in range(PIECES)]
        assert ours(split(data, cuts), is_request, to_head) == (reading, rest)
    if not reading:
        if by_gateway:
            _assert_only_unfinished(data, is_request, to_head)
        return None, b""
    theirs, their_rest = by_h11(data, is_request, to_head)
    assert theirs or not by_gateway, f"h11 refuses {data[:400]!r}"
    if theirs:
        assert (theirs.start[0], theirs.body, their_rest) == (reading.start[0], reading.body, rest)
        assert set(reading.fields + reading.trailers) <= set(theirs.fields + theirs.trailers)
    # It cannot be told of a HEAD, and takes all after an upgrade's head for the new protocol.
    # It also reads a body after a 1xx that it does not know, where RFC 9112 allows none.
    unknown = not is_request and 103 < reading.start[0] < 200
    differs = to_head or b"upgrade" in data.lower() or unknown
    if not differs and (other := by_httptools(data, is_request)):
        assert (other.start[0], other.body) == (reading.start[0], reading.body)
    return reading, rest


def _assert_only_unfinished(data: bytes, is_request: bool, to_head: bool) -> None:
    connection = h11_given(data, is_request, to_head)
    while (event := connection.next_event()) is not h11.NEED_DATA:
        assert not isinstance(event, h11.EndOfMessage), f"we refuse our own {data[:400]!r}"
