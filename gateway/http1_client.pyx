"""A client's HTTP/1.1 connection: one relay after another."""

cimport cython
from libc.string cimport memcmp

from gateway.entrance cimport Entrance
from gateway.relay cimport Relay
from gateway.visitor cimport Visitor
from gateway.wire_stream cimport WireStream
from protocols.http1.head cimport check_opening, head_size, parse_request
from protocols.http1.write cimport write_response
from protocols.message cimport CHUNKED, EMPTY, UNTIL_CLOSE, Request, Response

from gateway.causes import Cause, refusal
from gateway.http2_client import serve_http2
from protocols.http2.library import AVAILABLE as HTTP2
from protocols.message import Malformed, TooLarge

# A client that has half-closed looks the same as one that has gone. It is served for as long as
# its reply keeps coming, and a client that has really gone answers that with a reset.
cdef double HALF_CLOSED_SECONDS = 0.5


def serve_http1(Visitor visitor not None):
    cdef Http1Client client = Http1Client.__new__(Http1Client)
    client.own(visitor.wire)
    client.visitor, client.entrance = visitor, visitor.entrance
    client.wire.expire_in(client.entrance.head_seconds)
    client.may_be_http2 = HTTP2 and not visitor.secure
    client.wind_down()


def refuse_http(Visitor visitor not None, cause):
    cdef Http1Client client = Http1Client.__new__(Http1Client)
    client.own(visitor.wire)
    client.visitor = visitor
    client._refuse_unread(cause)


@cython.final
cdef class Http1Client(WireStream):
    cdef Entrance entrance
    cdef Visitor visitor
    cdef Py_ssize_t seen  # Of a head that has not all come.
    cdef bint legacy, asked_head, asked_close, closing, told_close, may_be_http2

    # From the wire

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        cdef bint fresh = self.relay is None
        cdef Py_ssize_t used = 0
        try:
            if fresh:
                used = self._read_head(data, size)
                if self.relay is None:
                    return used
            used += self.relay_body(data + used, size - used)
        except Malformed as error:
            self._refuse_unread(Cause.TOO_LARGE if isinstance(error, TooLarge) else Cause.MALFORMED)
            return size
        if self.incoming.done():
            self.wire.pause()
            self.relay.end(self, self.incoming.trailers)
        # Only now, so that a body which is malformed from its first packet wakes nothing.
        if fresh:
            self.entrance.dispatch(self.relay)
        if self.wire.hung_up:
            self.hung_up()
        return used

    cdef int body_passed(self) except -1:
        self.wire.pause()
        self.relay.end(self, b"")
        return self.hung_up() if self.wire.hung_up else 0

    cdef Py_ssize_t _read_head(self, const char* data, Py_ssize_t size) except -1:
        cdef Py_ssize_t limit = self.entrance.max_head_bytes
        if data[0] == c'\r' and (size == 1 or data[1] == c'\n'):
            return 0 if size == 1 else 2  # Some clients send an empty line after a body.
        if self.may_be_http2 and size >= 6:
            self.may_be_http2 = False
            if not memcmp(data, b"PRI * ", 6):
                serve_http2(self.visitor)
                return 0
        size = min(size, limit)
        cdef Py_ssize_t used = head_size(data, size, min(self.seen, size))
        if not used:
            if size == limit:
                raise TooLarge
            check_opening(data, size, self.seen)
            if not self.seen:
                self.wire.expire_in(self.entrance.head_seconds)
            self.seen = size
            return 0
        cdef Request request = parse_request(data, used)
        self.seen = 0
        self.wire.deadline = 0
        self.legacy, self.asked_close = request.legacy, not request.keep_alive
        self.asked_head = request.method == b"HEAD"
        self.incoming.begin(request.framing, request.length, False)
        Relay.begin(self, request, self.visitor, "HTTP/1.0" if request.legacy else "HTTP/1.1")
        return used

    cdef int _refuse_unread(self, object cause) except -1:
        self.closing, self.asked_close = True, False
        if self.relay is None:
            Relay.begin(self, None, self.visitor, "HTTP/1.1")
        return self.relay.refuse(cause)

    cdef int hung_up(self) except -1:
        if self.relay is None:
            return 0
        if self.relay.is_held():
            return self._give_up()
        if self.incoming.done():
            self.wire.expire_in(HALF_CLOSED_SECONDS)
        return 0

    cdef int ended(self) except -1:
        if self.relay is not None and self.incoming.framing == UNTIL_CLOSE:
            return WireStream.ended(self)
        return self._give_up()

    cdef int drained(self) except -1:
        if self.relay is None:
            return self.wire.resume()
        if self.wire.hung_up:
            self.hung_up()
        return WireStream.drained(self)

    cdef int expired(self) except -1:
        if self.relay is None and self.seen:
            return self._refuse_unread(Cause.HEAD_TOO_SLOW)
        if self.relay is not None and not self.wire.writable:
            return 0  # The silence is the client's own doing.
        return self._give_up()

    cdef int wind_down(self) except -1:
        if not self.entrance.closed:
            return 0
        self.closing = True
        if self.relay is None and not self.seen:
            self.entrance.last_call(self.wire)
        return 0

    cdef int _give_up(self) except -1:
        if self.relay is not None:
            self.relay.client_lost()
        return self.wire.reset() if self.outgoing == UNTIL_CLOSE else self.wire.close(False)

    # From the relay

    cdef int send_response(self, Response response, bytes own_fields) except -1:
        if response.status < 200:
            if not self.legacy:
                write_response(self.wire.output(), response, EMPTY, own_fields)
            if response.status == 101:
                self.told_close = True
                self.become_tunnel()
            return 0
        self.outgoing = response.framing
        if response.framing in (CHUNKED, UNTIL_CLOSE):
            self.outgoing = UNTIL_CLOSE if self.legacy else CHUNKED
        if self.asked_close or self.outgoing == UNTIL_CLOSE or not self.incoming.done():
            self.closing = True
        # HTTP/2 can say that there is no body without giving a length.
        if response.framing == EMPTY and response.length < 0:
            if not self.asked_head and response.status not in (204, 304):
                own_fields += b"Content-Length: 0\r\n"
        if self.closing:
            self.told_close = True
            own_fields += b"Connection: close\r\n"
        elif self.legacy:
            own_fields += b"Connection: keep-alive\r\n"
        return write_response(self.wire.output(), response, self.outgoing, own_fields)

    cdef tuple refusal(self, object cause, double retry_after):
        self.closing |= cause is Cause.MISDIRECTED  # Or a client's pool would ask here again.
        return refusal(cause, retry_after)

    cdef int resume(self) except -1:
        return 0 if self.incoming.done() else self.wire.resume()

    cdef int finish(self) except -1:
        if self.told_close or (self.closing and not self.entrance.patient):
            return self.wire.close(not (self.asked_close and self.incoming.done()))
        self.asked_head = False
        self.wire.expire_in(self.entrance.keepalive_seconds)
        # A client that pipelines and does not read gets no further reply until it does.
        return 0 if self.wire.congested() else self.wire.resume()
