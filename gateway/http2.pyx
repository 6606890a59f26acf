"""What HTTP/2 toward clients and toward copies have in common: streams and flow control.

Only a stream's own window waits for its reader. The connection's is given back at once, so a held
upload or a slow download stalls no neighbour.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t

from gateway.owner cimport Owner
from gateway.relay cimport Stream
from gateway.wire cimport Wire
from protocols.buffer cimport append, clear, queued
from protocols.http2.incoming cimport FieldBlock
from protocols.http2.library cimport *
from protocols.http2.outgoing cimport Pairs

import struct

from gateway.causes import Cause


cdef enum:
    CONNECTION_WINDOW = 1 << 30
    CONGESTED_BYTES = 32768
    MAX_INTERIM_REPLIES = 64  # Flow control does not hold these back.

cdef Pairs pairs = Pairs()


class Flood(Exception):
    """The peer makes us work far more than it does."""


cdef class Http2Connection(Owner):
    def __dealloc__(self):
        if self.session != NULL:
            nghttp2.session_del(self.session)

    cdef int open(self, Wire wire, Setting* settings, size_t count) except -1:
        """After `give_session`."""
        self.wire, wire.owner = wire, self
        self.streams, self.block = {}, FieldBlock.__new__(FieldBlock)
        nghttp2.submit_settings(self.session, 0, settings, count)
        nghttp2.session_set_local_window_size(self.session, 0, 0, CONNECTION_WINDOW)
        return wire.ask()

    # From the wire

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        cdef ssize_t result
        try:
            result = nghttp2.session_mem_recv(self.session, <const uint8_t*>data, size)
        except Flood:
            result = NGHTTP2_ERR_FLOODED
        if result == NGHTTP2_ERR_FLOODED:
            self.go_away(NGHTTP2_ENHANCE_YOUR_CALM)
        elif result < 0:
            self.go_away(NGHTTP2_PROTOCOL_ERROR)
        else:
            self.wire.ask()
        return size

    cdef int produce(self) except -1:
        cdef const uint8_t* data
        cdef ssize_t size
        while not self.wire.congested():
            size = nghttp2.session_mem_send(self.session, &data)
            if size < 0:
                return self.go_away(NGHTTP2_INTERNAL_ERROR)
            if not size:
                break
            append(self.wire.output(), <const char*>data, size)
        if not (
            nghttp2.session_want_read(self.session) or nghttp2.session_want_write(self.session)
        ):
            self.end(Cause.BAD_REPLY)
        elif self.dismissed:
            self.go_away(NGHTTP2_NO_ERROR)
        return 0

    cdef int drained(self) except -1:
        return self.wire.ask() if nghttp2.session_want_write(self.session) else 0

    cdef int ended(self) except -1:
        return self.end(Cause.COPY_HUNG_UP)

    cdef int broke(self) except -1:
        return self.end(Cause.COPY_HUNG_UP)

    cdef int expired(self) except -1:
        return self.go_away(NGHTTP2_NO_ERROR)

    # Ending

    cdef int go_away(self, uint32_t code) except -1:
        """Written by hand, since libnghttp2 may not be used again after some errors."""
        last = nghttp2.session_get_last_proc_stream_id(self.session)
        self.wire.write(struct.pack("!xHBBIII", 8, NGHTTP2_GOAWAY, 0, 0, last, code))
        # A peer that is still sending must get to read it. An idle one may not be listening.
        self.wire.close(self.wire.is_client and code != NGHTTP2_NO_ERROR)
        return self.end(Cause.BAD_REPLY)

    cdef int end(self, object cause) except -1:
        cdef Http2Stream stream
        self.over = True
        if self.wire.owner is self:
            self.wire.close(self.wire.is_client)
        streams, self.streams = self.streams, {}
        for stream in streams.values():
            stream.closed = True
        # Newest first, or one that is held would be forwarded in the place that an older one frees.
        for stream in reversed(streams.values()):
            if stream.relay is not None:
                stream.leave()
                self.stream_lost(stream, cause)
        return 0

    # For each side to fill in

    cdef int headers(self, int32_t id, bint ends_stream) except -1:
        """`block` is complete."""
        raise NotImplementedError

    cdef int control_frame(self, int type) except -1:
        raise NotImplementedError

    cdef int stream_closed(self, Http2Stream stream, uint32_t code) except -1:
        """`stream` is None if libnghttp2 refused it before we saw it."""
        raise NotImplementedError

    cdef int stream_lost(self, Http2Stream stream, object cause) except -1:
        raise NotImplementedError


cdef class Http2Stream(Stream):
    def __dealloc__(self):
        clear(&self.unsent)

    cdef int join(self, Http2Connection connection) except -1:
        self.connection, self.counted = connection, True
        connection.relays += 1
        connection.wire.deadline = 0
        return 0

    cdef int leave(self) except -1:
        """Its relay is over. The stream lasts until its last bytes have gone."""
        if self.counted:
            self.counted = False
            self.connection.relays -= 1
            if not self.connection.relays and not self.connection.over:
                self.connection.wire.expire_in(self.connection.idle_seconds)
        return 0

    cdef int reset(self, uint32_t code) except -1:
        if not self.closed:
            self.closed = True
            nghttp2.submit_rst_stream(self.connection.session, 0, self.id, code)
            self.connection.wire.ask()
        return 0

    cdef int end_sent(self) except -1:
        pass

    cdef bint admits_interim_reply(self) noexcept:
        self.interim_replies += 1
        return self.interim_replies <= MAX_INTERIM_REPLIES

    cdef int _offer(self) except -1:
        if self.deferred and not self.closed:
            self.deferred = False
            nghttp2.session_resume_data(self.connection.session, self.id)
        return self.connection.wire.ask()

    # From the relay

    cdef int send_data(self, const char* data, Py_ssize_t size) except -1:
        append(&self.unsent, data, size)
        return self._offer()

    cdef int send_end(self, bytes trailers) except -1:
        self.trailers = trailers
        return self._offer()

    cdef bint congested(self) except -1:
        return queued(&self.unsent) >= CONGESTED_BYTES

    cdef int pause(self) except -1:
        self.paused = True
        return 0

    cdef int resume(self) except -1:
        self.paused = False
        if self.unacknowledged and not self.closed:
            nghttp2.session_consume_stream(self.connection.session, self.id, self.unacknowledged)
            self.unacknowledged = 0
            self.connection.wire.ask()
        return 0

    cdef int finish(self) except -1:
        self.resume()  # What still comes is dropped.
        return self.leave()
