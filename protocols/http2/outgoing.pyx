"""Lists a message's fields for libnghttp2, which copies them and lowers the names."""

cimport cython
from libc.stdint cimport uint8_t

from protocols.buffer cimport Buffer, append, clear, front, queued
from protocols.http1.syntax cimport Span, span_of, take_until, trimmed, width
from protocols.http1.write cimport put_number
from protocols.http2.library cimport Pair
from protocols.message cimport Head, Request, Response

cdef tuple STATUSES = tuple([b"%d" % status for status in range(1000)])


@cython.final
cdef class Pairs:
    """Each `of_` fills it anew, with pointers into its arguments, which the caller must keep."""

    def __dealloc__(self):
        clear(&self.array)
        clear(&self.digits)

    cdef Pair* first(self) noexcept:
        return <Pair*>front(&self.array)

    cdef size_t count(self) noexcept:
        return <size_t>queued(&self.array) // sizeof(Pair)

    cdef int of_request(self, Request request, bytes fields) except -1:
        self._begin()
        self._add(b":method", request.method)
        self._add(b":scheme", b"http")
        self._add(b":path", request.target)
        self._add(b":authority", request.authority or b"localhost")
        if request.takes_trailers:
            self._add(b"te", b"trailers")
        self._add_lines(fields)
        self._add_lines(request.forwarding)
        return self._add_length(request)

    cdef int of_response(self, Response response, bytes own_fields) except -1:
        self._begin()
        self._add(b":status", STATUSES[response.status])
        self._add_lines(response.fields)
        self._add_lines(own_fields)
        return self._add_length(response)

    cdef int of_trailers(self, bytes trailers) except -1:
        self._begin()
        return self._add_lines(trailers)

    cdef int _begin(self) except -1:
        self.array.end = self.digits.end = 0
        return 0

    cdef int _add(self, bytes name, bytes value) except -1:
        return add_pair(&self.array, span_of(name), span_of(value))

    cdef int _add_lines(self, bytes lines) except -1:
        cdef Span name, line, rest = span_of(lines)
        while width(rest):
            line = take_until(&rest, c'\n')
            line.end -= 1
            name = take_until(&line, c':')
            add_pair(&self.array, name, trimmed(line))
        return 0

    cdef int _add_length(self, Head head) except -1:
        if head.length < 0:
            return 0
        put_number(&self.digits, head.length, 10)
        cdef Span length = Span(front(&self.digits), front(&self.digits) + queued(&self.digits))
        return add_pair(&self.array, span_of(b"content-length"), length)


cdef inline int add_pair(Buffer* array, Span name, Span value) except -1:
    cdef Pair pair = Pair(<uint8_t*>name.start, <uint8_t*>value.start, width(name), width(value), 0)
    return append(array, <char*>&pair, sizeof(pair))
