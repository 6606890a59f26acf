// The load, to a port on loopback: `load NAME=VALUE...`. Any wrong reply ends it with a message.
//
// Each line of its input, "SECONDS RATE MOST", is a spell of requests on the same connections, and
// is answered with a line of JSON. With a rate of 0, a request follows each reply. With any other,
// requests fall due evenly whatever the replies do, and a latency counts from when it was due.
#include "load.h"

#include <err.h>
#include <errno.h>
#include <math.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

enum { PATIENCE_SECONDS = 20 };

struct job job;
static bool http1;
static SSL_CTX *tls;
static struct slot **idle;  // A queue, so that all the connections take turns.
static long slots, taken, returned;
static struct connection **unflushed;
static int unflushed_count;
static struct bytes latencies;

static void read_job(char **arguments) {
    for (char *value; (value = *arguments); arguments++) {
        char *name = strsep(&value, "=");
        if (!value) errx(2, "%s has no value", name);
#define TEXT(key) else if (!strcmp(name, #key)) job.key = value;
#define NUMBER(key) else if (!strcmp(name, #key)) job.key = atoi(value);
        TEXT(protocol) TEXT(path) TEXT(host) NUMBER(port) NUMBER(tls) NUMBER(connections)
        NUMBER(streams) NUMBER(at_once) NUMBER(reconnect) NUMBER(hosts) NUMBER(up) NUMBER(down)
        else if (*name == '+' && job.header_count < MOST_HEADERS)
            job.headers[job.header_count++] = field(name + 1, value);
        else errx(2, "cannot take %s", name);
    }
    http1 = !strcmp(job.protocol, "http1");
}

// One version, cipher and group for every server. No session is ever offered for resumption.
static void prepare_tls(void) {
    tls = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(tls, "TLS_AES_256_GCM_SHA384");
    SSL_CTX_set1_groups_list(tls, "X25519");
    SSL_CTX_set_mode(tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_read_ahead(tls, 1);
    const char *name = http1 ? "\x08http/1.1" : "\x02h2";
    SSL_CTX_set_alpn_protos(tls, (const uint8_t *)name, strlen(name));
}

const char *next_host(void) {
    static char host[300];
    static long turn;
    if (!job.hosts) return job.host;
    // A prime stride visits them all, but not in the order in which they were configured.
    snprintf(host, sizeof host, "%05ld.%s", turn++ * 7919 % job.hosts, job.host);
    return host;
}

void check_body(struct slot *slot, const char *expected, size_t whole, const void *data,
                size_t size) {
    if (!slot->busy || slot->received + size > whole ||
        memcmp(data, expected + slot->received, size))
        errx(1, "a reply's body is wrong after %zu bytes", slot->received);
    slot->received += size;
}

static void note_latency(double due) {
    append(&latencies, &(double){now() - due}, sizeof(double));
}

void answered(struct slot *slot) {
    note_latency(slot->due);
    slot->busy = false;
    if (!job.reconnect) idle[returned++ % slots] = slot;
}

static void dial(struct link *link) {
    struct sockaddr_in address = loopback(job.port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, (void *)&address, sizeof address) && errno != EINPROGRESS))
        err(1, "cannot connect");
    link_open(link, fd);
    if (!job.tls) return;
    link->tls = SSL_new(tls);
    SSL_set_fd(link->tls, fd);
    SSL_set_tlsext_host_name(link->tls, job.host);
    SSL_set_connect_state(link->tls);
}

static void flush_later(struct connection *connection) {
    if (!connection->unflushed) unflushed[unflushed_count++] = connection;
    connection->unflushed = true;
}

static void flush(void) {
    for (int each = 0; each < unflushed_count; each++) {
        struct connection *connection = unflushed[each];
        connection->unflushed = false;
        if (connection->session) queue_frames(connection->session, &connection->link);
        if (!link_flush(&connection->link)) err(1, "cannot send");
    }
    unflushed_count = 0;
}

