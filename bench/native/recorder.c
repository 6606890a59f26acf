// What apps/numbered.py does, but quick to start: `recorder PROTOCOL NAME RECORD`, on $PORT.
//
// A reply is `NUMBER PID NAME`. The record gets a line `EVENT PID TIME NUMBER` for its start, each
// request, each thaw, and the stop signal. After that signal it answers nothing, and soon exits.
#include "recorder.h"

#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { WORK_MICROSECONDS = 5000, EXIT_MICROSECONDS = 5000 };
// So that some outlast the time from a decision to sleep until the signal.
enum { SLOW_EVERY = 5, SLOW_MICROSECONDS = 150000 };

static const char *protocol, *name;
static int record, listener;
static atomic_bool stopping;

// One write, which a kill neither splits nor takes back.
static void note(const char *event, long number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (dprintf(record, "%s %d %ld.%09ld %ld\n", event, getpid(), now.tv_sec, now.tv_nsec, number) < 0)
        err(1, "the record");
}

int answer(long number, char *reply) {
    note("request", number);
    usleep(number % SLOW_EVERY ? WORK_MICROSECONDS : SLOW_MICROSECONDS);
    while (stopping) pause();
    return snprintf(reply, LINE_BYTES, "%ld %d %s\n", number, getpid(), name);
}

static void serve_lines(FILE *in) {
    for (char line[LINE_BYTES]; fgets(line, sizeof line, in);)
        dprintf(fileno(in), "%.*s", answer(atol(line), line), line);
}

// It knows only short text messages, and takes any other frame for a close.
static void serve_websocket(FILE *in, const char *key) {
    unsigned char text[2 * LINE_BYTES], digest[SHA_DIGEST_LENGTH], head[6];
    SHA1(text, sprintf((char *)text, "%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key), digest);
    EVP_EncodeBlock(text, digest, sizeof digest);
    dprintf(fileno(in),
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            "Sec-WebSocket-Accept: %s\r\n\r\n", text);
    while (fread(head, sizeof head, 1, in)) {
        char message[LINE_BYTES] = {0};
        int size = head[1] & 0x7f;
        if (!fread(message, size, 1, in) || head[0] != 0x81) break;
        for (int at = 0; at < size; at++) message[at] ^= head[2 + at % 4];
        size = answer(atol(message), message);
        dprintf(fileno(in), "\x81%c%s", size, message);
    }
    dprintf(fileno(in), "\x88%c", 0);
}

// A read has its number in the path, and a write in the body. A probe has none.
static void serve_http1(FILE *in) {
    for (char line[LINE_BYTES]; fgets(line, sizeof line, in);) {
        char key[LINE_BYTES] = "", body[LINE_BYTES] = "", reply[LINE_BYTES] = "";
        size_t length = 0;
        sscanf(line, "GET /read/%20s", body);
        do {
            if (!fgets(line, sizeof line, in)) return;
            if (!strncasecmp(line, "content-length:", 15)) length = atol(line + 15);
            if (!strncasecmp(line, "sec-websocket-key:", 18)) sscanf(line + 18, "%s", key);
        } while (*line != '\r');
        if (*key) return serve_websocket(in, key);
        if (length >= sizeof body || fread(body, 1, length, in) < length) return;
        int size = *body ? answer(atol(body), reply) : 0;
        dprintf(fileno(in), "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", size, reply);
    }
}

static void *serve(void *in) {
    if (!strcmp(protocol, "tcp")) serve_lines(in);
    else if (!strcmp(protocol, "http")) serve_http1(in);
    else serve_http2(fileno(in));
    fclose(in);
    return NULL;
}

static void spawn(void *(*work)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, argument)) errx(1, "no thread");
    pthread_detach(thread);
}

static void *admit(void *unused) {
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) spawn(serve, fdopen(fd, "r"));
    err(1, "accept");
}

static void listen_on(int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 128)) err(1, "listen");
}

int main(int count, char **arguments) {
    if (count != 4) errx(2, "usage: recorder http|h2c|grpc|tcp NAME RECORD");
    protocol = arguments[1], name = arguments[2];
    if ((record = open(arguments[3], O_WRONLY | O_APPEND)) < 0) err(1, "the record");
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
    note("start", 0);
    listen_on(atoi(getenv("PORT") ?: "0"));
    spawn(admit, NULL);
    // With no handlers, Linux interrupts this call only for a SIGSTOP, and returns at the SIGCONT.
    while (sigwaitinfo(&stop, NULL) < 0) note("thaw", 0);
    stopping = true;
    note("stop", 0);
    usleep(EXIT_MICROSECONDS);
    _exit(0);
}
