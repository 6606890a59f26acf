#include "link.h"

#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

int poller;
char pattern[LARGEST_BODY];

void prepare(void) {
    signal(SIGPIPE, SIG_IGN);
    poller = epoll_create1(0);
    uint32_t state = 1;
    for (size_t at = 0; at < sizeof pattern; at++)
        pattern[at] = (state = state * 1664525 + 1013904223) >> 24;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

void append(struct bytes *to, const void *data, size_t size) {
    if (to->size + size > to->capacity) {
        to->capacity = 2 * (to->size + size);
        if (!(to->data = realloc(to->data, to->capacity))) err(1, "realloc");
    }
    memcpy(to->data + to->size, data, size);
    to->size += size;
}

size_t gather_head(struct bytes *head, const char *data, size_t size, bool *whole) {
    size_t had = head->size, room = LARGEST_HEAD - had;
    if (!room) errx(1, "a head is longer than %d bytes", LARGEST_HEAD);
    append(head, data, size < room ? size : room);
    char *end = memmem(head->data, head->size, "\r\n\r\n", 4);
    if ((*whole = end)) {
        end[2] = 0;
        head->size = end + 4 - head->data;
    }
    return head->size - had;
}

const char *header(const struct bytes *head, const char *start) {
    size_t size = strlen(start);
    for (const char *line = head->data; (line = strchr(line, '\r')); line++)
        if (!strncasecmp(line, start, size)) return line + size + strspn(line + size, " ");
    return NULL;
}

static void watch(struct link *link, int operation) {
    struct epoll_event event = {EPOLLIN | (link->awaits_room ? EPOLLOUT : 0), {.ptr = link}};
    if (epoll_ctl(poller, operation, link->fd, &event)) err(1, "epoll_ctl");
}

void link_open(struct link *link, int fd) {
    *link = (struct link){fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    watch(link, EPOLL_CTL_ADD);
}

void link_close(struct link *link) {
    SSL_free(link->tls);
    close(link->fd);
    free(link->queued.data);
    *link = (struct link){0};
}

bool link_flush(struct link *link) {
    bool full = false;
    while (link->sent < link->queued.size) {
        const char *data = link->queued.data + link->sent;
        size_t size = link->queued.size - link->sent;
        int sent = link->tls ? SSL_write(link->tls, data, size) : send(link->fd, data, size, 0);
        if (sent <= 0) {
            int why = link->tls ? SSL_get_error(link->tls, sent) : 0;
            full = link->tls ? why == SSL_ERROR_WANT_WRITE : errno == EAGAIN;
            if (!full && why != SSL_ERROR_WANT_READ) return false;
            break;
        }
        link->sent += sent;
    }
    if (link->sent == link->queued.size) link->sent = link->queued.size = 0;
    if (full != link->awaits_room) {
        link->awaits_room = full;
        watch(link, EPOLL_CTL_MOD);
    }
    return true;
}

ssize_t link_read(struct link *link, const char **data) {
    static char buffer[READ_BYTES];
    *data = buffer;
    if (!link->tls) {
        ssize_t size = recv(link->fd, buffer, sizeof buffer, 0);
        return size > 0 ? size : size && errno == EAGAIN ? 0 : -1;
    }
    int size = SSL_read(link->tls, buffer, sizeof buffer);
    return size > 0 ? size : SSL_get_error(link->tls, size) == SSL_ERROR_WANT_READ ? 0 : -1;
}