static void send_request(double due) {
    struct slot *slot = idle[taken++ % slots];
    *slot = (struct slot){slot->connection, due, .stream = slot->stream, .busy = true};
    if (!slot->connection->link.fd) dial(&slot->connection->link);
    (http1 ? http1_send : http2_send)(slot);
    flush_later(slot->connection);
}

static void receive(struct connection *connection) {
    const char *data;
    ssize_t size;
    do {
        size = link_read(&connection->link, &data);
        if (size > 0) (http1 ? http1_receive : http2_receive)(connection, data, size);
    } while (size > 0 && job.tls && SSL_has_pending(connection->link.tls));
    if (size >= 0) return flush_later(connection);
    if (!job.reconnect || connection->slot->busy) errx(1, "the server closed a connection");
    // The server has closed first, so TIME_WAIT is on its side and uses up none of our ports.
    link_close(&connection->link);
    idle[returned++ % slots] = connection->slot;
}

static int await_replies(double seconds) {
    struct epoll_event events[EVENTS];
    struct timespec timeout = {seconds, 1e9 * (seconds - (long)seconds)};
    int ready = epoll_pwait2(poller, events, EVENTS, &timeout, NULL);
    if (ready < 0 && errno != EINTR) err(1, "epoll_pwait2, which needs Linux 5.11");
    for (int each = 0; each < ready; each++) receive(events[each].data.ptr);
    return ready;
}

static int ascending(const void *one, const void *other) {
    return (*(double *)one > *(double *)other) - (*(double *)one < *(double *)other);
}

static double percentile_ms(double percent) {
    size_t count = latencies.size / sizeof(double);
    return 1000 * ((double *)latencies.data)[(size_t)ceil(count * percent / 100) - 1];
}

static long outstanding(void) { return taken + slots - returned; }

static void spell(double seconds, double rate, long most) {
    double began = now(), end = began + seconds, last_sent = began;
    long sent = latencies.size = 0;
    for (double time = began;; time = now()) {
        double wait = PATIENCE_SECONDS;
        for (; time < end && sent < most && outstanding() < job.at_once; sent++) {
            double due = rate ? began + sent / rate : time;
            if (due > time) {
                wait = due - time;
                break;
            }
            send_request(due);
        }
        if (unflushed_count) flush();
        if (sent == most && last_sent == began) last_sent = now();
        if (!outstanding() && wait == PATIENCE_SECONDS) break;
        if (!await_replies(wait) && wait == PATIENCE_SECONDS) errx(1, "a reply did not come");
    }
    double ended = now();
    // Those for which there never was room have waited at least until now.
    for (long late = sent; late < rate * seconds; late++) note_latency(began + late / rate);
    qsort(latencies.data, latencies.size / sizeof(double), sizeof(double), ascending);
    printf("{\"requests\": %ld, \"began_at\": %f, \"all_sent_at\": %f, \"ended_at\": %f, "
           "\"p50_ms\": %f, \"p99_ms\": %f}\n",
           sent, began, last_sent, ended, percentile_ms(50), percentile_ms(99));
    fflush(stdout);
}

int main(int count, char **arguments) {
    prepare();
    read_job(arguments + 1);
    if (job.tls) prepare_tls();
    prctl(PR_SET_TIMERSLACK, 1);
    slots = job.connections * job.streams;
    struct connection *connections = calloc(job.connections, sizeof *connections);
    unflushed = calloc(job.connections, sizeof *unflushed);
    idle = calloc(slots, sizeof *idle);
    for (; returned < slots; returned++) {
        struct slot *slot = idle[returned] = calloc(1, sizeof *slot);
        slot->connection = &connections[returned % job.connections];
        slot->connection->slot = slot;
    }
    double seconds, rate;
    for (long most; scanf("%lf %lf %ld", &seconds, &rate, &most) == 3;) spell(seconds, rate, most);
}
