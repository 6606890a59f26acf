"""HTTP/2 from clients and from copies, to either version on the other side."""

from collections.abc import Iterator
from itertools import product

from fuzz.script import Act, Setting, Step, Who, play, written
from fuzz.targets import http1
from tests.gateway.http2 import frames
from tests.gateway.http2.frames import END_HEADERS, END_STREAM, PREFACE

IS_PLAIN_PYTHON = False
QUICK_INPUTS = 600

CLIENT, COPY = Who.CLIENT, Who.COPY
WHERE = b"\n:scheme http\n:authority a\n:path /in"
GRPC = b"\ncontent-type application/grpc"


def check(data: bytes) -> None:
    play(data, Act.FLOOD, Setting.HTTP2_COPY | Setting.ASLEEP | Setting.SCREENED)


def frame(who: Who, kind: int, payload: bytes = b"", stream: int = 0, flags: int = 0) -> Step:
    return Step(who, Act.FRAME, stream, flags, bytes([kind]) + payload)


def fields(who: Who, text: bytes, flags: int = END_HEADERS, stream: int = 1) -> Step:
    return Step(who, Act.FIELDS, stream, flags, text)


def ending(who: Who, text: bytes, stream: int = 1) -> Step:
    return fields(who, text, END_HEADERS | END_STREAM, stream)


def data(who: Who, flags: int = 0) -> Step:
    return frame(who, frames.DATA, b"hello", 1, flags)


def bulk(who: Who) -> tuple[Step, ...]:
    credit = (frame(Who(1 - who), frames.WINDOW_UPDATE, b"\0\2\0\0", on) for on in (0, 1))
    return Step(who, Act.POUR_DATA, 1), *credit, Step(who, Act.POUR_DATA, 1), data(who, END_STREAM)


GREETING = http1.ask(PREFACE), frame(CLIENT, frames.SETTINGS, b"\0\4\0\0\x80\0")
COPY_GREETING = frame(COPY, frames.SETTINGS, b"\0\3\0\0\0\2")
GET = b":method GET" + WHERE
REQUESTS = (
    (ending(CLIENT, GET + b"\ncookie a=b\ncookie c=d\nhost a\nx-forwarded-for ::1"),),
    (ending(CLIENT, b":method HEAD" + WHERE + b"\nuser-agent bot"),),
    (fields(CLIENT, b":method PUT" + WHERE + b"\ncontent-length 5", 0), data(CLIENT, END_STREAM)),
    (
        fields(CLIENT, b":method POST" + WHERE + GRPC + b"\nte trailers\ngrpc-timeout 9m"),
        data(CLIENT),
        ending(CLIENT, b"a b"),
    ),
)
REPLIES = (
    (fields(COPY, b":status 200\ncontent-length 5\nhost a"), data(COPY, END_STREAM)),
    (fields(COPY, b":status 103"), ending(COPY, b":status 304\ncontent-length 5")),
    (fields(COPY, b":status 200" + GRPC, 0), data(COPY), ending(COPY, b"grpc-status 0")),
)
MISHAPS = (
    *http1.MISHAPS,
    *(
        frame(who, frames.RST_STREAM, code.to_bytes(4), 1)
        for who, code in ((CLIENT, 8), (COPY, 0), (COPY, 7))
    ),
    *(frame(who, frames.GOAWAY, bytes(8)) for who in (CLIENT, COPY)),
)


def seeds() -> Iterator[bytes]:
    both = Setting.HTTP2_COPY
    for request, reply in product(REQUESTS, REPLIES):
        yield written(both, *GREETING, *request, COPY_GREETING, *reply)
    for request, text in product(REQUESTS, http1.REPLIES[:3]):
        yield written(Setting.SCREENED, *GREETING, *request, http1.answer(text), MISHAPS[2])
    for text, reply in product(http1.REQUESTS[3:7], REPLIES):
        yield written(both | Setting.ASLEEP, http1.ask(text), http1.WAKE, COPY_GREETING, *reply)
    call = *GREETING, REQUESTS[3][0], COPY_GREETING, data(CLIENT), *REPLIES[2]
    for mishap, at in product(MISHAPS, (3, 4, 7)):
        yield written(both, *call[:at], mishap, *call[at:], ending(CLIENT, GET, 3))
    post, wait = b":method POST" + WHERE, Step(CLIENT, Act.WAIT, 40)
    empty = fields(COPY, b":status 200\ncontent-length 0"), ending(COPY, b"a b")
    yield written(
        both, *GREETING, ending(CLIENT, post), COPY_GREETING, *empty, wait, ending(CLIENT, post, 3)
    )
    yield written(both, *call[:4], Step(CLIENT, Act.CLOSE_PORT), wait, *call[4:])
    yield written(both, http1.ask(http1.GET), COPY_GREETING, ending(COPY, b":status 200"))
    yield written(both, *call[:4], fields(COPY, b":status 099"))
    hurried = (
        fields(Who.HURRIED, text, END_HEADERS, on) for text, on in ((GET, 1), (GET + b"\nA b", 3))
    )
    yield written(0, *GREETING, *hurried)
    deaf = Step(CLIENT, Act.LISTEN, 1)
    yield written(both, *call[:4], *bulk(CLIENT), deaf, REPLIES[2][0], *bulk(COPY))
    floods = (
        (ending(CLIENT, GET), frame(CLIENT, frames.RST_STREAM, bytes(4), 1)),
        (frame(CLIENT, frames.PING, bytes(8)), frame(CLIENT, frames.PRIORITY, bytes(5), 1)),
        # One long field goes into HPACK's table, and is then named again and again.
        (
            frame(
                CLIENT,
                frames.HEADERS,
                b"\x82\x86\x84\x41\1a\x40\1a\x64" + b"b" * 100 + b"\xbe" * 12,
                1,
                5,
            ),
        ),
    )
    for steps in floods:
        yield written(0, *GREETING, *steps, Step(CLIENT, Act.FLOOD, 130))
