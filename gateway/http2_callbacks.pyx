"""What libnghttp2 calls as frames come and go, with the connection as `user`. It spots floods."""

from libc.stdint cimport int32_t, uint8_t, uint32_t

from gateway.http2 cimport Http2Connection, Http2Stream, pairs
from protocols.buffer cimport Buffer, append, consume, front, queued
from protocols.http1.syntax cimport Span
from protocols.http2.incoming cimport FieldBlock
from protocols.http2.library cimport *

from gateway.http2 import Flood


cdef enum:
    FRAME_HEAD_BYTES = 9
    MAX_CONTINUATIONS = 128
    MAX_QUEUED_FRAMES = 4096
    MAX_CHATTER = 1000  # Frames in a row, within a second, that carry no part of a message.
    HOPELESS_HEAD = 4  # Times the limit. Short of that, only the stream is refused.

cdef Callbacks* callbacks
cdef Options* options


cdef int give_session(Http2Connection connection, bint serves) except -1:
    if callbacks == NULL:
        prepare()
    if serves:
        nghttp2.session_server_new2(&connection.session, callbacks, <void*>connection, options)
    else:
        nghttp2.session_client_new2(&connection.session, callbacks, <void*>connection, options)
    if connection.session == NULL:
        raise MemoryError
    return 0


cdef Provider body_of(Http2Stream stream) noexcept:
    cdef Provider provider
    provider.source.ptr, provider.read_callback = <void*>stream, measure_data
    return provider


cdef int prepare() except -1:
    if nghttp2.option_new(&options) or nghttp2.session_callbacks_new(&callbacks):
        raise MemoryError
    nghttp2.option_set_no_auto_window_update(options, 1)
    nghttp2.option_set_no_closed_streams(options, 1)
    nghttp2.option_set_max_send_header_block_length(options, 1 << 24)  # Our own limits come first.
    nghttp2.session_callbacks_set_on_begin_frame_callback(callbacks, <void*>frame_begins)
    nghttp2.session_callbacks_set_on_header_callback(callbacks, <void*>field_came)
    nghttp2.session_callbacks_set_on_data_chunk_recv_callback(callbacks, <void*>data_came)
    nghttp2.session_callbacks_set_on_frame_recv_callback(callbacks, <void*>frame_came)
    nghttp2.session_callbacks_set_on_frame_send_callback(callbacks, <void*>frame_went)
    nghttp2.session_callbacks_set_on_stream_close_callback(callbacks, <void*>stream_closes)
    nghttp2.session_callbacks_set_send_data_callback(callbacks, <void*>write_data)
    return 0


cdef int frame_begins(Session* session, FrameHead* head, void* user) except -902:
    cdef Http2Connection connection = <Http2Connection>user
    if head.type == NGHTTP2_HEADERS:
        connection.continuations = connection.chatter = 0
        connection.block.begin(connection.max_head_bytes)
        if not connection.relays:
            connection.wire.expire_in(connection.head_seconds)
    elif head.type == NGHTTP2_CONTINUATION:
        connection.continuations += 1
    if (
        connection.flooded or connection.continuations > MAX_CONTINUATIONS
        or nghttp2.session_get_outbound_queue_size(session) > MAX_QUEUED_FRAMES
    ):
        raise Flood
    return 0


cdef int field_came(
    Session* session, Frame* frame, const char* name, size_t name_size, const char* value,
    size_t value_size, uint8_t flags, void* user,
) except -902:
    cdef FieldBlock block = (<Http2Connection>user).block
    block.add(Span(name, name + name_size), Span(value, value + value_size))
    if block.size > HOPELESS_HEAD * block.limit:
        raise Flood
    return 0


