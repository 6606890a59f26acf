// The app over HTTP/2. A GET gets the page. A POST is a gRPC call, whose messages are echoed.
#include "app.h"

#include <search.h>

struct call {
    struct call *next, *previous;  // For insque and remque.
    struct bytes unsent;
    bool grpc, answered, ended;
};

static struct call *call_of(nghttp2_session *session, int32_t stream) {
    return nghttp2_session_get_stream_user_data(session, stream);
}

static ssize_t give(nghttp2_session *session, int32_t stream, uint8_t *to, size_t room,
                    uint32_t *flags, nghttp2_data_source *source, void *client) {
    struct call *call = source->ptr;
    size_t size = call->unsent.size < room ? call->unsent.size : room;
    if (!size && !call->ended) return NGHTTP2_ERR_DEFERRED;
    memcpy(to, call->unsent.data, size);
    memmove(call->unsent.data, call->unsent.data + size, call->unsent.size -= size);
    if (call->ended && !call->unsent.size) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (call->grpc) {
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
            nghttp2_nv status = field("grpc-status", "0");
            nghttp2_submit_trailer(session, stream, &status, 1);
        }
    }
    return size;
}

static struct call *begin(nghttp2_session *session, const nghttp2_frame *frame,
                          struct client *client) {
    struct call *call = calloc(1, sizeof *call);
    insque(call, client->calls);
    nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, call);
    call->grpc = !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    if (!call->grpc) append(&call->unsent, pattern, PAGE_BYTES);
    return call;
}

static void answer(nghttp2_session *session, int32_t stream, struct call *call) {
    const char *type = call->grpc ? "application/grpc" : "text/html";
    nghttp2_nv head[] = {field(":status", "200"), field("content-type", type)};
    nghttp2_data_provider body = {{.ptr = call}, give};
    nghttp2_submit_response(session, stream, head, 2, &body);
    call->answered = true;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *client) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    int32_t stream = frame->hd.stream_id;
    struct call *call = call_of(session, stream) ?: begin(session, frame, client);
    call->ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    // As with gRPC's own servers, the head leaves with the first message.
    if (call->answered) nghttp2_session_resume_data(session, stream);
    else if (call->unsent.size || call->ended) answer(session, stream, call);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *client) {
    append(&call_of(session, stream)->unsent, data, size);
    return 0;
}

static void forget(struct call *call) {
    remque(call);
    free(call->unsent.data);
    free(call);
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t error, void *client) {
    if (call_of(session, stream)) forget(call_of(session, stream));
    return 0;
}

void http2_open(struct client *client) {
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_server_new(&client->session, callbacks, client);
    nghttp2_session_callbacks_del(callbacks);
    client->calls = calloc(1, sizeof(struct call));  // Only the head of the list.
    greet(client->session);
}

bool http2_receive(struct client *client, const char *data, size_t size) {
    if (nghttp2_session_mem_recv(client->session, (const uint8_t *)data, size) < 0) return false;
    queue_frames(client->session, &client->link);
    return true;
}

void http2_close(struct client *client) {
    nghttp2_session_del(client->session);
    while (client->calls->next) forget(client->calls->next);
    free(client->calls);
}
