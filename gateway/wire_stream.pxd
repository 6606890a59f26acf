from gateway.relay cimport Stream
from gateway.wire cimport Wire
from protocols.http1.body cimport BodyReader
from protocols.message cimport Framing


cdef class WireStream(Stream):
    cdef Wire wire
    cdef BodyReader incoming
    cdef Framing outgoing

    cdef int own(self, Wire wire) except -1
    cdef int become_tunnel(self) except -1
    cdef Py_ssize_t relay_body(self, const char* data, Py_ssize_t size) except -1
    cdef int body_passed(self) except -1
