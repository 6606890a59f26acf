"""Reads an HTTP/2 connection with hpack, and checks all that the gateway wrote on it."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from hpack import Decoder, HPACKError

from fuzz.record import Message, Record, Unreadable, is_own
from gateway.causes import Cause
from tests.gateway.http2.frames import (
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    HEADERS,
    PREFACE,
    RST_STREAM,
)

PADDED, PRIORITY = 0x08, 0x20
NAME = re.compile(rb":?[-!#$%&'*+.^_`|~0-9a-z]+")
VALUE = re.compile(rb"(?![ \t])[^\0\r\n]*(?<![ \t])")
HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade"}
GRPC_CUT = (b"grpc-message", Cause.COPY_HUNG_UP.words.encode())

Fields = list[tuple[bytes, bytes]]


@dataclass
class Stream:
    head: dict[bytes, bytes] = field(default_factory=dict)
    fields: Fields = field(default_factory=list)
    """With the trailers."""
    body: bytearray = field(default_factory=bytearray)
    ended: bool = False
    is_reset: bool = False

    def whole_body(self, by_gateway: bool, bodiless: bool = False) -> bytes | None:
        length = self.head.get(b"content-length", b"")
        if by_gateway:
            if self.ended and length and not bodiless:
                assert int(length) == len(self.body), "a body has not the length that it claims"
            return bytes(self.body) if self.ended else None
        # In HTTP/1.1 these are whole before their stream has ended.
        if bodiless:
            return b""
        if length.isdigit() and len(length) < 100:
            return bytes(self.body[: int(length)]) if len(self.body) >= int(length) else None
        return bytes(self.body) if self.ended else None


def read(upward: bytes, downward: bytes, at_client: bool) -> Record:
    record = Record([], [])
    requests = _streams(upward.partition(PREFACE)[2], by_gateway=not at_client)
    for request in requests.values():
        if (body := request.whole_body(not at_client)) is not None:
            start = request.head.get(b":method", b""), request.head.get(b":path", b"")
            record.requests.append(Message(start, body))
    for number, reply in _streams(downward, by_gateway=at_client).items():
        status = reply.head.get(b":status", b"")
        if at_client and (is_own(reply.fields) or GRPC_CUT in reply.fields):
            continue
        bodiless = status in (b"204", b"304") or requests[number].head.get(b":method") == b"HEAD"
        if status.isdigit() and (body := reply.whole_body(at_client, bodiless)) is not None:
            record.replies.append(Message((int(status[:3]),), body))
    return record


def _streams(data: bytes, by_gateway: bool) -> dict[int, Stream]:
    streams, decoder = defaultdict[int, Stream](Stream), Decoder(2**32)
    decoder.max_allowed_table_size = 2**32
    for kind, flags, number, payload in _frames(data):
        stream, fields = streams[number], Fields()
        if kind == HEADERS:
            try:
                fields = [(bytes(n), bytes(v)) for n, v in decoder.decode(payload, raw=True)]
            except HPACKError:
                assert not by_gateway
                raise Unreadable from None
        if by_gateway:
            assert kind == RST_STREAM or not stream.ended, "a frame follows its stream's end"
            for name, value in fields:
                assert NAME.fullmatch(name) and VALUE.fullmatch(value) and name not in HOP_BY_HOP
        if kind == RST_STREAM:
            stream.is_reset = True
        elif not stream.ended and not (stream.is_reset and by_gateway):
            if not stream.head and not dict(fields).get(b":status", b"").startswith(b"1"):
                stream.head = dict(fields)
            stream.fields += fields
            stream.body += payload if kind == DATA else b""
            stream.ended = bool(flags & END_STREAM)
    return streams


def _frames(data: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """Those that carry messages or end them, with no padding, and each block in one piece."""
    at, opening, block = 0, 0, b""
    while at + 9 <= len(data):
        size, kind, flags, number = struct.unpack_from("!3sBBI", data, at)
        start, at = at + 9, at + 9 + int.from_bytes(size)
        payload = data[start:at]
        if kind in (DATA, HEADERS) and flags & PADDED:
            payload = payload[1 : max(at - start - sum(payload[:1]), 0)]
        if kind == HEADERS:
            opening, block = flags, payload[5:] if flags & PRIORITY else payload
        elif kind == CONTINUATION:
            block += payload
        if kind in (DATA, RST_STREAM):  # Data is passed on before its frame is whole.
            yield kind, flags * (at <= len(data)), number % 2**31, payload
        elif kind in (HEADERS, CONTINUATION) and flags & END_HEADERS and at <= len(data):
            yield HEADERS, opening, number % 2**31, block
