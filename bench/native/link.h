// A connection that never blocks, with or without TLS, and what the load and the app both need.
#pragma once
#define _GNU_SOURCE
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdint.h>

enum { LARGEST_BODY = 1 << 20, LARGEST_HEAD = 4096, READ_BYTES = 1 << 18, EVENTS = 256 };

struct bytes {
    char *data;
    size_t size, capacity;
};

struct link {
    int fd;
    SSL *tls;
    struct bytes queued;
    size_t sent;
    bool awaits_room;
};

extern int poller;
// Every body is the start of this, so each end can check each byte.
extern char pattern[LARGEST_BODY];

void prepare(void);
double now(void);
struct sockaddr_in loopback(int port);
void append(struct bytes *to, const void *data, size_t size);

// Moves bytes into `head` until it is whole, and tells how many. It is then a string.
size_t gather_head(struct bytes *head, const char *data, size_t size, bool *whole);
// The rest of the head from this header's value on, or NULL. `start` is like "\r\nhost:".
const char *header(const struct bytes *head, const char *start);

// Its events carry the link's address.
void link_open(struct link *link, int fd);
void link_close(struct link *link);
// Sends as much of `queued` as there is room for. False if the connection is broken.
bool link_flush(struct link *link);
// The bytes last until the next call. Gives 0 if there are none yet, and -1 at the end.
ssize_t link_read(struct link *link, const char **data);
