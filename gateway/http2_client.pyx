"""A client's HTTP/2 connection: a relay for each stream."""

cimport cython
from libc.stdint cimport int32_t, uint32_t

from gateway.entrance cimport Entrance
from gateway.http2 cimport Http2Connection, Http2Stream, pairs
from gateway.http2_callbacks cimport body_of, give_session
from gateway.relay cimport Relay
from gateway.visitor cimport Visitor
from protocols.http2.library cimport *
from protocols.message cimport EMPTY, Response

from gateway.causes import Cause, grpc_refusal, grpc_trailers, refusal
from protocols.message import Malformed, TooLarge


cdef enum:
    MAX_STREAMS = 256
    # A stream may send 64 KiB unasked, and so may be held cheaply. A few that a copy is reading
    # get the larger window that a distant uploader needs.
    WIDE_WINDOW = 1 << 20
    WIDEN_AFTER_BYTES = 32768
    MAX_WIDE_STREAMS = 8
    RESET_BURST = 1000
    RESETS_A_SECOND = 100
    OVERSIZED_HEAD_RESETS = 100  # With HPACK, a few bytes can ask for all the work of reading one.

cdef double LULL_SECONDS = 1
cdef double NOTICE_SECONDS = 1  # For the streams that cross with it to arrive.


def serve_http2(Visitor visitor not None):
    cdef Http2Client client = Http2Client.__new__(Http2Client)
    cdef Entrance entrance = visitor.entrance
    cdef Setting[2] settings = [
        Setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS),
        Setting(NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, entrance.max_head_bytes),
    ]
    client.visitor, client.entrance, client.fresh = visitor, entrance, []
    client.max_head_bytes, client.idle_seconds = entrance.max_head_bytes, entrance.keepalive_seconds
    client.head_seconds = entrance.head_seconds
    give_session(client, True)
    client.open(visitor.wire, settings, 2)
    client.wire.expire_in(client.head_seconds)
    client.wind_down()


@cython.final
cdef class Http2Client(Http2Connection):
    cdef Visitor visitor
    cdef Entrance entrance
    cdef list fresh
    cdef int wide_streams
    cdef double resets, resets_at
    cdef bint greeted, leaving, notified, reading

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        cdef ClientStream stream
        self.reading = True
        Http2Connection.received(self, data, size)
        self.reading = False
        # Only now, so that a stream which is reset or malformed in the same packet wakes nothing.
        if self.fresh:
            # libnghttp2 tells of a stream that it has reset only as it sends the frame.
            if not self.over and nghttp2.session_get_outbound_queue_size(self.session):
                self.produce()
            fresh, self.fresh = self.fresh, []
            for stream in fresh:
                if stream.relay is not None:
                    self.entrance.dispatch(stream.relay)
        return size

    cdef int headers(self, int32_t id, bint ends_stream) except -1:
        cdef ClientStream stream = self.streams.get(id)
        cdef Relay relay
        try:
            if stream is None:
                self.streams[id] = stream = ClientStream.__new__(ClientStream)
                stream.id, stream.is_grpc = id, self.block.is_grpc
                stream.join(self)
                relay = Relay.begin(stream, None, self.visitor, "gRPC" if stream.is_grpc else "HTTP/2")
                relay.request = self.block.request(ends_stream)
                self.fresh.append(stream)
                if ends_stream:
                    relay.end(stream, b"")
            elif stream.relay is not None:
                stream.relay.end(stream, self.block.trailers())
        except TooLarge:
            self._count_resets(OVERSIZED_HEAD_RESETS)
            stream.relay.refuse(Cause.TOO_LARGE)
        except Malformed:
            stream.relay.refuse(Cause.MALFORMED)
        return 0

    cdef int control_frame(self, int type) except -1:
        if type == NGHTTP2_SETTINGS and not self.greeted:
            self.greeted = True
            if not self.relays:
                self.wire.expire_in(self.idle_seconds)
        return 0

    cdef int wind_down(self) except -1:
        if self.entrance.closed:
            self.see_off()
            if not self.entrance.patient:
                self._give_notice()
            if not self.streams:
                self.entrance.last_call(self.wire)
        return 0

    cdef int see_off(self) except -1:
        """Some clients take a GOAWAY for the end of their open streams, so it waits for a lull."""
        if not self.leaving:
            self.leaving = True
            self.wire.poller.loop.call_later(LULL_SECONDS, self._give_notice)
        return 0

    def _give_notice(self):
        if not self.notified and not self.over:
            self.notified = True
            nghttp2.submit_shutdown_notice(self.session)
            self.wire.ask()
            self.wire.poller.loop.call_later(NOTICE_SECONDS, self._name_last_stream)

    def _name_last_stream(self):
        if not self.over:
            last = nghttp2.session_get_last_proc_stream_id(self.session)
            nghttp2.submit_goaway(self.session, 0, last, NGHTTP2_NO_ERROR, NULL, 0)
            self.wire.ask()

    cdef int stream_closed(self, Http2Stream stream, uint32_t code) except -1:
        if self.leaving and not self.streams:
            # If its reply went before its request's end came, the next request may be on its way.
            if not self.reading:
                self._give_notice()
            self.wind_down()
        if stream is not None:
            self.wide_streams -= (<ClientStream>stream).is_wide
            if stream.relay is None:
                return 0
            served = stream.relay.response_ended
            stream.relay.client_lost()
            if served:
                return 0
        # Whichever side reset it, the client can open another at once, at no cost to itself.
        return self._count_resets(1)

    cdef int _count_resets(self, int count) except -1:
        cdef double now = self.wire.poller.time()
        self.resets = max(self.resets - RESETS_A_SECOND * (now - self.resets_at), 0) + count
        self.resets_at = now
        self.flooded |= self.resets > RESET_BURST
        return 0

    cdef int stream_lost(self, Http2Stream stream, object cause) except -1:
        return stream.relay.client_lost()


