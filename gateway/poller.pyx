"""Serves connected sockets from the event loop, through one edge-triggered epoll."""

cimport cython
from cpython.exc cimport PyErr_SetFromErrno
from libc.string cimport memset
from posix.unistd cimport close

from gateway.clock cimport monotonic, nap_until
from gateway.linux cimport *
from gateway.pipe cimport Pipe

import logging

log = logging.getLogger(__name__)


cdef enum:
    EVENTS_A_TURN = 256
    ROUNDS_A_TURN = 8

cdef double SWEEP_SECONDS = 0.5
cdef double BULK_TURN_SECONDS = 0.00005  # The kernel's timer slack adds as much again.


cdef class Polled:
    """What the poller needs of a wire."""

    cdef int _note(self, unsigned int events) except -1:
        """The kernel has news of it."""

    cdef int _attend(self) except -1:
        """It was due, and may now read and write."""

    cdef int _break(self) except -1:
        """It has raised an error."""

    cdef int _expire(self) except -1:
        """Its deadline has passed."""

    cdef int _wind_down(self) except -1:
        """A port has closed."""

    cdef int _abort(self) except -1:
        """The worker is about to exit."""


@cython.final
cdef class Poller:
    def __init__(self, loop):
        self.loop, self.wires, self.due = loop, [], []
        self.pipe, self.gathering = Pipe(), set()
        self.epoll = epoll_create1(EPOLL_CLOEXEC)
        if self.epoll < 0:
            PyErr_SetFromErrno(OSError)
        loop.add_reader(self.epoll, self._turn)

    def wind_down(self):
        for wire in self.wires:
            if wire is not None:
                (<Polled>wire)._wind_down()

    def abort(self):
        """Resets all that is unfinished. An exit would close it as if it had ended well."""
        for wire in self.wires:
            if wire is not None:
                (<Polled>wire)._abort()

    cdef double time(self) noexcept:
        return self.now if self.attending else monotonic()

    def _turn(self):
        cdef epoll_event[EVENTS_A_TURN] events
        cdef int count = epoll_wait(self.epoll, events, EVENTS_A_TURN, 0)
        cdef int i
        self.now = monotonic()
        self.attending, self.expects_bulk = True, False
        for i in range(count):
            wire = self.wires[events[i].data.fd]
            if wire is not None:
                (<Polled>wire)._note(events[i].events)
        self._attend()
        # To be woken for each piece of a fast stream would cost a third more.
        if self.expects_bulk and not self.due:
            nap_until(self.now + BULK_TURN_SECONDS)

    def _booked_turn(self):
        self.turn_booked = False
        self._turn()

    def _sweep(self):
        """One coarse timer serves every deadline, and only while there is a wire."""
        cdef Polled wire
        self.now = monotonic()
        self.sweeper = self.loop.call_later(SWEEP_SECONDS, self._sweep) if self.open else None
        for wire in self.wires:
            if wire is not None and 0 < wire.deadline <= self.now:
                wire.deadline = 0
                wire._expire()

    cdef int _attend(self) except -1:
        cdef Polled wire
        cdef list due
        for _ in range(ROUNDS_A_TURN):
            if not self.due:
                break
            due, self.due = self.due, []
            for wire in due:
                wire.is_due = False
                try:
                    wire._attend()
                except Exception:
                    log.exception("dropped a connection after an error")
                    wire._break()
        self.attending = False
        return self.book_turn() if self.due else 0

    cdef int book_turn(self) except -1:
        """One at a time, or a busy wire would add one for each event and crowd out the loop."""
        if not self.turn_booked:
            self.turn_booked = True
            self.loop.call_soon(self._booked_turn)
        return 0

    cdef int add(self, Polled wire) except -1:
        if self.watch(wire, EPOLL_CTL_ADD) < 0:
            close(wire.fd)
            PyErr_SetFromErrno(OSError)
        while len(self.wires) <= wire.fd:
            self.wires.append(None)
        self.wires[wire.fd] = wire
        self.open += 1
        self.clients += wire.is_client
        if self.sweeper is None:
            self.sweeper = self.loop.call_later(SWEEP_SECONDS, self._sweep)
        return 0

    cdef int watch(self, Polled wire, int operation) noexcept:
        cdef epoll_event event
        memset(&event, 0, sizeof(event))
        event.events = EPOLLOUT | EPOLLRDHUP | EPOLLET | (0 if wire.muted else EPOLLIN | EPOLLPRI)
        event.data.fd = wire.fd
        return epoll_ctl(self.epoll, operation, wire.fd, &event)

    cdef int remove(self, Polled wire) except -1:
        self.wires[wire.fd] = None
        self.open -= 1
        self.clients -= wire.is_client
        return 0
