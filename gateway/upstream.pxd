from gateway.poller cimport Poller
from gateway.relay cimport Destination, Relay


cdef enum:
    IDLE_SECONDS = 4  # Under the 5 s after which Node and uvicorn close their idle connections.


cdef class Upstream(Destination):
    cdef readonly object member
    cdef public Py_ssize_t in_flight
    cdef Poller poller
    cdef object gate, dialer, waiting, has_lease
    cdef bint pooling

    cdef bint may_send(self) except -1
    cdef int wait(self, Relay relay) except -1
    cdef Relay next_waiting(self)
    cdef list take_waiting(self)
