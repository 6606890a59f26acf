// The load's requests and replies in HTTP/1.1.
#include "load.h"

#include <err.h>

static void put(struct bytes *to, const char *text) { append(to, text, strlen(text)); }

static const struct bytes *other_headers(void) {
    static struct bytes lines;
    if (lines.size) return &lines;
    for (nghttp2_nv *each = job.headers; each < job.headers + job.header_count; each++) {
        put(&lines, "\r\n");
        append(&lines, each->name, each->namelen);
        put(&lines, ": ");
        append(&lines, each->value, each->valuelen);
    }
    char length[40];
    sprintf(length, "\r\nContent-Length: %d", job.up);
    if (job.up) put(&lines, length);
    put(&lines, "\r\nConnection: ");
    put(&lines, job.reconnect ? "close\r\n\r\n" : "keep-alive\r\n\r\n");
    return &lines;
}

void http1_send(struct slot *slot) {
    struct bytes *to = &slot->connection->link.queued;
    put(to, job.up ? "POST " : "GET ");
    put(to, job.path);
    put(to, " HTTP/1.1\r\nHost: ");
    put(to, next_host());
    append(to, other_headers()->data, other_headers()->size);
    append(to, pattern, job.up);
}

void http1_receive(struct connection *connection, const char *data, size_t size) {
    struct bytes *head = &connection->head;
    if (!connection->in_body) {
        size_t used = gather_head(head, data, size, &connection->in_body);
        if (!connection->in_body) return;
        const char *length = header(head, "\r\ncontent-length:");
        if (strncmp(head->data, "HTTP/1.1 200 ", 13) || !length || atoi(length) != job.down)
            errx(1, "a reply's head is wrong:\n%s", head->data);
        data += used, size -= used;
    }
    check_body(connection->slot, pattern, job.down, data, size);
    if (connection->slot->received < (size_t)job.down) return;
    connection->in_body = false;
    head->size = 0;
    answered(connection->slot);
}
