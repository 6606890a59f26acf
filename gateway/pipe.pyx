"""Moves bytes from one socket to another inside the kernel.

One pipe serves all of a worker's connections, because nothing is ever left in it.
"""

cimport cython
from cpython.exc cimport PyErr_SetFromErrno
from libc.errno cimport EAGAIN, errno
from libc.stdint cimport uint32_t
from posix.fcntl cimport fcntl
from posix.unistd cimport close, read

from gateway.linux cimport *
from protocols.buffer cimport Buffer, consume, front, queued, reserve

import logging
import os

log = logging.getLogger(__name__)


cdef enum:
    # A pipe counts pieces, one for each page of its size, and a piece may be as small as a packet.
    PIPE_BYTES = 1048576
    MOST_BYTES = 2097152
    BLIND_BYTES = 131072  # The most that is taken without knowing that the sink has room for it.


@cython.final
cdef class Pipe:
    def __cinit__(self):
        self.outlet = self.inlet = -1
        self.outlet, self.inlet = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        fcntl(self.inlet, F_SETPIPE_SZ, PIPE_BYTES)  # If that is refused, it takes less at a time.

    def __dealloc__(self):
        close(self.inlet)
        close(self.outlet)

    cdef Py_ssize_t carry(self, int source, Py_ssize_t ready, int sink, Buffer* outbox) except -1:
        """Sends the outbox, then some of the bytes that are `ready`, and tells how many of those.

        What the sink refuses, for any reason, is left in the outbox.
        """
        cdef Py_ssize_t size = min(ready, BLIND_BYTES)
        if self.held:  # An error has left bytes here, which must reach nobody else.
            return 0
        if size < ready and not self.misled:
            size = max(size, min(ready, room_in(sink), MOST_BYTES))
        self.held = size = max(0, splice(source, NULL, self.inlet, NULL, size, SPLICE_F_NONBLOCK))
        if size:
            self._pour(sink, outbox, size < ready)
        return size

    cdef int _pour(self, int sink, Buffer* outbox, bint more) except -1:
        """If `more` is sure to follow, a last packet that is not full waits for it."""
        cdef Py_ssize_t sent = 1
        cdef int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE
        cdef int splice_flags = SPLICE_F_NONBLOCK | (SPLICE_F_MORE if more else 0)
        # A short write does not say whether the sink is full or has failed. The next one does.
        while self.held and sent > 0:
            if queued(outbox):
                sent = send(sink, front(outbox), queued(outbox), send_flags)
                consume(outbox, max(sent, 0))
            else:
                sent = splice(self.outlet, NULL, sink, NULL, self.held, splice_flags)
                self.held -= max(sent, 0)
        if self.held > BLIND_BYTES and errno == EAGAIN:
            self.misled = True  # As by `tcp_notsent_lowat`. No other queue may grow so long.
            log.info("a socket took less than it had room for: splicing in smaller pieces")
        if self.held:
            reserve(outbox, self.held)
            if read(self.outlet, outbox.memory + outbox.end, self.held) != self.held:
                PyErr_SetFromErrno(OSError)
            outbox.end += self.held
            self.held = 0
        return 0


cdef Py_ssize_t room_in(int sink) noexcept:
    """Half of what its buffer has free, since that must hold the kernel's own records too."""
    cdef uint32_t[SK_MEMINFO_VARS] memory
    cdef socklen_t size = sizeof(memory)
    if getsockopt(sink, SOL_SOCKET, SO_MEMINFO, memory, &size):
        return 0
    return (<long long>memory[<int>SK_MEMINFO_SNDBUF] - memory[<int>SK_MEMINFO_WMEM_QUEUED]) // 2
