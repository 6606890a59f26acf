// libnghttp2 on a link.
#pragma once
#include "link.h"

#include <nghttp2/nghttp2.h>
#include <string.h>

enum { WINDOW = 1 << 24 };  // As wide as a browser's, so that flow control holds nobody up.

static inline nghttp2_nv field(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static inline void greet(nghttp2_session *session) {
    nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 100},
    };
    nghttp2_submit_settings(session, 0, settings, 2);
    nghttp2_session_set_local_window_size(session, 0, 0, WINDOW);
}

static inline void queue_frames(nghttp2_session *session, struct link *link) {
    const uint8_t *data;
    for (ssize_t size; (size = nghttp2_session_mem_send(session, &data)) > 0;)
        append(&link->queued, data, size);
}
