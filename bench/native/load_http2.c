// The load in HTTP/2: GETs, unary gRPC calls, or messages on gRPC streams that stay open.
#include "load.h"

#include <err.h>

static bool grpc, streaming;
static struct bytes message;  // What a reply's body must be, and for gRPC a request's too.

static struct slot *slot_of(nghttp2_session *session, int32_t stream) {
    return nghttp2_session_get_stream_user_data(session, stream);
}

static ssize_t give(nghttp2_session *session, int32_t stream, uint8_t *to, size_t room,
                    uint32_t *flags, nghttp2_data_source *source, void *unused) {
    struct slot *slot = source->ptr;
    size_t left = message.size - slot->sent, size = left < room ? left : room;
    if (!left) return NGHTTP2_ERR_DEFERRED;
    memcpy(to, message.data + slot->sent, size);
    slot->sent += size;
    if (size == left && !streaming) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return size;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *unused) {
    struct slot *slot = slot_of(session, frame->hd.stream_id);
    bool status = !strcmp((char *)name, ":status"), outcome = !strcmp((char *)name, "grpc-status");
    if ((status || outcome) && strcmp((char *)value, status ? "200" : "0"))
        errx(1, "a reply has %s %s", name, value);
    slot->status_ok |= status;
    slot->grpc_ok |= outcome;
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *unused) {
    struct slot *slot = slot_of(session, stream);
    check_body(slot, message.data, message.size, data, size);
    if (streaming && size && slot->received == message.size) answered(slot);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t error, void *unused) {
    struct slot *slot = slot_of(session, stream);
    bool whole = slot->status_ok && slot->grpc_ok == grpc && slot->received == message.size;
    if (error || streaming || !whole)
        errx(1, "a stream ended after %zu bytes, with %s", slot->received,
             nghttp2_http2_strerror(error));
    answered(slot);
    return 0;
}

static void compose_message(void) {
    streaming = !strcmp(job.protocol, "grpc-stream");
    grpc = streaming || !strcmp(job.protocol, "grpc");
    if (grpc) {
        append(&message, "", 1);  // Not compressed.
        append(&message, &(uint32_t){htonl(job.down)}, 4);
    }
    append(&message, pattern, job.down);
}

static void open_session(struct connection *connection) {
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_client_new(&connection->session, callbacks, NULL);
    nghttp2_session_callbacks_del(callbacks);
    greet(connection->session);
}

void http2_send(struct slot *slot) {
    if (!message.size) compose_message();
    if (!slot->connection->session) open_session(slot->connection);
    nghttp2_session *session = slot->connection->session;
    if (streaming && slot->stream) {
        nghttp2_session_resume_data(session, slot->stream);
        return;
    }
    nghttp2_nv head[4 + MOST_HEADERS] = {
        field(":method", grpc ? "POST" : "GET"),
        field(":scheme", job.tls ? "https" : "http"),
        field(":authority", next_host()),
        field(":path", job.path),
    };
    memcpy(head + 4, job.headers, job.header_count * sizeof *head);
    nghttp2_data_provider body = {{.ptr = slot}, give};
    slot->stream =
        nghttp2_submit_request(session, NULL, head, 4 + job.header_count, grpc ? &body : NULL, slot);
    if (slot->stream < 0) errx(1, "cannot send: %s", nghttp2_strerror(slot->stream));
}

void http2_receive(struct connection *connection, const char *data, size_t size) {
    ssize_t used = nghttp2_session_mem_recv(connection->session, (const uint8_t *)data, size);
    if (used < 0) errx(1, "the server's HTTP/2 is wrong: %s", nghttp2_strerror(used));
}
