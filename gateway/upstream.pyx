"""The way to one copy: the relays that wait for a connection to it, in any protocol."""

from gateway.poller cimport Poller
from gateway.relay cimport Destination, Relay

from collections import OrderedDict
from time import monotonic

from gateway.causes import Cause
from gateway.dialer import Dialer


cdef class Upstream(Destination):
    def __init__(self, Poller poller not None, gate, member):
        self.poller, self.gate, self.member = poller, gate, member
        self.waiting = OrderedDict()
        self.has_lease = gate.has_lease if member.managed else None
        self.dialer = Dialer(poller.loop, member.address, self)

    def open(self):
        self.pooling = True

    def abandon(self):
        relays = self.take_waiting()
        self.close()
        return relays

    cdef bint may_send(self) except -1:
        """A lease may have run out while they waited. The gate then takes them back in a moment."""
        return self.has_lease is None or self.has_lease()

    cdef int wait(self, Relay relay) except -1:
        self.waiting[relay] = monotonic()
        self.dialer.dial()
        return 0

    cdef int forget(self, Relay relay) except -1:
        self.waiting.pop(relay, None)
        return 0

    cdef Relay next_waiting(self):
        return self.waiting.popitem(False)[0]

    cdef list take_waiting(self):
        cdef list relays = list(self.waiting)
        self.waiting.clear()
        return relays

    # For the dialer

    def unreachable(self):
        self.gate.unreachable(self, self.take_waiting())

    def starved(self):
        self.next_waiting().refuse(Cause.OVERLOADED)

    def stalled(self):
        # Nothing was sent, so they need not follow a copy that has left the pool.
        if self.waiting and not self.pooling:
            self.gate.take_back(self, self.take_waiting())
        overdue = monotonic() - self.gate.route.wake_seconds
        while self.waiting and next(iter(self.waiting.values())) < overdue:
            self.next_waiting().refuse(Cause.NOT_ACCEPTING)
