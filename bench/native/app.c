// An app that costs as little as can be, on $PORT: `app [MILLISECONDS BEFORE IT LISTENS]`.
//
// Over HTTP/1.1 it checks a request's body, and answers with 1 KiB of the pattern, or N bytes for
// /bytes/N. /facts tells what it has seen. app_http2.c has HTTP/2 and gRPC.
#include "app.h"

#include <err.h>
#include <sys/epoll.h>
#include <unistd.h>

static long accepted;
static double listening_at;

static void reply(struct client *client, const char *body, size_t size) {
    char head[200];
    int length = sprintf(
        head, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %zu\r\n%s\r\n", size,
        client->last ? "Connection: close\r\n" : "");
    append(&client->link.queued, head, length);
    append(&client->link.queued, body, size);
}

static void tell_facts(struct client *client) {
    const char *names[] = {
        "\r\nx-forwarded-for:", "\r\nx-forwarded-proto:", "\r\nx-forwarded-host:"};
    char facts[2 * LARGEST_HEAD];
    int size = sprintf(facts, "%ld\n%f", accepted, listening_at);
    for (int each = 0; each < 3; each++) {
        const char *value = header(&client->head, names[each]) ?: "";
        size += sprintf(facts + size, "\n%.*s", (int)strcspn(value, "\r"), value);
    }
    reply(client, facts, size);
}

static void answer(struct client *client) {
    const char *path = strchrnul(client->head.data, '/');
    size_t size = strncmp(path, "/bytes/", 7) ? PAGE_BYTES : atol(path + 7);
    client->last = !strncasecmp(header(&client->head, "\r\nconnection:") ?: "", "close", 5);
    if (!strncmp(path, "/facts ", 7)) tell_facts(client);
    else reply(client, pattern, size < LARGEST_BODY ? size : LARGEST_BODY);
    client->in_body = false;
    client->head.size = 0;
}

static bool http1_receive(struct client *client, const char *data, size_t size) {
    for (size_t used; size; data += used, size -= used) {
        if (client->in_body) {
            size_t left = client->body_size - client->body_read;
            used = size < left ? size : left;
            if (memcmp(data, pattern + client->body_read, used))
                errx(1, "a request's body is wrong");
            client->body_read += used;
        } else {
            used = gather_head(&client->head, data, size, &client->in_body);
            if (!client->in_body) continue;
            client->body_size = atol(header(&client->head, "\r\ncontent-length:") ?: "0");
            client->body_read = 0;
            bool post = *client->head.data == 'P';
            if (client->body_size > LARGEST_BODY || (post && !client->body_size))
                errx(1, "a request's body has a wrong length, or none");
        }
        if (client->body_read == client->body_size) answer(client);
    }
    return true;
}

static bool serve(struct client *client) {
    const char *data;
    ssize_t size = link_read(&client->link, &data);
    if (size < 0) return false;
    if (size) {
        if (!client->known && size >= 3 && !memcmp(data, "PRI", 3)) http2_open(client);
        client->known = true;
        if (!(client->session ? http2_receive : http1_receive)(client, data, size)) return false;
    }
    return link_flush(&client->link) && !(client->last && !client->link.queued.size);
}

static void admit(int listener) {
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0; accepted++)
        link_open(calloc(1, sizeof(struct client)), fd);
}

static void dismiss(struct client *client) {
    if (client->session) http2_close(client);
    link_close(&client->link);
    free(client->head.data);
    free(client);
}

int main(int count, char **arguments) {
    prepare();
    if (count > 1) usleep(1000 * atoi(arguments[1]));
    struct sockaddr_in address = loopback(atoi(getenv("PORT") ?: "0"));
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    listening_at = now();
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 4096))
        err(1, "listen");
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN});
    for (struct epoll_event events[EVENTS];;)
        for (int ready = epoll_wait(poller, events, EVENTS, -1), each = 0; each < ready; each++) {
            struct client *client = events[each].data.ptr;
            if (!client) admit(listener);
            else if (!serve(client)) dismiss(client);
        }
}
