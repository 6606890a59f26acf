"""A thread that asks the kernel for a listener until there is one. It never runs Python.

A thread of Python's costs a wake twice as much: to hand it the work, for each look with cold
caches, and to hear of the outcome.
"""

import os

from libc.errno cimport errno
from libc.stdint cimport intptr_t, uint16_t
from libc.string cimport memcpy
from posix.signal cimport SIG_SETMASK, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport close, read, write


cdef extern from * nogil:
    """
    #include <linux/netlink.h>
    #include <linux/sock_diag.h>
    #include <poll.h>
    #include <pthread.h>
    #include <sched.h>
    #include <sys/socket.h>
    """
    enum: AF_NETLINK, AF_UNIX, SOCK_CLOEXEC, SOCK_DGRAM, SOCK_SEQPACKET, MSG_NOSIGNAL
    enum: NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, SCHED_BATCH
    ctypedef unsigned long pthread_t
    struct nlmsghdr:
        uint16_t nlmsg_type
    struct pollfd:
        int fd
        short events
    struct sched_param:
        int sched_priority
    int socket(int family, int kind, int protocol)
    int socketpair(int family, int kind, int protocol, int *ends)
    ssize_t send(int socket, void *data, size_t size, int flags)
    int ppoll(pollfd *files, unsigned long count, timespec *timeout, sigset_t *signals)
    int sched_setscheduler(int thread, int policy, sched_param *priority)
    int pthread_create(pthread_t *thread, void *options, void *(*)(void *) noexcept nogil, void *)
    int pthread_detach(pthread_t thread)
    int pthread_sigmask(int how, sigset_t *signals, sigset_t *before)


cdef enum:
    MAX_QUERY_BYTES = 256

cdef double PAUSE_SECONDS = 0.001
cdef double SHORTEST_PAUSE_SECONDS = 0.00005
cdef double LONGEST_PAUSE_SECONDS = 0.025


cdef struct Orders:
    char queries[MAX_QUERY_BYTES]
    size_t size
    int count
    double likely_from, deadline


def post():
    """Gives the line to a new sentry, which stays until that is closed. Raises OSError."""
    cdef pthread_t thread
    cdef sigset_t every, before
    cdef int ends[2]
    if socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0:
        raise OSError(errno, os.strerror(errno))
    sigfillset(&every)  # Signals are for policyd's own threads.
    pthread_sigmask(SIG_SETMASK, &every, &before)
    cdef int error = pthread_create(&thread, NULL, _stand, <void *><intptr_t>ends[1])
    pthread_sigmask(SIG_SETMASK, &before, NULL)
    if error:
        close(ends[0])
        close(ends[1])
        raise OSError(error, os.strerror(error))
    pthread_detach(thread)
    return ends[0]


def order(int line, bytes queries not None, int count, double likely_from, double deadline):
    """The sentry answers with a byte: 1 when a query has found something, or 0 at the deadline.

    The times are of the monotonic clock. Raises OSError.
    """
    cdef Orders orders
    if len(queries) > MAX_QUERY_BYTES:
        raise ValueError("the queries are too long")
    memcpy(orders.queries, <char *>queries, len(queries))
    orders.size, orders.count = len(queries), count
    orders.likely_from, orders.deadline = likely_from, deadline
    if send(line, &orders, sizeof(orders), MSG_NOSIGNAL) < 0:
        raise OSError(errno, os.strerror(errno))


cdef void *_stand(void *given) noexcept nogil:
    cdef int line = <intptr_t>given
    cdef Orders orders
    cdef char found
    cdef bint crowded = False
    cdef sched_param none
    none.sched_priority = 0
    sched_setscheduler(0, SCHED_BATCH, &none)
    cdef int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)
    if kernel >= 0:
        while read(line, &orders, sizeof(orders)) > 0:
            found = _until_listening(&orders, line, kernel, &crowded)
            send(line, &found, 1, MSG_NOSIGNAL)
        close(kernel)
    close(line)
    return NULL


cdef bint _until_listening(Orders *orders, int line, int kernel, bint *crowded) noexcept nogil:
    """The core is `crowded` if the last pause, of these orders or earlier ones, ended late."""
    cdef double pause, before, now = _now()
    while now < orders.deadline:
        # On a free core looking costs nobody anything. On a busy one, look seldom until the
        # program has had nearly as long as its quickest recent start took. From then on, wait
        # for the core rather than the clock, so as to be next when the program blocks.
        pause = min(orders.likely_from - now, LONGEST_PAUSE_SECONDS)
        pause = max(pause, SHORTEST_PAUSE_SECONDS) if crowded[0] else PAUSE_SECONDS
        if _is_called_off(line, pause):
            return False
        if _ask(orders, kernel):
            return True
        before, now = now, _now()
        crowded[0] = now - before > pause + PAUSE_SECONDS / 4
    return False


cdef bint _is_called_off(int line, double seconds) noexcept nogil:
    cdef pollfd file
    cdef timespec timeout
    file.fd, file.events = line, 0  # A hang-up is always told.
    timeout.tv_sec, timeout.tv_nsec = 0, <long>(seconds * 1e9)
    return ppoll(&file, 1, &timeout, NULL) > 0


cdef bint _ask(Orders *orders, int kernel) noexcept nogil:
    """Of each reply, the head is enough. All are read, or they would answer the next orders."""
    cdef nlmsghdr reply
    cdef bint found = False
    cdef int _
    if write(kernel, orders.queries, orders.size) < 0:
        return False
    for _ in range(orders.count):
        if read(kernel, &reply, sizeof(reply)) > 0 and reply.nlmsg_type == SOCK_DIAG_BY_FAMILY:
            found = True
    return found


cdef double _now() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + now.tv_nsec / 1e9
