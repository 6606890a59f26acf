"""Takes a connection from a listening socket, for a fraction of what `socket.accept` costs."""

from cpython.exc cimport PyErr_SetFromErrno
from libc.errno cimport EAGAIN, errno

from gateway.linux cimport *
from gateway.poller cimport Poller
from gateway.wire cimport Wire


def accept(Poller poller not None, int listener):
    """The wire and its peer's address, or None if nobody is waiting."""
    cdef sockaddr_in6 peer  # The larger of the two families.
    cdef socklen_t size = sizeof(peer)
    cdef int fd = accept4(listener, <sockaddr*>&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC)
    if fd < 0:
        if errno == EAGAIN:
            return None
        PyErr_SetFromErrno(OSError)
    return Wire(poller, fd, True), host_of(&peer)


cdef bytes host_of(sockaddr_in6* peer):
    cdef char[INET6_ADDRSTRLEN] text
    if peer.sin6_family == AF_INET:
        return dotted(<unsigned char*>&(<sockaddr_in*>peer).sin_addr)
    if IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr):
        return dotted(peer.sin6_addr.s6_addr + 12)
    return inet_ntop(AF_INET6, &peer.sin6_addr, text, sizeof(text))


cdef bytes dotted(const unsigned char* address):
    cdef char[INET6_ADDRSTRLEN] text
    return inet_ntop(AF_INET, address, text, sizeof(text))
