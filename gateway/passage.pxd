cimport cython

from gateway.visitor cimport Visitor
from protocols.message cimport Request


cdef class Calls


cdef class Passage:
    cdef readonly Request request
    cdef readonly Visitor visitor
    cdef readonly str protocol
    cdef readonly object routed_to, copy_used, cause
    cdef readonly double arrived, ended, waited
    cdef public double held_since
    cdef readonly int status
    cdef readonly long long received_bytes, sent_bytes
    cdef readonly bytes last_fields
    cdef readonly str broken_by
    cdef bytes claimed, unstripped
    cdef Calls calls
    cdef Passage earlier, later
    cdef bint released

    cdef void note_reply(self, bytes fields) noexcept
    cdef int note_end(self) except -1


@cython.final
cdef class Calls:
    cdef Passage first, last, latest, cause
    cdef object latest_told
    cdef double latest_arrived, opened_at, sent_at
    cdef object epoch
    cdef Py_ssize_t held
    cdef readonly Py_ssize_t unsent
    cdef bint releasing

    @staticmethod
    cdef Calls of(object gate)
    cdef void hold(self, Passage passage) noexcept
    cdef void admit(self, Passage passage) noexcept
    cdef int sent(self, Passage passage) except -1
    cdef void remove(self, Passage passage) noexcept
