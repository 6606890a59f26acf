#pragma once
#include "frames.h"

enum { MOST_HEADERS = 32 };

// What the arguments ask for. bench/load.py says what each means.
struct job {
    const char *protocol, *path, *host;
    int port, tls, connections, streams, at_once, reconnect, hosts, up, down;
    nghttp2_nv headers[MOST_HEADERS];
    int header_count;
};

// Room for one request at a time.
struct slot {
    struct connection *connection;
    double due;
    size_t sent, received;
    int32_t stream;
    bool busy, status_ok, grpc_ok;
};

struct connection {
    struct link link;
    struct slot *slot;  // HTTP/1.1 has only the one.
    struct bytes head;
    bool in_body, unflushed;
    nghttp2_session *session;
};

extern struct job job;

const char *next_host(void);
// Ends the program unless these are the next bytes of `expected`.
void check_body(struct slot *slot, const char *expected, size_t whole, const void *data,
                size_t size);
void answered(struct slot *slot);

void http1_send(struct slot *slot);
void http1_receive(struct connection *connection, const char *data, size_t size);
void http2_send(struct slot *slot);
void http2_receive(struct connection *connection, const char *data, size_t size);
