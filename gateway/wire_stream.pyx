"""A stream with a wire to itself. As it stands it is raw TCP: a body, each way, ended by close."""

from gateway.relay cimport Stream
from gateway.splicing cimport splice
from gateway.wire cimport Wire
from protocols.buffer cimport append
from protocols.http1.body cimport BodyReader
from protocols.http1.write cimport write_chunk, write_last_chunk
from protocols.message cimport CHUNKED, UNTIL_CLOSE

from gateway.causes import Cause


def drop(Wire wire not None):
    wire.close(False)


cdef class WireStream(Stream):
    cdef int own(self, Wire wire) except -1:
        self.wire, wire.owner = wire, self
        self.incoming = BodyReader.__new__(BodyReader)
        return 0

    cdef int become_tunnel(self) except -1:
        self.incoming.begin(UNTIL_CLOSE, -1, False)
        self.outgoing = UNTIL_CLOSE
        self.wire.deadline = 0
        return self.wire.resume()

    cdef Py_ssize_t relay_body(self, const char* data, Py_ssize_t size) except -1:
        cdef Py_ssize_t step, used = 0
        while used < size:
            step = self.incoming.step(data + used, size - used)
            if not step:
                break
            if self.incoming.was_payload:
                self.relay.data(self, data + used, step)
            used += step
        return used

    cdef int body_passed(self) except -1:
        """A bypass has taken the last of a body with a length."""
        raise NotImplementedError

    # From the wire

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        self.relay.data(self, data, size)
        return size

    cdef bint bypass(self) except -1:
        cdef long long most = self.incoming.payload_ahead()
        if self.relay is None or not most:
            return False
        other = self.relay.copy if self is self.relay.client else self.relay.client
        if not isinstance(other, WireStream) or (<WireStream>other).outgoing == CHUNKED:
            return False
        cdef WireStream sink = <WireStream>other
        cdef Py_ssize_t size = splice(self.wire, sink.wire, most)
        if not size:
            return False
        self.incoming.step(NULL, size)
        self.relay.passed(self, size)
        if not sink.wire.unsent():
            sink.drained()
        if self.incoming.done():
            self.body_passed()
        return True

    cdef int ended(self) except -1:
        if self.wire.cut_short():
            self.wire.reset()
            return self.broke()
        return self.relay.end(self, b"")

    cdef int broke(self) except -1:
        if self.relay is None:
            return 0
        if self.wire.is_client:
            return self.relay.client_lost()
        return self.relay.copy_lost(Cause.COPY_HUNG_UP, False)

    cdef int drained(self) except -1:
        return 0 if self.relay is None else self.relay.drained(self)

    # From the relay

    cdef tuple refusal(self, object cause, double retry_after):
        return None

    cdef int send_data(self, const char* data, Py_ssize_t size) except -1:
        if self.outgoing == CHUNKED:
            return write_chunk(self.wire.output(), data, size)
        return append(self.wire.output(), data, size)

    cdef int send_end(self, bytes trailers) except -1:
        if self.outgoing == CHUNKED:
            write_last_chunk(self.wire.output(), trailers)
        elif self.outgoing == UNTIL_CLOSE:
            self.wire.shut()
        return 0

    cdef bint congested(self) except -1:
        return self.wire.congested()

    cdef int pause(self) except -1:
        self.wire.pause()
        return 0

    cdef int resume(self) except -1:
        return self.wire.resume()

    cdef int finish(self) except -1:
        return self.wire.close(self.wire.is_client)

    cdef int cut(self) except -1:
        # Where a close would mean a clean end, only a reset tells the truth.
        if self.outgoing == UNTIL_CLOSE:
            return self.wire.reset()
        # The rest of a cancelled request is not worth waiting for a copy to read.
        if not self.wire.is_client and self.wire.unsent():
            return self.wire.reset()
        return self.wire.close(self.wire.is_client)
