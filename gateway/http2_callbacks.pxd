from gateway.http2 cimport Http2Connection, Http2Stream
from protocols.http2.library cimport Provider


cdef int give_session(Http2Connection connection, bint serves) except -1
cdef Provider body_of(Http2Stream stream) noexcept
