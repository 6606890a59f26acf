// The least that a proxy can do: `relay PORT APP_PORT copy|splice` passes bytes on, unread.
//
// Writes block. That is safe only because the load and the app always read.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_FILES = 1 << 16, CHUNK = 1 << 20, EVENTS = 256 };

static int poller, partner[MOST_FILES], through[2];

static struct sockaddr_in loopback(const char *port) {
    return (struct sockaddr_in){AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
}

static void watch(int fd, int other) {
    if (fd < 0 || fd >= MOST_FILES) errx(1, "too many connections");
    partner[fd] = other;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

static int copied(int from, int to) {
    static char buffer[CHUNK];
    ssize_t size = recv(from, buffer, CHUNK, 0);
    return size > 0 && send(to, buffer, size, 0) == size;
}

static int spliced(int from, int to) {
    ssize_t left = splice(from, NULL, through[1], NULL, CHUNK, 0), sent;
    if (left <= 0) return 0;
    while (left && (sent = splice(through[0], NULL, to, NULL, left, 0)) > 0) left -= sent;
    if (left) err(1, "splice");
    return 1;
}

int main(int count, char **arguments) {
    if (count != 4) errx(2, "usage: relay PORT APP_PORT copy|splice");
    struct sockaddr_in own = loopback(arguments[1]), app = loopback(arguments[2]);
    int (*passed)(int, int) = strcmp(arguments[3], "splice") ? copied : spliced;
    signal(SIGPIPE, SIG_IGN);
    if (pipe(through)) err(1, "pipe");
    fcntl(through[0], F_SETPIPE_SZ, CHUNK);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&own, sizeof own) || listen(listener, 4096)) err(1, "listen");
    poller = epoll_create1(0);
    watch(listener, 0);
    for (struct epoll_event events[EVENTS];;) {
        int ready = epoll_wait(poller, events, EVENTS, -1), knocked = 0;
        for (int each = 0; each < ready; each++) {
            int fd = events[each].data.fd, other = partner[fd];
            if (fd == listener) knocked = 1;
            else if (other && !passed(fd, other)) {
                close(fd), close(other);
                partner[fd] = partner[other] = 0;
            }
        }
        if (!knocked) continue;  // Last, so that no stale event meets a descriptor that is reused.
        int client = accept(listener, NULL, NULL), server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (void *)&app, sizeof app)) err(1, "connect");
        watch(client, server), watch(server, client);
    }
}
