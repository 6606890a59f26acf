cimport cython

from protocols.buffer cimport Buffer
from protocols.http1.syntax cimport Span
from protocols.message cimport Request, Response


@cython.final
cdef class FieldBlock:
    cdef Buffer lines, cookies, unread
    cdef bytes method, path, authority, status
    cdef Py_ssize_t size, limit
    cdef bint illegal, is_grpc

    cdef void begin(self, Py_ssize_t limit) noexcept
    cdef int add(self, Span name, Span value) except -1
    cdef Request request(self, bint ends_stream)
    cdef Response response(self, bint ends_stream, bint to_head)
    cdef bytes trailers(self)
    cdef int _add_pseudo(self, Span name, bytes value) except -1
    cdef int _check(self) except -1
    cdef bytes _take_fields(self, bytes kept)
