"""Connections to one copy that carry one relay at a time: HTTP/1.1, kept for reuse, and raw TCP."""

cimport cython

from gateway.relay cimport Relay
from gateway.upstream cimport IDLE_SECONDS, Upstream
from gateway.wire cimport Wire
from gateway.wire_stream cimport WireStream
from protocols.http1.head cimport head_size, parse_response
from protocols.http1.write cimport write_request
from protocols.message cimport MAX_REPLY_HEAD_BYTES, UNTIL_CLOSE, Request, Response

from gateway.causes import Cause
from protocols import proxy
from protocols.message import Malformed, TooLarge

# An app may close an idle connection just as a request goes out on it. What cannot be sent again
# therefore takes only a connection that was in use a moment ago, or that has lain idle for
# under half as long as the app has been seen to allow.
cdef double JUST_USED_SECONDS = 0.1
cdef Py_ssize_t MAX_IDLE = 1024


@cython.final
cdef class Http1Upstream(Upstream):
    cdef list idle
    cdef double allowed_seconds  # The longest that one has lain idle, since the app last ended one.

    def __cinit__(self):
        self.idle = []

    def close(self):
        self.pooling = False
        while self.idle:
            (<Http1Copy>self.idle.pop()).wire.close(False)

    def wanted(self):
        return len(self.waiting) if self.may_send() else 0

    def connected(self, int fd):
        cdef Wire wire = Wire(self.poller, fd, False)
        cdef Relay relay = self.next_waiting()
        cdef WireStream stream
        if self.member.proxy_protocol:
            wire.write(proxy.header(self.member.proxy_protocol, relay.visitor.ends()))
        if relay.request is None:
            stream = WireStream.__new__(WireStream)
            stream.own(wire)
            stream.become_tunnel()
        else:
            stream = Http1Copy.__new__(Http1Copy)
            stream.own(wire)
            (<Http1Copy>stream).upstream = self
            (<Http1Copy>stream).is_personal = self.member.proxy_protocol
        relay.attach(stream)

    cdef int connect(self, Relay relay) except -1:
        cdef Http1Copy connection
        cdef bint usable
        if self.idle:
            self._learn(self.idle[0])
            connection = self.idle.pop()
            usable = relay.request is not None and not (relay.retried or connection.wire.readable)
            if usable and (relay.may_repeat() or self._will_stay_open(connection)):
                return relay.attach(connection)
            # An app that serves one connection at a time is still waiting on this one.
            connection.wire.close(False)
        return self.wait(relay)

    cdef void _learn(self, Http1Copy oldest) noexcept:
        if not oldest.wire.readable:
            self.allowed_seconds = max(self.allowed_seconds, oldest.idle_seconds())

    cdef bint _will_stay_open(self, Http1Copy connection) noexcept:
        return connection.idle_seconds() < max(JUST_USED_SECONDS, self.allowed_seconds / 2)

    cdef int keep(self, Http1Copy connection) except -1:
        # Its last read may have stopped just short of bytes that would pass for the next reply.
        if self.waiting and connection.wire.readable:
            return connection.wire.close(False)
        if self.waiting and (<Relay>next(iter(self.waiting))).request is not None:
            if self.may_send():
                return self.next_waiting().attach(connection)
        if not self.pooling or len(self.idle) >= MAX_IDLE:
            return connection.wire.close(False)
        connection.wire.expire_in(IDLE_SECONDS)
        self.idle.append(connection)
        return 0

    cdef int discard(self, Http1Copy connection) except -1:
        if connection in self.idle:
            self.idle.remove(connection)
        return 0


@cython.final
cdef class Http1Copy(WireStream):
    cdef Http1Upstream upstream
    cdef double idle_since
    cdef Py_ssize_t seen
    cdef bint asked_head, heard, in_body, reusable
    cdef bint is_personal  # It began with one client's PROXY header.

    cdef double idle_seconds(self) noexcept:
        return self.wire.poller.time() - self.idle_since

    # From the wire

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        cdef Py_ssize_t used = 0
        if self.relay is None or (self.in_body and self.incoming.done()):
            self._lose(Cause.BAD_REPLY)  # It speaks out of turn.
            return size
        self.heard = True
        try:
            if not self.in_body:
                used = self._read_head(data, size)
                if not self.in_body:
                    return used
            used += self.relay_body(data + used, size - used)
        except Malformed:
            self._lose(Cause.BAD_REPLY)
            return size
        if not self.incoming.done():
            return used
        self.reusable &= used == size
        self.relay.end(self, self.incoming.trailers)
        return size

    cdef int body_passed(self) except -1:
        self.reusable &= not self.wire.readable
        return self.relay.end(self, b"")

    cdef Py_ssize_t _read_head(self, const char* data, Py_ssize_t size) except -1:
        cdef Py_ssize_t used = head_size(data, min(size, MAX_REPLY_HEAD_BYTES), self.seen)
        if not used:
            if size >= MAX_REPLY_HEAD_BYTES:
                raise TooLarge
            self.seen = size
            return 0
        self.seen = 0
        cdef Response response = parse_response(data, used, self.asked_head)
        if response.status >= 200:
            self.in_body = True
            # Many small apps send a body for HEAD too, and it would be taken for the next reply.
            self.reusable = response.keep_alive and not self.asked_head
            self.incoming.begin(response.framing, response.length, True)
        elif response.status == 101:
            self.in_body, self.reusable = True, False
            self.become_tunnel()
        self.relay.response(response)
        return used

    cdef int ended(self) except -1:
        if self.relay is not None and self.in_body and self.incoming.framing == UNTIL_CLOSE:
            return self.relay.end(self, b"")
        return self._lose(Cause.COPY_HUNG_UP)

    cdef int broke(self) except -1:
        return self._lose(Cause.COPY_HUNG_UP)

    cdef int expired(self) except -1:
        self.cut()
        return self.upstream.discard(self)

    cdef int _lose(self, object cause) except -1:
        self.upstream.allowed_seconds = 0
        self.cut()
        if self.relay is None:
            return self.upstream.discard(self)
        return self.relay.copy_lost(cause, self.idle_since and not self.heard)

    # From the relay

    cdef int send_request(self, Request request) except -1:
        self.asked_head = request.method == b"HEAD"
        self.heard = self.in_body = False
        self.outgoing = request.framing
        self.wire.deadline = 0
        return write_request(self.wire.output(), request, self.outgoing)

    cdef int finish(self) except -1:
        # A copy that replied before it had the whole request may never read the rest.
        self.reusable &= not self.wire.unsent() and not self.is_personal
        if not self.reusable or self.wire.hung_up or self.wire.at_end or self.wire.failed:
            return self.wire.close(False)
        self.idle_since = self.wire.poller.time()
        self.wire.resume()
        return self.upstream.keep(self)
