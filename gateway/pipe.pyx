"""Moves bytes from one socket to another inside the kernel.

One pipe serves all of a worker's connections, because nothing is ever left in it.
"""

cimport cython
from cpython.exc cimport PyErr_SetFromErrno
from posix.fcntl cimport fcntl
from posix.unistd cimport close, read

from gateway.linux cimport F_SETPIPE_SZ, SPLICE_F_NONBLOCK, splice
from protocols.buffer cimport Buffer, reserve

import os


cdef enum:
    # A pipe counts pieces, one for each page of its size, and a piece may be as small as a packet.
    PIPE_BYTES = 1048576


@cython.final
cdef class Pipe:
    def __cinit__(self):
        self.outlet = self.inlet = -1
        self.outlet, self.inlet = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        fcntl(self.inlet, F_SETPIPE_SZ, PIPE_BYTES)  # If that is refused, it takes less at a time.

    def __dealloc__(self):
        close(self.inlet)
        close(self.outlet)

    cdef Py_ssize_t carry(self, int source, int sink, Py_ssize_t most, Buffer* rest) except -1:
        """Tells how much it took. What the sink would not have, for any reason, goes to `rest`."""
        if self.held:  # An error has left bytes here, which must reach nobody else.
            return 0
        cdef Py_ssize_t size = splice(source, NULL, self.inlet, NULL, most, SPLICE_F_NONBLOCK)
        if size <= 0:
            return 0
        self.held = size - max(splice(self.outlet, NULL, sink, NULL, size, SPLICE_F_NONBLOCK), 0)
        if self.held:
            reserve(rest, self.held)
            if read(self.outlet, rest.memory + rest.end, self.held) != self.held:
                PyErr_SetFromErrno(OSError)
            rest.end += self.held
            self.held = 0
        return size
