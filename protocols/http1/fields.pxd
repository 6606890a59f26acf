from protocols.http1.syntax cimport Span
from protocols.message cimport Head

cdef Span take_line(Span* rest, bint lenient) except *
cdef int read_fields(Head head, Span block) except -1
cdef bytes read_trailers(Span block, bint lenient)
cdef bint travels_on(Span name) noexcept