@cython.final
cdef class ClientStream(Http2Stream):
    cdef bint is_grpc, is_wide, answered

    cdef int send_response(self, Response response, bytes own_fields) except -1:
        cdef Session* session = self.connection.session
        cdef Provider body = body_of(self)
        cdef bint whole = response.framing == EMPTY
        # When gRPC fails at once its head is also its trailers, which must stay as they were.
        pairs.of_response(response, b"" if self.is_grpc and whole else own_fields)
        if response.status >= 200:
            self.answered = True
            nghttp2.submit_response(
                session, self.id, pairs.first(), pairs.count(), NULL if whole else &body
            )
        elif self.admits_interim_reply():
            nghttp2.submit_headers(session, 0, self.id, NULL, pairs.first(), pairs.count(), NULL)
        return self.connection.wire.ask()

    cdef tuple refusal(self, object cause, double retry_after):
        if cause is Cause.MISDIRECTED:  # Only browsers know to connect afresh by themselves.
            (<Http2Client>self.connection).see_off()
        return (grpc_refusal if self.is_grpc else refusal)(cause, retry_after)

    cdef bint reads_text(self) except -1:
        return not self.is_grpc

    cdef int resume(self) except -1:
        cdef Http2Client client = <Http2Client>self.connection
        if (
            self.relay is not None and self.received_bytes >= WIDEN_AFTER_BYTES
            and not self.is_wide and not self.closed and client.wide_streams < MAX_WIDE_STREAMS
        ):
            self.is_wide = True
            client.wide_streams += 1
            nghttp2.session_set_local_window_size(client.session, 0, self.id, WIDE_WINDOW)
            client.wire.ask()
        return Http2Stream.resume(self)

    cdef int end_sent(self) except -1:
        cdef Session* session = self.connection.session
        # Other clients may lose the reply over this, so what they still send is read and dropped.
        if self.is_grpc and not nghttp2.session_get_stream_remote_close(session, self.id):
            self.reset(NGHTTP2_NO_ERROR)
        return 0

    cdef bint pass_reset(self, uint32_t code) except -1:
        if not (self.is_grpc or self.answered or code == NGHTTP2_REFUSED_STREAM):
            return False
        self.reset(code or NGHTTP2_INTERNAL_ERROR)
        self.leave()
        return True

    cdef int cut(self) except -1:
        if self.is_grpc:
            self.send_end(grpc_trailers(Cause.COPY_HUNG_UP))
        else:
            self.reset(NGHTTP2_INTERNAL_ERROR)
        return self.finish()
