"""Reads a block of HTTP/2 fields by the rules of HTTP/1.1, and with its scanner.

So whatever would be illegal in HTTP/1.1 is refused, and cannot reach a copy that speaks it. A field
that only travels on is checked as it comes; the few that mean something here go to the scanner.
"""

cimport cython
from libc.string cimport memcmp

from protocols.buffer cimport Buffer, append, clear, front, put, queued
from protocols.http1.fields cimport travels_on
from protocols.http1.head cimport make_request, parse_response
from protocols.http1.syntax cimport Span, as_bytes, is_text, skip_token, spells, width
from protocols.message cimport CHUNKED, EMPTY, SIZED, UNTIL_CLOSE, Request, Response

from protocols.message import Malformed, TooLarge

cdef bytes GRPC_TYPE = b"application/grpc"
cdef Buffer text  # Scratch.


@cython.final
cdef class FieldBlock:
    def __dealloc__(self):
        clear(&self.lines)
        clear(&self.cookies)
        clear(&self.unread)

    cdef void begin(self, Py_ssize_t limit) noexcept:
        self.lines.end = self.cookies.end = self.unread.end = self.size = 0
        self.method = self.path = self.authority = self.status = None
        self.limit, self.illegal, self.is_grpc = limit, False, False

    cdef int add(self, Span name, Span value) except -1:
        self.size += width(name) + width(value) + 4
        if self.size > self.limit:
            return 0
        if not width(name) or not is_text(value):
            self.illegal = True
        elif name.start[0] == c':':
            self._add_pseudo(name, as_bytes(value))
        elif skip_token(name.start, name.end) != name.end or spells(name, b"connection"):
            self.illegal = True
        elif spells(name, b"cookie"):
            put(&self.cookies, b"; " if queued(&self.cookies) else b"cookie: ")
            append(&self.cookies, value.start, width(value))
        elif spells(name, b"host") and self.status is None:
            self.authority = self.authority or as_bytes(value)
            self.illegal |= self.authority.lower() != as_bytes(value).lower()
        else:
            if spells(name, b"content-type"):
                self.is_grpc = names_grpc(value)
            put_line(&self.lines if travels_on(name) else &self.unread, name, value)
        return 0

    cdef int _add_pseudo(self, Span name, bytes value) except -1:
        if spells(name, b":method"):
            self.method = value
        elif spells(name, b":path"):
            self.path = value
        elif spells(name, b":authority"):
            self.authority = value
        elif spells(name, b":status"):
            self.status = value
        return 0

    cdef Request request(self, bint ends_stream):
        self._check()
        if not self.path or (<const char*>self.path)[0] not in b"/*":
            raise Malformed("the target is not a path")
        put(&self.unread, b"\r\n")
        cdef Request request = make_request(
            self.method or b"", self.path, self.authority or b"", contents(&self.unread)
        )
        request.fields = self._take_fields(request.fields)
        if not ends_stream:
            request.framing = CHUNKED if request.length < 0 else SIZED
        elif request.method in (b"POST", b"PUT", b"PATCH"):
            request.length = 0  # Many HTTP/1.1 servers insist on being told.
        return request

    cdef Response response(self, bint ends_stream, bint to_head):
        self._check()
        text.end = 0
        put(&text, b"HTTP/1.1 ")
        put(&text, self.status or b"")
        put(&text, b" \r\n")
        append(&text, front(&self.unread), queued(&self.unread))
        put(&text, b"\r\n")
        cdef Response response = parse_response(front(&text), queued(&text), to_head)
        response.fields = self._take_fields(response.fields)
        if ends_stream:
            response.framing = EMPTY
        elif response.framing == UNTIL_CLOSE:
            response.framing = CHUNKED
        elif response.length == 0 and not to_head and response.status != 304:
            response.framing = SIZED  # Trailers may follow.
        return response

    cdef bytes trailers(self):
        self._check()
        return self._take_fields(b"")

    cdef int _check(self) except -1:
        if self.size > self.limit:
            raise TooLarge("the fields are too large")
        if self.illegal:
            raise Malformed("a field is not valid")
        return 0

    cdef bytes _take_fields(self, bytes kept):
        """`kept` is what the scanner passes on."""
        put(&self.lines, kept)
        if queued(&self.cookies):
            append(&self.lines, front(&self.cookies), queued(&self.cookies))
            put(&self.lines, b"\r\n")
        cdef bytes fields = as_bytes(contents(&self.lines)) if queued(&self.lines) else b""
        clear(&self.lines)
        clear(&self.cookies)
        clear(&self.unread)
        return fields


cdef inline int put_line(Buffer* lines, Span name, Span value) except -1:
    append(lines, name.start, width(name))
    append(lines, b": ", 2)
    append(lines, value.start, width(value))
    return append(lines, b"\r\n", 2)


cdef inline Span contents(Buffer* buffer) noexcept:
    return Span(front(buffer), front(buffer) + queued(buffer))


cdef bint names_grpc(Span kind) except -1:
    cdef Py_ssize_t size = len(GRPC_TYPE)
    if width(kind) < size or memcmp(kind.start, <const char*>GRPC_TYPE, size):
        return False
    return width(kind) == size or kind.start[size] in b"+;"
