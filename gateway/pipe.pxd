cimport cython

from protocols.buffer cimport Buffer


@cython.final
cdef class Pipe:
    cdef int inlet, outlet
    cdef Py_ssize_t held
    cdef bint misled

    cdef Py_ssize_t carry(self, int source, Py_ssize_t ready, int sink, Buffer* outbox) except -1
    cdef int _pour(self, int sink, Buffer* outbox, bint more) except -1
