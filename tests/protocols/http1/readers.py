"""Our scanner and two independent parsers, each giving its reading of one message."""

from dataclasses import dataclass, field
from itertools import pairwise

import h11
import httptools

from protocols.http1.body import BodyReader
from protocols.http1.head import check_opening, head_size, parse_request, parse_response
from protocols.message import Framing, Malformed

# The scanner sets these apart or drops them. The tables in test_head.py cover that.
APART = {b"host", b"content-length", b"transfer-encoding", b"connection", b"keep-alive", b"te"}
MAX_HEAD_BYTES = 2**20


@dataclass
class Reading:
    """A whole message. A reader gives None for one that it refuses or finds unfinished."""

    start: tuple = ()
    fields: list = field(default_factory=list)
    body: bytes = b""
    trailers: list = field(default_factory=list)
    until_close: bool = field(default=False, compare=False)


def pairs(lines):
    return _passed_on(line.split(b":", 1) for line in lines.splitlines())


def _passed_on(fields):
    tidy = [(bytes(name).lower(), bytes(value).strip(b" \t")) for name, value in fields]
    return [(name, value) for name, value in tidy if name not in APART]


def split(data, cuts):
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in pairwise(edges)]


def scan_body(reader, pieces, unread=b""):
    """Gives the payload, and what came after the body."""
    payload, pieces = b"", iter(pieces)
    while not reader.done():
        if used := unread and reader.step(unread, len(unread)):
            payload += unread[:used] if reader.was_payload else b""
            unread = unread[used:]
        elif piece := next(pieces, b""):
            unread += piece
        else:
            break
    return payload, unread + b"".join(pieces)


def ours(pieces, request, to_head=False):
    """Uses the scanner as the gateway does. Gives the reading, and what came after the message."""
    unread, size, pieces = b"", 0, iter(pieces)
    try:
        while not size:
            seen = len(unread)
            if not (piece := next(pieces, b"")):
                return None, b""
            unread += piece
            size = head_size(unread, len(unread), seen)
            if request and not size:
                check_opening(unread, len(unread), seen)
        head = parse_request(unread, size) if request else parse_response(unread, size, to_head)
        reader = BodyReader()
        reader.begin(head.framing, head.length, not request)
        body, rest = scan_body(reader, pieces, unread[size:])
    except Malformed:
        return None, b""
    if not reader.done() and head.framing != Framing.UNTIL_CLOSE:
        return None, b""
    start = (head.method, head.target) if request else (head.status,)
    parts = pairs(head.fields), body, pairs(reader.trailers), not reader.done()
    return Reading((*start, head.legacy), *parts), rest


def h11_given(data, request, to_head):
    connection = h11.Connection(h11.SERVER if request else h11.CLIENT, MAX_HEAD_BYTES)
    if not request:
        method = "HEAD" if to_head else "GET"
        connection.send(h11.Request(method=method, target="/", headers=[("Host", "a")]))
    connection.receive_data(data)
    return connection


def by_h11(data, request, to_head=False):
    """Like `ours`, it also gives what came after the message."""
    connection, reading = h11_given(data, request, to_head), Reading()
    connection.receive_data(b"")
    try:
        while not isinstance(event := connection.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                reading.body += event.data
            elif isinstance(event, h11.ConnectionClosed):
                return None, b""
            else:
                start = (event.method, event.target) if request else (event.status_code,)
                reading.start = (*start, event.http_version == b"1.0")
                reading.fields = _passed_on(event.headers)
                if isinstance(event, h11.InformationalResponse):
                    return reading, connection.trailing_data[0]
    except h11.RemoteProtocolError:
        return None, b""
    reading.trailers = _passed_on(event.headers)
    return reading, connection.trailing_data[0]


class _Complete(Exception):
    pass


class _Listener:
    def __init__(self, request):
        self.parser = (httptools.HttpRequestParser if request else httptools.HttpResponseParser)(
            self
        )
        self.request, self.reading, self.target = request, Reading(), b""
        self.framed = self.complete = False

    def on_url(self, part):
        self.target += part

    def on_header(self, name, value):
        self.framed |= name.lower() in (b"content-length", b"transfer-encoding")
        fields = self.reading.trailers if self.reading.start else self.reading.fields
        fields += _passed_on([(name, value)])

    def on_headers_complete(self):
        parser = self.parser
        start = (parser.get_method(), self.target) if self.request else (parser.get_status_code(),)
        self.reading.start = (*start, parser.get_http_version() == "1.0")

    def on_body(self, part):
        self.reading.body += part

    def on_message_complete(self):
        self.complete = True
        raise _Complete  # The only way to stop it at the end of the first message.


def by_httptools(data, request):
    listener = _Listener(request)
    try:
        listener.parser.feed_data(data)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return listener.reading if listener.complete else None
    # It cannot be told that the input has ended, which is what ends a reply with no framing.
    return listener.reading if listener.reading.start and not listener.framed else None
