cimport cython

from protocols.buffer cimport Buffer
from protocols.http2.library cimport Pair
from protocols.message cimport Head, Request, Response


@cython.final
cdef class Pairs:
    cdef Buffer array, digits

    cdef Pair* first(self) noexcept
    cdef size_t count(self) noexcept
    cdef int of_request(self, Request request, bytes fields) except -1
    cdef int of_response(self, Response response, bytes own_fields) except -1
    cdef int of_trailers(self, bytes trailers) except -1
    cdef int _begin(self) except -1
    cdef int _add(self, bytes name, bytes value) except -1
    cdef int _add_lines(self, bytes lines) except -1
    cdef int _add_length(self, Head head) except -1
