"""Reads the head of a request or a response, and refuses whatever could be read in two ways."""

from libc.string cimport memchr, memcmp

from protocols.http1.fields cimport read_fields, take_line
from protocols.http1.syntax cimport (
    Span, as_bytes, is_digit, is_text, skip_token, span_of, take_until, width
)
from protocols.message cimport CHUNKED, EMPTY, SIZED, UNTIL_CLOSE, Request, Response

import re

from protocols.message import Malformed

cdef object AUTHORITY = re.compile(rb"(\[[0-9A-Fa-f:.]+\]|[-\w.~%!$&'()*+;=]{0,255})(?::\d{0,5})?")
cdef object ABSOLUTE_TARGET = re.compile(rb"(?i)https?://([^/?]+)/?(.*)")


cpdef Py_ssize_t head_size(const char* data, Py_ssize_t size, Py_ssize_t seen) noexcept:
    """Up to and with the empty line, or 0 if none has come. The first `seen` bytes had none."""
    cdef const char* end = data + size
    cdef const char* at = data + max(seen - 2, 0)
    while True:
        at = <const char*>memchr(at, c'\n', end - at)
        if at == NULL:
            return 0
        at += 1
        if at < end and at[0] == c'\r':
            at += 1
        if at < end and at[0] == c'\n':
            return at + 1 - data


cpdef int check_opening(const char* data, Py_ssize_t size, Py_ssize_t seen) except -1:
    """Refuses the start of another protocol at once, rather than wait for its empty line."""
    cdef Span rest = Span(data, data + size)
    if skip_token(data, data + 1) == data:
        raise Malformed("the method is not a token")
    if memchr(data + seen, c'\n', size - seen) and not memchr(data, c'\n', seen):
        read_request_line(Request.__new__(Request), take_line(&rest, False))
    return 0


cpdef Request parse_request(const char* data, Py_ssize_t size):
    cdef Request request = Request.__new__(Request)
    cdef Span rest = Span(data, data + size)
    read_request_line(request, take_line(&rest, False))
    return complete_request(request, rest)


cdef Request make_request(bytes method, bytes target, bytes authority, Span fields):
    """From the parts that HTTP/2 sends apart, under the same rules."""
    cdef Request request = Request.__new__(Request)
    request.method, request.target, request.authority = method, target, authority
    check_method_and_target(request)
    return complete_request(request, fields)


cdef Request complete_request(Request request, Span fields):
    read_fields(request, fields)
    if request.length > 0:
        request.framing = SIZED
    if request.authority is None:
        if not request.legacy:
            raise Malformed("there is no Host")
        request.authority = b""
    request.host = host_of(request.authority)
    if (<const char*>request.target)[0] != c'/':
        read_other_target(request)
    # After an upgrade to HTTP/2, later requests would pass by unrouted and unchecked.
    if request.upgrade is not None and b"h2" in request.upgrade.lower():
        request.upgrade = None
    return request


cpdef Response parse_response(const char* data, Py_ssize_t size, bint to_head):
    cdef Response response = Response.__new__(Response)
    cdef Span rest = Span(data, data + size)
    cdef Span line = take_line(&rest, True)
    response.legacy = is_legacy(take_until(&line, c' '))
    cdef Span code = take_until(&line, c' ')
    cdef const char* digits = code.start
    if not (
        width(code) == 3 and c'1' <= digits[0] <= c'9' and is_digit(digits[1]) and is_digit(digits[2])
        and is_text(line)
    ):
        raise Malformed("the status line is not valid")
    response.status = 100 * (digits[0] - c'0') + 10 * (digits[1] - c'0') + (digits[2] - c'0')
    response.reason = as_bytes(line)
    read_fields(response, rest)
    if response.status < 200 or response.status == 204:
        # It may send the body that it cannot have.
        response.keep_alive &= response.length <= 0 and response.framing != CHUNKED
        response.framing, response.length = EMPTY, -1
    elif to_head or response.status == 304 or response.length == 0:
        response.framing = EMPTY
    elif response.framing != CHUNKED:
        response.framing = SIZED if response.length > 0 else UNTIL_CLOSE
    return response


cdef int read_request_line(Request request, Span line) except -1:
    request.method = as_bytes(take_until(&line, c' '))
    request.target = as_bytes(take_until(&line, c' '))
    request.legacy = is_legacy(line)
    return check_method_and_target(request)


cdef int check_method_and_target(Request request) except -1:
    cdef Span method = span_of(request.method), target = span_of(request.target)
    cdef unsigned char c
    if not width(method) or skip_token(method.start, method.end) != method.end:
        raise Malformed("the method is not a token")
    if not width(target):
        raise Malformed("there is no target")
    for c in target.start[:width(target)]:
        if c <= c' ' or c > c'~' or c == c'#':
            raise Malformed("the target has a character that must be percent-encoded")
    if request.method == b"CONNECT":
        raise Malformed("CONNECT is for forward proxies")
    return 0


cdef bint is_legacy(Span version) except -1:
    if width(version) != 8 or memcmp(version.start, b"HTTP/1.", 7) or version.start[7] not in b"01":
        raise Malformed("the version is not HTTP/1.0 or HTTP/1.1")
    return version.start[7] == c'0'


cdef int read_other_target(Request request) except -1:
    if request.target == b"*" and request.method == b"OPTIONS":
        return 0
    match = ABSOLUTE_TARGET.fullmatch(request.target)
    if match is None:
        raise Malformed("the target is neither a path nor an http URL")
    request.authority, request.target = match[1], b"/" + match[2]
    request.host = host_of(request.authority)
    return 0


cdef bytes host_of(bytes authority):
    cdef Span rest = span_of(authority)
    cdef Span name = take_until(&rest, c':')
    if is_plain_host(name, rest):
        return authority if width(name) == len(authority) else as_bytes(name)
    match = AUTHORITY.fullmatch(authority)
    if match is None:
        raise Malformed("the Host is not a host and a port")
    return match[1].lower().removesuffix(b".")


cdef bint is_plain_host(Span name, Span port) noexcept:
    """What browsers send, which needs neither the pattern nor any change."""
    cdef char c
    for c in name.start[:width(name)]:
        if not (c'a' <= c <= c'z' or is_digit(c) or c == c'.' or c == c'-'):
            return False
    for c in port.start[:width(port)]:
        if not is_digit(c):
            return False
    return 0 < width(name) <= 255 and name.end[-1] != c'.' and width(port) <= 5
