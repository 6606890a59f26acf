cimport cython

from gateway.pipe cimport Pipe


cdef class Poller


cdef class Polled:
    cdef Poller poller
    cdef int fd
    cdef double deadline
    cdef bint is_client, is_due, muted

    cdef int _note(self, unsigned int events) except -1
    cdef int _attend(self) except -1
    cdef int _break(self) except -1
    cdef int _expire(self) except -1
    cdef int _wind_down(self) except -1
    cdef int _abort(self) except -1


@cython.final
cdef class Poller:
    cdef object loop, sweeper
    cdef int epoll
    cdef Pipe pipe
    cdef list wires, due
    cdef set gathering
    cdef bint attending, turn_booked, expects_bulk
    cdef double now
    cdef readonly Py_ssize_t clients, open

    cdef double time(self) noexcept
    cdef int add(self, Polled wire) except -1
    cdef int watch(self, Polled wire, int operation) noexcept
    cdef int remove(self, Polled wire) except -1
    cdef int book_turn(self) except -1
    cdef int _attend(self) except -1
