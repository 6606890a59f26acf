"""HTTP/2 connections to one copy, each shared by as many relays as the copy allows."""

cimport cython
from libc.stdint cimport int32_t, uint32_t

from gateway.http2 cimport Http2Connection, Http2Stream, pairs
from gateway.http2_callbacks cimport body_of, give_session
from gateway.relay cimport Relay
from gateway.upstream cimport IDLE_SECONDS, Upstream
from gateway.wire cimport Wire
from protocols.http2.library cimport *
from protocols.message cimport EMPTY, MAX_REPLY_HEAD_BYTES, Request, Response

from gateway.causes import Cause
from protocols.grpc import shorten_timeout
from protocols.http2.library import AVAILABLE as HTTP2
from protocols.message import Malformed


cdef enum:
    MAX_STREAMS = 1024
    MAX_CANCELS = 100  # A copy may take many for a flood, and drop other clients' streams too.
    LAST_STREAM_ID = 1 << 30
    STREAM_WINDOW = 1 << 18

cdef double JUST_USED_SECONDS = 1  # As for HTTP/1.1, but a new connection costs more here.


@cython.final
cdef class Http2Upstream(Upstream):
    cdef list connections
    cdef Http2Copy greeting  # Until its settings come, how many streams it takes is unknown.

    def __cinit__(self):
        self.connections = []

    def close(self):
        self.pooling = False
        for connection in filter(None, [*self.connections, self.greeting]):
            (<Http2Copy>connection).close_if_unwanted()

    def wanted(self):
        return 1 if self.waiting and self.greeting is None and self.may_send() else 0

    def connected(self, int fd):
        cdef Setting[2] settings = [
            Setting(NGHTTP2_SETTINGS_ENABLE_PUSH, 0),
            Setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW),
        ]
        cdef Http2Copy connection = Http2Copy.__new__(Http2Copy)
        connection.upstream, connection.max_head_bytes = self, MAX_REPLY_HEAD_BYTES
        connection.head_seconds = connection.idle_seconds = IDLE_SECONDS
        cdef Wire wire = Wire(self.poller, fd, False)
        give_session(connection, False)
        connection.open(wire, settings, 2)
        wire.expire_in(self.gate.route.wake_seconds)
        self.greeting = connection

    cdef int connect(self, Relay relay) except -1:
        cdef Http2Copy connection
        if relay.request is None or not HTTP2:  # The first was held while the service was TCP.
            return relay.refuse(Cause.NO_HTTP2)
        if not self.waiting:
            for connection in self.connections:
                if connection.has_room() and (relay.may_repeat() or not connection.is_stale()):
                    return connection.carry(relay)
        return self.wait(relay)

    cdef int forget(self, Relay relay) except -1:
        cdef Http2Copy greeting = self.greeting
        Upstream.forget(self, relay)
        return 0 if greeting is None else greeting.close_if_unwanted()

    cdef int greeted(self, Http2Copy connection) except -1:
        self.greeting = None
        self.connections.append(connection)
        # Each takes at least one, or a copy that greets and hangs up would be dialled for ever.
        while self.waiting and self.may_send() and (connection.has_room() or not connection.used):
            connection.carry(self.next_waiting())
        self.dialer.dial()
        return 0

    cdef int discard(self, Http2Copy connection, object cause) except -1:
        if connection is self.greeting:
            self.greeting = None
            for relay in self.take_waiting():
                (<Relay>relay).refuse(cause)
        elif connection in self.connections:
            self.connections.remove(connection)
        return 0


