from libc.stdint cimport int32_t, uint32_t

from gateway.owner cimport Owner
from gateway.relay cimport Stream
from gateway.wire cimport Wire
from protocols.buffer cimport Buffer
from protocols.http2.incoming cimport FieldBlock
from protocols.http2.library cimport Session, Setting
from protocols.http2.outgoing cimport Pairs

cdef Pairs pairs


cdef class Http2Stream


cdef class Http2Connection(Owner):
    cdef Wire wire
    cdef Session* session
    cdef dict streams
    cdef FieldBlock block
    cdef Py_ssize_t max_head_bytes, relays, continuations, chatter
    cdef double head_seconds, idle_seconds, chatter_since
    cdef bint over, flooded, dismissed

    cdef int open(self, Wire wire, Setting* settings, size_t count) except -1
    cdef int go_away(self, uint32_t code) except -1
    cdef int end(self, object cause) except -1
    cdef int headers(self, int32_t id, bint ends_stream) except -1
    cdef int control_frame(self, int type) except -1
    cdef int stream_closed(self, Http2Stream stream, uint32_t code) except -1
    cdef int stream_lost(self, Http2Stream stream, object cause) except -1


cdef class Http2Stream(Stream):
    cdef Http2Connection connection
    cdef int32_t id
    cdef Buffer unsent
    cdef bytes trailers
    cdef size_t received_bytes, unacknowledged, interim_replies
    cdef bint paused, deferred, closed, counted

    cdef int join(self, Http2Connection connection) except -1
    cdef int reset(self, uint32_t code) except -1
    cdef int leave(self) except -1
    cdef int end_sent(self) except -1
    cdef bint admits_interim_reply(self) noexcept
    cdef int _offer(self) except -1
