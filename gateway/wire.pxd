cimport cython

from gateway.linux cimport epoll_event
from gateway.owner cimport Owner
from gateway.pipe cimport Pipe
from gateway.tls cimport Tls
from protocols.buffer cimport Buffer


cdef enum:
    BULK_BYTES = 16384  # After a read of this much, more is expected.
    BULK_CREDIT = 4  # The smaller reads after which it no longer is.
    SMALL_BYTES = 4096  # Less is cheaper to copy than to splice.


cdef class Wire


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
    cdef int _add(self, Wire wire) except -1
    cdef int _watch(self, Wire wire, int operation) noexcept
    cdef int _remove(self, Wire wire) except -1
    cdef int _attend(self) except -1
    cdef int _book_turn(self) except -1


@cython.final
cdef class Wire:
    cdef Poller poller
    cdef Owner owner
    cdef Tls tls
    cdef int fd
    cdef Buffer inbox, outbox
    cdef double deadline
    cdef bint is_client, is_due, readable, writable, read_to_the_end, paused, unoffered
    cdef bint hung_up, hang_up_untold, failed, at_end, shutting, lingers, asked, muted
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
    cdef int _note(self, unsigned int events) except -1
    cdef int _attend(self) except -1
    cdef int _flush(self) except -1
    cdef int _read(self) except -1
    cdef bint _bypass(self) except -1
    cdef int _receive(self) except -1
    cdef int _offer(self, const char* data, Py_ssize_t size) except -1
    cdef int _decrypt(self, const char* data, Py_ssize_t size) except -1
    cdef int _break(self) except -1
    cdef int _release(self) except -1
