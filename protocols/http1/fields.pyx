"""Checks field lines, and sorts them into those that travel on and those that end at this hop."""

from protocols.buffer cimport Buffer, append, front, queued
from protocols.http1.syntax cimport (
    Span, as_bytes, is_digit, is_text, lower, skip_token, spells, take_until, trimmed, width
)
from protocols.message cimport CHUNKED, Head, Request

from protocols.message import Malformed


cdef enum Kind:
    END_TO_END
    HOP_BY_HOP
    FORWARDING
    HOST
    CONNECTION
    CONTENT_LENGTH
    TRANSFER_ENCODING
    TE
    UPGRADE


cdef struct Field:
    Span line, name, value
    Kind kind


cdef enum:
    MAX_LENGTH_DIGITS = 18

cdef Buffer kept, claimed  # Scratch, so that a head costs one allocation and not one a line.


cdef Span take_line(Span* rest, bint lenient) except *:
    """Apps may end a line with a bare LF. Clients may not: that is how requests are smuggled."""
    cdef Span line = take_until(rest, c'\n')
    if width(line) and line.end[-1] == c'\r':
        line.end -= 1
    elif not lenient:
        raise Malformed("a line does not end with CRLF")
    return line


cdef bint take_field(Span* rest, Field* field, bint lenient) except -1:
    field.line = take_line(rest, lenient)
    if not width(field.line):
        return False
    field.name = Span(field.line.start, skip_token(field.line.start, field.line.end))
    if not width(field.name) or field.name.end[0] != c':':
        raise Malformed("a field name is not a token followed by a colon")
    field.value = trimmed(Span(field.name.end + 1, field.line.end))
    if not is_text(field.value):
        raise Malformed("a field value has a control character")
    field.kind = kind_of(field.name)
    return True


cdef Kind kind_of(Span name) noexcept:
    cdef char initial = lower(name.start[0])
    if initial == c'c':
        if spells(name, b"connection"):
            return CONNECTION
        if spells(name, b"content-length"):
            return CONTENT_LENGTH
    elif initial == c'h' and spells(name, b"host"):
        return HOST
    elif initial == c't':
        if spells(name, b"transfer-encoding"):
            return TRANSFER_ENCODING
        if spells(name, b"te"):
            return TE
    elif initial == c'u' and spells(name, b"upgrade"):
        return UPGRADE
    elif initial == c'k' and spells(name, b"keep-alive"):
        return HOP_BY_HOP
    elif initial == c'p':
        if spells(name, b"proxy-connection") or spells(name, b"proxy-authorization"):
            return HOP_BY_HOP
        if spells(name, b"proxy-authenticate"):
            return HOP_BY_HOP
    elif initial == c'f' and spells(name, b"forwarded"):
        return FORWARDING
    elif initial == c'x':
        if reads_as(name, b"x-forwarded-") or (width(name) == 9 and reads_as(name, b"x-real-ip")):
            return FORWARDING
    return END_TO_END


cdef bint travels_on(Span name) noexcept:
    """Unless a Connection field names it, it is passed on unread."""
    return kind_of(name) == END_TO_END


cdef bint reads_as(Span name, bytes prefix) noexcept:
    """CGI and WSGI apps cannot tell an underscore in a name from a hyphen."""
    cdef const char* wanted = prefix
    cdef Py_ssize_t i
    if width(name) < len(prefix):
        return False
    for i in range(len(prefix)):
        if (c'-' if name.start[i] == c'_' else lower(name.start[i])) != wanted[i]:
            return False
    return True


cdef int read_fields(Head head, Span block) except -1:
    cdef Request request = <Request>head if type(head) is Request else None
    cdef Field field
    cdef Span option
    cdef set nominated = None
    cdef bint close = False, keep = False, upgrading = False
    kept.end = claimed.end = 0
    head.length = -1
    while take_field(&block, &field, request is None):
        if field.kind == END_TO_END or (request is None and field.kind in (FORWARDING, HOST)):
            keep_line(&kept, field.line)
        elif field.kind == FORWARDING:
            keep_line(&claimed, field.line)
        elif field.kind == HOST:
            if request.authority is not None:
                raise Malformed("there is more than one Host")
            request.authority = as_bytes(field.value)
        elif field.kind == CONTENT_LENGTH:
            read_length(head, field.value, request is None)
        elif field.kind == TRANSFER_ENCODING:
            if head.framing == CHUNKED or head.legacy or not spells(field.value, b"chunked"):
                raise Malformed("Transfer-Encoding is not a single HTTP/1.1 `chunked`")
            head.framing = CHUNKED
        elif field.kind == UPGRADE:
            head.upgrade = as_bytes(field.value)
        elif field.kind == TE and request is not None:
            request.takes_trailers |= as_bytes(field.value).lower().find(b"trailers") >= 0
        elif field.kind == CONNECTION:
            while width(field.value):
                option = trimmed(take_until(&field.value, c','))
                if spells(option, b"keep-alive"):
                    keep = True
                elif spells(option, b"close"):
                    close = True
                elif spells(option, b"upgrade"):
                    upgrading = True
                else:
                    nominated = nominated or set()
                    nominated.add(as_bytes(option).lower())
    if head.framing == CHUNKED and head.length >= 0:
        raise Malformed("there is both a Content-Length and a Transfer-Encoding")
    head.keep_alive = not close and (keep or not head.legacy)
    head.fields = without(nominated, contents(&kept))
    if request is not None:
        if queued(&claimed):
            request.forwarding = contents(&claimed)
        if head.legacy or not upgrading or not head.upgrade:
            head.upgrade = None
    return 0


cdef bytes read_trailers(Span block, bint lenient):
    cdef Field field
    kept.end = 0
    while take_field(&block, &field, lenient):
        if field.kind == END_TO_END:
            keep_line(&kept, field.line)
    return contents(&kept)


cdef int read_length(Head head, Span value, bint may_repeat) except -1:
    cdef long long length = 0
    cdef char c
    if not 0 < width(value) <= MAX_LENGTH_DIGITS:
        raise Malformed("Content-Length is not a number")
    for c in value.start[:width(value)]:
        if not is_digit(c):
            raise Malformed("Content-Length is not a number")
        length = 10 * length + (c - c'0')
    if head.length >= 0 and not (may_repeat and length == head.length):
        raise Malformed("there is more than one Content-Length")
    head.length = length
    return 0


cdef inline int keep_line(Buffer* lines, Span line) except -1:
    append(lines, line.start, width(line))
    return append(lines, b"\r\n", 2)


cdef inline bytes contents(Buffer* lines):
    return front(lines)[:queued(lines)] if queued(lines) else b""


cdef bytes without(set names, bytes fields):
    if names is None:
        return fields
    lines = fields.splitlines(True)
    return b"".join([line for line in lines if line.partition(b":")[0].lower() not in names])
