"""Finds the payload and the end of a body, without copying it."""

cimport cython
from libc.limits cimport LLONG_MAX
from libc.string cimport memchr

from protocols.http1.fields cimport read_trailers, take_line
from protocols.http1.head cimport head_size
from protocols.http1.syntax cimport Span, is_digit, is_text, lower, take_until, trimmed, width
from protocols.message cimport CHUNKED, EMPTY, UNTIL_CLOSE, Framing

from protocols.message import Malformed, TooLarge


cdef enum:
    MAX_SIZE_DIGITS = 16
    MAX_SIZE_LINE_BYTES = 1024
    MAX_TRAILER_BYTES = 16384


@cython.final
@cython.no_gc
cdef class BodyReader:
    cpdef int begin(self, Framing framing, long long length, bint lenient) except -1:
        self.framing, self.remaining, self.lenient = framing, length, lenient
        self.stage = DONE if framing == EMPTY else CHUNK_SIZE if framing == CHUNKED else PAYLOAD
        self.seen = 0
        self.trailers = b""
        return 0

    cpdef bint done(self) noexcept:
        return self.stage == DONE

    cdef long long payload_ahead(self) noexcept:
        """How many of the next bytes `step` would take without looking at them."""
        if self.stage != PAYLOAD:
            return 0
        return LLONG_MAX if self.framing == UNTIL_CLOSE else self.remaining

    cpdef Py_ssize_t step(self, const char* data, Py_ssize_t size) except -1:
        """Takes one run of payload or of framing from the front, and tells its size.

        0 means that more must come first; the same bytes are then offered again, with the rest.
        """
        self.was_payload = self.stage == PAYLOAD
        if self.stage == PAYLOAD:
            if self.framing != UNTIL_CLOSE:
                size = min(size, self.remaining)
                self.remaining -= size
                if not self.remaining:
                    self.stage = CHUNK_END if self.framing == CHUNKED else DONE
            return size
        if self.stage == CHUNK_SIZE:
            return self._chunk_size(data, size)
        if self.stage == DONE or size < 2:
            return 0
        if self.stage == TRAILERS:
            return self._trailers(data, size)
        if data[0] != c'\r' or data[1] != c'\n':
            raise Malformed("a chunk is longer than its size")
        self.stage = CHUNK_SIZE
        return 2

    cdef Py_ssize_t _chunk_size(self, const char* data, Py_ssize_t size) except -1:
        if not memchr(data, c'\n', min(size, MAX_SIZE_LINE_BYTES)):
            if size >= MAX_SIZE_LINE_BYTES:
                raise Malformed("a chunk's size line is too long")
            return 0
        cdef Span rest = Span(data, data + size)
        cdef Span extensions = take_line(&rest, False)
        cdef Span digits = take_until(&extensions, c';')
        if not is_text(extensions):
            raise Malformed("a chunk extension has a control character")
        self.remaining = hexadecimal(trimmed(digits) if self.lenient else digits)
        self.stage = PAYLOAD if self.remaining else TRAILERS
        return rest.start - data

    cdef Py_ssize_t _trailers(self, const char* data, Py_ssize_t size) except -1:
        cdef Py_ssize_t used = 2
        if data[0] == c'\n':
            raise Malformed("a line does not end with CRLF")
        if data[0] != c'\r' or data[1] != c'\n':
            used = head_size(data, min(size, MAX_TRAILER_BYTES), self.seen)
            if not used:
                if size >= MAX_TRAILER_BYTES:
                    raise TooLarge("the trailers are too large")
                self.seen = size
                return 0
            self.trailers = read_trailers(Span(data, data + used), self.lenient)
        self.stage = DONE
        return used


cdef long long hexadecimal(Span digits) except -1:
    cdef unsigned long long value = 0
    cdef char c
    for c in digits.start[:width(digits)]:
        if not (is_digit(c) or c'a' <= lower(c) <= c'f'):
            raise Malformed("a chunk's size is not a number")
        value = 16 * value + (c - c'0' if is_digit(c) else lower(c) - c'a' + 10)
    if not 0 < width(digits) <= MAX_SIZE_DIGITS or value >> 63:
        raise Malformed("a chunk's size is not a number")
    return value
