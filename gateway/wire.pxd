cimport cython

from gateway.owner cimport Owner
from gateway.poller cimport Polled
from gateway.tls cimport Tls
from protocols.buffer cimport Buffer


cdef enum:
    BULK_BYTES = 16384  # After a read of this much, more is expected.
    BULK_CREDIT = 4  # The smaller reads after which it no longer is.
    SMALL_BYTES = 4096  # Less is cheaper to copy than to splice.


@cython.final
cdef class Wire(Polled):
    cdef Owner owner
    cdef Tls tls
    cdef Buffer inbox, outbox
    cdef bint readable, writable, read_to_the_end, paused, unoffered
    cdef bint hung_up, hang_up_untold, failed, at_end, shutting, lingers, asked
    # For `splicing`
    cdef bint has_spliced
    cdef int bulk_credit, gathers
    cdef long long unanswered

    cdef Buffer* output(self) except NULL
    cdef int write(self, bytes data) except -1
    cdef int ask(self) except -1
    cdef Py_ssize_t unsent(self) noexcept
    cdef bint congested(self) noexcept
    cdef bint cut_short(self) noexcept
    cdef double quiet_seconds(self) noexcept
    cdef void expire_in(self, double seconds) noexcept
    cdef void pause(self) noexcept
    cdef int resume(self) except -1
    cdef int shut(self) except -1
    cdef int close(self, bint lingers) except -1
    cdef int reset(self) except -1
    cdef int _schedule(self) except -1
    cdef void _mute(self, bint muted) noexcept
    cdef int _flush(self) except -1
    cdef int _read(self) except -1
    cdef bint _bypass(self) except -1
    cdef int _receive(self) except -1
    cdef int _offer(self, const char* data, Py_ssize_t size) except -1
    cdef int _decrypt(self, const char* data, Py_ssize_t size) except -1
    cdef int _release(self) except -1
