cimport cython

from libc.stdint cimport uint32_t

from gateway.owner cimport Owner
from gateway.passage cimport Passage
from gateway.visitor cimport Visitor
from protocols.buffer cimport Buffer
from protocols.message cimport Request, Response


cdef class Relay(Passage)


cdef class Stream(Owner):
    cdef Relay relay

    cdef int send_request(self, Request request) except -1
    cdef int send_response(self, Response response, bytes own_fields) except -1
    cdef int send_data(self, const char* data, Py_ssize_t size) except -1
    cdef int send_end(self, bytes trailers) except -1
    cdef tuple refusal(self, object cause, double retry_after)
    cdef bint reads_text(self) except -1
    cdef bint pass_reset(self, uint32_t code) except -1
    cdef bint congested(self) except -1
    cdef int pause(self) except -1
    cdef int resume(self) except -1
    cdef int finish(self) except -1
    cdef int cut(self) except -1


cdef class Destination:
    cdef int connect(self, Relay relay) except -1
    cdef int forget(self, Relay relay) except -1


@cython.final
cdef class Relay(Passage):
    cdef Stream client, copy
    cdef readonly bytes target
    cdef object gate
    cdef Destination destination
    cdef Buffer early
    cdef bytes early_trailers
    cdef bint request_ended, response_begun, response_ended, turned_down, retried
    cdef bint ignored, only_asks

    @staticmethod
    cdef Relay begin(Stream client, Request request, Visitor visitor, str protocol)
    cdef int enter(self, object gate, bytes target) except -1
    cdef int _enter_screened(self, object gate, bytes target) except -1
    cdef bint is_held(self) noexcept
    cdef bint may_repeat(self) except -1
    cdef int attach(self, Stream copy) except -1
    cdef int response(self, Response response) except -1
    cdef int data(self, Stream source, const char* data, Py_ssize_t size) except -1
    cdef int passed(self, Stream source, Py_ssize_t size) except -1
    cdef int end(self, Stream source, bytes trailers) except -1
    cdef int drained(self, Stream sink) except -1
    cdef int close(self) except -1
    cdef int client_lost(self) except -1
    cdef int copy_lost(self, object cause, bint unheard) except -1
    cdef int copy_reset(self, uint32_t code, object cause, bint unheard) except -1
    cpdef int refuse(self, object cause, double retry_after=*, bytes own_fields=*) except -1
    cdef int answer(self, tuple reply, bytes own_fields) except -1
    cdef bytes _timing(self)
    cdef Stream _take_client(self)
    cdef int _leave(self, bint whole) except -1
