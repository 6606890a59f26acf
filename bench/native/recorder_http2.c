// The recorder over HTTP/2. A connection's requests take turns.
#include "recorder.h"

#include "frames.h"

#include <unistd.h>

enum { GRPC_PREFIX_BYTES = 5 };

struct call {
    bool grpc;
    size_t size;
    char text[GRPC_PREFIX_BYTES + LINE_BYTES];  // The number, and then the reply.
};

static struct call *call_of(nghttp2_session *session, int32_t stream) {
    return nghttp2_session_get_stream_user_data(session, stream);
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *unused) {
    struct call *call = calloc(1, sizeof *call);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, call);
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t size, uint8_t flags,
                    void *unused) {
    struct call *call = call_of(session, frame->hd.stream_id);
    sscanf((const char *)value, "/read/%20s", call->text);
    call->grpc |= !strcmp((const char *)value, "application/grpc");
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *unused) {
    struct call *call = call_of(session, stream);
    if (call->size + size >= LINE_BYTES) return NGHTTP2_ERR_CALLBACK_FAILURE;
    memcpy(call->text + call->size, data, size);
    call->size += size;
    return 0;
}

static ssize_t give(nghttp2_session *session, int32_t stream, uint8_t *to, size_t room,
                    uint32_t *flags, nghttp2_data_source *source, void *unused) {
    struct call *call = source->ptr;
    if (room < call->size) return NGHTTP2_ERR_CALLBACK_FAILURE;
    memcpy(to, call->text, call->size);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (call->grpc) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_nv status = field("grpc-status", "0");
        nghttp2_submit_trailer(session, stream, &status, 1);
    }
    return call->size;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *unused) {
    struct call *call = call_of(session, frame->hd.stream_id);
    if (!call || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) return 0;
    size_t prefix = call->grpc ? GRPC_PREFIX_BYTES : 0;
    char *message = call->text + prefix;
    int size = *message ? answer(atol(message), message) : 0;
    if (call->grpc) message[-1] = size;
    call->size = prefix + size;
    const char *type = call->grpc ? "application/grpc" : "text/plain";
    nghttp2_nv head[] = {field(":status", "200"), field("content-type", type)};
    nghttp2_data_provider body = {{.ptr = call}, give};
    return nghttp2_submit_response(session, frame->hd.stream_id, head, 2, &body);
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t error, void *unused) {
    free(call_of(session, stream));
    return 0;
}

// In one write, so that a kill leaves no half of a reply.
static bool flush(nghttp2_session *session, struct link *link) {
    queue_frames(session, link);
    return link_flush(link);
}

void serve_http2(int fd) {
    nghttp2_session *session;
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_server_new(&session, callbacks, NULL);
    nghttp2_session_callbacks_del(callbacks);
    greet(session);
    struct link link = {fd};
    uint8_t data[4096];
    for (ssize_t size; flush(session, &link) && (size = read(fd, data, sizeof data)) > 0;)
        if (nghttp2_session_mem_recv(session, data, size) < 0) break;
    nghttp2_session_del(session);
    free(link.queued.data);
}
