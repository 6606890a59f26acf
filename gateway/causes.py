"""Every reason for which the gateway answers in a copy's place, and the answer."""

import math
import time
from collections import Counter
from enum import Enum
from http import HTTPStatus

from protocols.grpc import Status, status_lines
from protocols.http1.head import parse_response
from protocols.message import Response

Reply = tuple[Response, bytes]
"""A head and a body."""


class Cause(Enum):
    """A status, an error type of RFC 9209, words for people, and the usual Retry-After."""

    USE_HTTPS = 308, "proxy_internal_response", "the service is reached over TLS", 0
    MALFORMED = 400, "http_request_error", "the request is malformed", 0
    NOT_TLS = 400, "http_request_error", "this port takes only TLS", 0
    DENIED = 403, "http_request_denied", "the service is private", 0
    NO_ROUTE = 404, "destination_not_found", "no service has this host and path", 0
    HEAD_TOO_SLOW = 408, "http_request_error", "the request came too slowly", 0
    MISDIRECTED = 421, "http_request_error", "the service needs a connection of its own", 0
    TOO_LARGE = 431, "http_request_error", "the request's fields are too large", 0
    COPY_HUNG_UP = 502, "connection_terminated", "the service hung up without a reply", 0
    BAD_REPLY = 502, "http_protocol_error", "the service's reply is malformed", 0
    NO_HTTP2 = 502, "proxy_configuration_error", "the gateway cannot speak HTTP/2 here", 0
    ELSEWHERE = 502, "destination_ip_unroutable", "this gateway cannot reach the service", 0
    QUEUE_FULL = 503, "connection_limit_reached", "the service's queue is full", 1
    WAIT_OVER = 503, "destination_unavailable", "the service was not ready in time", 5
    ASLEEP = 503, "destination_unavailable", "the service is asleep", 30
    WAKING = 503, "destination_unavailable", "the service is starting", 3
    START_FAILED = 503, "destination_unavailable", "the service failed to start", 1
    STOPPED = 503, "destination_unavailable", "the service is stopped", 30
    POLICYD_ABSENT = 503, "destination_unavailable", "the service cannot be woken now", 5
    NOT_ACCEPTING = 503, "connection_timeout", "the service is not accepting connections", 5
    OVERLOADED = 503, "connection_limit_reached", "the gateway has too many connections", 1

    def __init__(self, status: int, error: str, words: str, retry_after: int) -> None:
        self.status = status
        self.error = error
        self.words = words
        self.retry_after = retry_after


refusals = Counter[Cause]()
"""How often this process has answered for each."""

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_BODILESS = (204, 205, 304)
_GRPC = {
    308: Status.FAILED_PRECONDITION,
    400: Status.INTERNAL,
    403: Status.PERMISSION_DENIED,
    404: Status.UNIMPLEMENTED,
    431: Status.RESOURCE_EXHAUSTED,
}


def refusal(cause: Cause, retry_after: float = 0) -> Reply:
    text = f"{cause.status} {_PHRASES[cause.status]}: {cause.words}.\n"
    return plain_reply(cause.status, text, _explanation(cause, retry_after))


def fixed_reply(status: int, text: str | None) -> Reply:
    """What an ignore rule answers for a service that is asleep."""
    words = Cause.ASLEEP.words
    fields = _explanation(Cause.ASLEEP, 0) if status == Cause.ASLEEP.status else _own_word(words)
    if status in _BODILESS:
        return _head(status, fields, to_head=True), b""
    if text is None:
        text = f"{status} {_PHRASES.get(status, '')}".strip() + f": {words}.\n"
    return plain_reply(status, text, fields)


def page_reply(html: str) -> Reply:
    return plain_reply(Cause.WAKING.status, html, _explanation(Cause.WAKING, 0), b"text/html")


def ready_reply() -> Reply:
    """The answer to a waiting page's question."""
    fields = _own_word("the service is ready") + b"Wakegate-Ready: ?1\r\n"
    return _head(204, fields, to_head=True), b""


def plain_reply(status: int, text: str, fields: bytes = b"", kind: bytes = b"text/plain") -> Reply:
    body = text.encode()
    content = b"Content-Type: %s; charset=utf-8\r\nContent-Length: %d\r\n" % (kind, len(body))
    return _head(status, content + fields, to_head=False), body


def grpc_refusal(cause: Cause, retry_after: float = 0) -> Reply:
    fields = _explanation(cause, retry_after) + grpc_trailers(cause, retry_after)
    return _head(200, b"Content-Type: application/grpc\r\n" + fields, to_head=True), b""


def grpc_trailers(cause: Cause, retry_after: float = 0) -> bytes:
    status = _GRPC.get(cause.status, Status.UNAVAILABLE)
    return status_lines(status, cause.words, _seconds(cause, retry_after))


def _seconds(cause: Cause, retry_after: float) -> int:
    return math.ceil(retry_after) or cause.retry_after


def _explanation(cause: Cause, retry_after: float) -> bytes:
    fields = _own_word(cause.words, cause.error)
    if seconds := _seconds(cause, retry_after):
        fields += b"Retry-After: %d\r\n" % seconds
    return fields


def _own_word(words: str, error: str = "proxy_internal_response") -> bytes:
    return f'Proxy-Status: wakegate; error={error}; details="{words}"\r\n'.encode()


def _head(status: int, fields: bytes, to_head: bool) -> Response:
    date = time.strftime("%a, %d %b %Y %T GMT", time.gmtime())
    start = f"HTTP/1.1 {status} {_PHRASES.get(status, '')}\r\nDate: {date}\r\n"
    head = start.encode() + b"Cache-Control: no-store\r\n" + fields + b"\r\n"
    return parse_response(head, len(head), to_head)