cdef int data_came(
    Session* session, uint8_t flags, int32_t id, const char* data, size_t size, void* user
) except -902:
    cdef Http2Stream stream = (<Http2Connection>user).streams.get(id)
    (<Http2Connection>user).chatter = 0
    nghttp2.session_consume_connection(session, size)
    if stream is not None and stream.relay is not None and size:
        stream.received_bytes += size
        stream.relay.data(stream, data, size)
    if stream is not None and stream.paused:
        stream.unacknowledged += size
    else:
        nghttp2.session_consume_stream(session, id, size)
    return 0


cdef int frame_came(Session* session, Frame* frame, void* user) except -902:
    cdef Http2Connection connection = <Http2Connection>user
    cdef Http2Stream stream
    if frame.hd.type == NGHTTP2_HEADERS:
        connection.headers(frame.hd.stream_id, frame.hd.flags & NGHTTP2_FLAG_END_STREAM)
    elif frame.hd.type == NGHTTP2_DATA and frame.hd.flags & NGHTTP2_FLAG_END_STREAM:
        stream = connection.streams.get(frame.hd.stream_id)
        if stream is not None and stream.relay is not None:
            stream.relay.end(stream, b"")
    elif frame.hd.type not in (NGHTTP2_WINDOW_UPDATE, NGHTTP2_RST_STREAM):
        count_chatter(connection)
        if frame.hd.type != NGHTTP2_DATA:
            connection.control_frame(frame.hd.type)
    return 0


cdef int count_chatter(Http2Connection connection) except -1:
    """Data in either direction clears the count, since gRPC may answer each frame with a ping."""
    cdef double now = connection.wire.poller.time()
    if not connection.chatter or now > connection.chatter_since + 1:
        connection.chatter, connection.chatter_since = 0, now
    connection.chatter += 1
    connection.flooded |= connection.chatter > MAX_CHATTER
    return 0


cdef int frame_went(Session* session, Frame* frame, void* user) except -902:
    cdef Http2Stream stream
    if frame.hd.type == NGHTTP2_HEADERS and frame.hd.flags & NGHTTP2_FLAG_END_STREAM:
        stream = (<Http2Connection>user).streams.get(frame.hd.stream_id)
        if stream is not None:
            stream.end_sent()
    return 0


cdef int stream_closes(Session* session, int32_t id, uint32_t code, void* user) except -902:
    cdef Http2Connection connection = <Http2Connection>user
    cdef Http2Stream stream = connection.streams.pop(id, None)
    if stream is not None:
        stream.closed = True
        stream.leave()
    return connection.stream_closed(stream, code)


cdef ssize_t measure_data(
    Session* session, int32_t id, uint8_t* unused, size_t room, uint32_t* flags, Source* source,
    void* user,
) except -902:
    cdef Http2Stream stream = <Http2Stream>source.ptr
    cdef Py_ssize_t size = min(<Py_ssize_t>room, queued(&stream.unsent))
    if size == queued(&stream.unsent) and stream.trailers is not None:
        flags[0] |= NGHTTP2_DATA_FLAG_EOF
        if stream.trailers:
            flags[0] |= NGHTTP2_DATA_FLAG_NO_END_STREAM
            pairs.of_trailers(stream.trailers)
            nghttp2.submit_trailer(session, id, pairs.first(), pairs.count())
    elif not size:
        stream.deferred = True
        return NGHTTP2_ERR_DEFERRED
    flags[0] |= NGHTTP2_DATA_FLAG_NO_COPY
    return size


cdef int write_data(
    Session* session, Frame* frame, const char* head, size_t size, Source* source, void* user
) except -902:
    cdef Http2Stream stream = <Http2Stream>source.ptr
    cdef Http2Connection connection = stream.connection
    cdef Buffer* output = connection.wire.output()
    append(output, head, FRAME_HEAD_BYTES)
    append(output, front(&stream.unsent), size)
    consume(&stream.unsent, size)
    connection.chatter = 0
    if not connection.relays:
        connection.wire.expire_in(connection.idle_seconds)
    if stream.relay is not None and not queued(&stream.unsent):
        stream.relay.drained(stream)
    return NGHTTP2_ERR_PAUSE if connection.wire.congested() else 0
