cdef class Owner:
    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1
    cdef bint bypass(self) except -1
    cdef int ended(self) except -1
    cdef int broke(self) except -1
    cdef int hung_up(self) except -1
    cdef int secured(self) except -1
    cdef int produce(self) except -1
    cdef int drained(self) except -1
    cdef int expired(self) except -1
    cdef int wind_down(self) except -1
