"""Opens connections to one copy, no faster than its listen backlog takes them."""

cimport cython
from libc.errno cimport EADDRNOTAVAIL, EAGAIN, EALREADY, EINPROGRESS, ENOBUFS, ENOMEM, errno
from libc.string cimport memcmp, memcpy, memset
from posix.unistd cimport close

from gateway.linux cimport *

from functools import lru_cache
from ipaddress import ip_address

from gateway.sockets import OPTIONS

cdef Py_ssize_t REMOTE_AT_ONCE = 32
cdef double REMOTE_SECONDS = 5
cdef double FIRST_RETRY_SECONDS = 0.001
cdef double LAST_RETRY_SECONDS = 0.016


@cython.final
cdef class Dialer:
    """On loopback a connect completes at once unless the backlog is full. Then the kernel would try
    again only after a second, and a crowd would collide again. So we make one at a time, and soon
    begin a pending one afresh.
    """

    cdef object loop, address, caller
    cdef dict pending  # Their timers, by descriptor.
    cdef sockaddr_in6 target  # The larger of the two families.
    cdef socklen_t target_size
    cdef double retry_seconds
    cdef bint local, dialing

    def __init__(self, loop, address, caller):
        self.loop, self.address, self.caller, self.pending = loop, address, caller, {}
        self.local, self.retry_seconds = is_loopback(address.host), FIRST_RETRY_SECONDS

    def dial(self):
        if self.dialing:
            return
        self.dialing = True
        try:
            while len(self.pending) < (1 if self.local else REMOTE_AT_ONCE):
                if len(self.pending) >= self.caller.wanted():
                    break
                self._begin()
        finally:
            self.dialing = False

    cdef _begin(self):
        cdef int fd, level, name, value, result
        if not (self.target_size or self._find_target()):
            return self.caller.unreachable()
        fd = socket(self.target.sin6_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)
        if fd < 0:
            return self.caller.starved()
        for level, name, value in <tuple>OPTIONS:
            setsockopt(fd, level, name, &value, sizeof(value))
        result = self._connect(fd)
        if is_pending(result):
            result = self._connect(fd)  # Asking again gives the outcome so far.
        if not is_pending(result):
            return self._conclude(fd, result)
        seconds = self.retry_seconds if self.local else REMOTE_SECONDS
        self.pending[fd] = self.loop.call_later(seconds, self._look_again, fd)
        self.loop.add_writer(fd, self._look_again, fd)

    def _look_again(self, int fd):
        self.pending.pop(fd).cancel()
        self.loop.remove_writer(fd)
        cdef int result = self._connect(fd)
        if is_pending(result) and self.local:
            close(fd)
            self.retry_seconds = min(2 * self.retry_seconds, LAST_RETRY_SECONDS)
        else:
            self._conclude(fd, result)
        self.caller.stalled()
        self.dial()

    cdef _conclude(self, int fd, int result):
        self.retry_seconds = FIRST_RETRY_SECONDS
        cdef bint wanted = self.caller.wanted()
        if wanted and not result and not self._met_itself(fd):
            return self.caller.connected(fd)
        close(fd)
        if wanted and result in (EADDRNOTAVAIL, ENOBUFS, ENOMEM, EAGAIN):
            self.caller.starved()
        elif wanted:
            self.caller.unreachable()

    cdef bint _find_target(self) except -1:
        """It fails if an IPv6 address names an interface that is not there."""
        cdef addrinfo hints
        cdef addrinfo* found
        cdef bytes host = self.address.host.encode(), port = b"%d" % (self.address.port,)
        memset(&hints, 0, sizeof(hints))
        hints.ai_flags, hints.ai_socktype = AI_NUMERICHOST | AI_NUMERICSERV, SOCK_STREAM
        if getaddrinfo(host, port, &hints, &found):
            return False
        self.target_size = found.ai_addrlen
        memcpy(&self.target, found.ai_addr, self.target_size)
        freeaddrinfo(found)
        return True

    cdef int _connect(self, int fd) noexcept:
        return errno if connect(fd, <sockaddr*>&self.target, self.target_size) else 0

    cdef bint _met_itself(self, int fd) noexcept:
        """A closed port in the ephemeral range can connect a socket to itself."""
        cdef sockaddr_in6 own
        cdef socklen_t size = sizeof(own)
        return getsockname(fd, <sockaddr*>&own, &size) or not memcmp(&own, &self.target, size)


cdef bint is_pending(int result) noexcept:
    return result in (EINPROGRESS, EALREADY)


@lru_cache(maxsize=1024)
def is_loopback(host):
    return ip_address(host).is_loopback