@cython.final
cdef class Http2Copy(Http2Connection):
    cdef Http2Upstream upstream
    cdef int cancels
    cdef bint going, used

    cdef bint has_room(self) except -1:
        cdef uint32_t most = nghttp2.session_get_remote_settings(
            self.session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS
        )
        self.going |= nghttp2.session_get_next_stream_id(self.session) > LAST_STREAM_ID
        return (
            not self.going and not self.wire.hung_up
            and len(self.streams) < max(min(most, <uint32_t>MAX_STREAMS), 1)
        )

    cdef bint is_stale(self) noexcept:
        cdef double idle_since = self.wire.deadline - self.idle_seconds
        return not self.relays and self.wire.poller.time() - idle_since > JUST_USED_SECONDS

    cdef int carry(self, Relay relay) except -1:
        cdef CopyStream stream = CopyStream.__new__(CopyStream)
        stream.reused, self.used = self.used, True
        stream.join(self)
        return relay.attach(stream)

    cdef int close_if_unwanted(self) except -1:
        if (self.upstream.pooling and not self.going) or self.streams or self.over:
            return 0
        if self is not self.upstream.greeting or not self.upstream.waiting:
            self.upstream.discard(self, None)
            self.dismissed = True
            self.wire.ask()
        return 0

    cdef int headers(self, int32_t id, bint ends_stream) except -1:
        cdef CopyStream stream = self.streams.get(id)
        cdef Response response
        if stream is None or stream.relay is None:
            return 0
        try:
            if stream.answered:
                return stream.relay.end(stream, self.block.trailers())
            response = self.block.response(ends_stream, stream.asked_head)
            stream.heard, stream.answered = True, response.status >= 200
            if stream.answered or stream.admits_interim_reply():
                stream.relay.response(response)
        except Malformed:
            stream.cut()
            return stream.relay.copy_lost(Cause.BAD_REPLY, False)
        return stream.relay.end(stream, b"") if ends_stream else 0

    cdef int control_frame(self, int type) except -1:
        if type == NGHTTP2_GOAWAY:
            self.going = True
        elif type == NGHTTP2_SETTINGS and self is self.upstream.greeting:
            self.wire.expire_in(self.idle_seconds)
            self.upstream.greeted(self)
            self.close_if_unwanted()
        return 0

    cdef int expired(self) except -1:
        self.upstream.discard(self, Cause.NOT_ACCEPTING)
        return Http2Connection.expired(self)

    cdef int end(self, object cause) except -1:
        self.upstream.discard(self, cause)
        return Http2Connection.end(self, cause)

    cdef int stream_closed(self, Http2Stream stream, uint32_t code) except -1:
        if stream is not None and stream.relay is not None:
            if code == NGHTTP2_REFUSED_STREAM and (<CopyStream>stream).heard:
                code = NGHTTP2_INTERNAL_ERROR  # It was begun, so the client must not send it again.
            cause = Cause.BAD_REPLY if code == NGHTTP2_PROTOCOL_ERROR else Cause.COPY_HUNG_UP
            stream.relay.copy_reset(code, cause, code == NGHTTP2_REFUSED_STREAM)
        return self.close_if_unwanted()

    cdef int stream_lost(self, Http2Stream stream, object cause) except -1:
        cdef CopyStream lost = <CopyStream>stream
        return stream.relay.copy_lost(cause, lost.reused and not lost.heard)


@cython.final
cdef class CopyStream(Http2Stream):
    cdef bint reused, heard, answered, asked_head

    cdef int send_request(self, Request request) except -1:
        cdef Provider body = body_of(self)
        cdef double waited = self.relay.waited
        self.asked_head = request.method == b"HEAD"
        cdef bytes fields = shorten_timeout(request.fields, waited) if waited else request.fields
        pairs.of_request(request, fields)
        self.id = nghttp2.submit_request(
            self.connection.session, NULL, pairs.first(), pairs.count(),
            NULL if request.framing == EMPTY else &body, NULL,
        )
        if self.id < 0:
            raise MemoryError
        self.connection.streams[self.id] = self
        return self.connection.wire.ask()

    cdef int cut(self) except -1:
        cdef Http2Copy connection = <Http2Copy>self.connection
        connection.cancels += not self.closed
        connection.going |= connection.cancels >= MAX_CANCELS
        self.reset(NGHTTP2_CANCEL)
        return self.leave()
