cimport cython
from cpython.ref cimport PyObject


cdef enum:
    NAME_BYTES = 55


cdef struct Slot:
    PyObject* value  # NULL if never used. The dict owns it.
    unsigned char size
    char[NAME_BYTES] name


@cython.final
cdef class HostTable:
    cdef dict values
    cdef Slot* slots
    cdef Py_ssize_t capacity, used

    cpdef tuple get(self, bytes host)
    cpdef put(self, bytes host, tuple value)
    cdef int _note(self, bytes host, tuple value) except -1
    cdef int _rebuild(self) except -1
    cdef Slot* _slot(self, bytes host) except NULL
