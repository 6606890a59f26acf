"""A client's TCP connection: when it begins to count, and when it has been quiet for too long."""

cimport cython

from gateway.entrance cimport Entrance
from gateway.owner cimport Owner
from gateway.relay cimport Relay
from gateway.visitor cimport Visitor
from gateway.wire_stream cimport WireStream


def serve_tcp(Visitor visitor not None, gate):
    cdef Silent silent
    # One that is denied need not speak first.
    if gate.route.wake_on != "data" or gate.objection(visitor, visitor.peer):
        return begin(visitor, gate)
    visitor.wire.owner = silent = Silent.__new__(Silent)
    silent.visitor, silent.gate = visitor, gate
    visitor.wire.expire_in(visitor.entrance.head_seconds)
    silent.wind_down()


cdef begin(Visitor visitor, gate):
    cdef TcpClient client = TcpClient.__new__(TcpClient)
    client.own(visitor.wire)
    client.become_tunnel()
    client.pause()
    if (limit := gate.route.close_quiet_after) is not None:
        client.wire.expire_in(limit)
    Relay.begin(client, None, visitor, "TCP").enter(gate, b"")


@cython.final
cdef class Silent(Owner):
    """Keeps a connection from the gate until its first byte."""

    cdef Visitor visitor
    cdef object gate

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        route = self.gate.route
        if route.protocol == "tcp" and (self.visitor.secure or not route.tls):
            begin(self.visitor, self.gate)
        else:  # It came in under rules that are no longer enough.
            self.visitor.wire.close(True)
        return 0

    cdef int ended(self) except -1:
        return self.visitor.wire.close(False)

    cdef int expired(self) except -1:
        return self.visitor.wire.close(False)

    cdef int wind_down(self) except -1:
        (<Entrance>self.visitor.entrance).last_call(self.visitor.wire)
        return 0


@cython.final
cdef class TcpClient(WireStream):
    cdef int expired(self) except -1:
        """Only now is the kernel asked when bytes last moved, so they cost nothing as they pass."""
        cdef double quiet = 0
        cdef WireStream copy = self.relay.copy
        limit = self.relay.gate.route.close_quiet_after
        if limit is None:
            return 0
        if copy is not None:
            quiet = min(self.wire.quiet_seconds(), copy.wire.quiet_seconds())
        if quiet >= limit:
            return self.relay.close()
        self.wire.expire_in(limit - quiet)
        return 0
