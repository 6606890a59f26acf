#pragma once
#include "frames.h"

enum { PAGE_BYTES = 1024 };

struct call;

struct client {
    struct link link;
    struct bytes head;
    bool known, in_body, last;
    size_t body_size, body_read;
    nghttp2_session *session;
    struct call *calls;
};

void http2_open(struct client *client);
bool http2_receive(struct client *client, const char *data, size_t size);
void http2_close(struct client *client);
