cimport cython

from protocols.buffer cimport Buffer


@cython.final
cdef class Pipe:
    cdef int inlet, outlet
    cdef Py_ssize_t held

    cdef Py_ssize_t carry(self, int source, int sink, Py_ssize_t most, Buffer* rest) except -1
