"""What can be told of a relay: to policyd, and to the access log.

As traffic passes, only references and numbers are stored. Words are made when somebody asks.
"""

cimport cython

from gateway.forwarding cimport client_behind
from protocols.http1.syntax cimport Span, as_bytes, span_of, take_until

from socket import AF_INET, AF_INET6, inet_ntop
from time import monotonic

from msgspec.structs import replace

from gateway.networks import packed_address
from protocols.control import MAX_CALL_CHARACTERS, Call, Release
from protocols.http1.lookup import field_as_sent

cdef object listener = None


def tell_ends_to(new):
    global listener
    listener = new


cdef class Passage:
    def source(self):
        cdef bytes client, address, peer = self.visitor.peer
        if self.claimed is not None and (trusts := self.visitor.entrance.trusts)(peer):
            client = client_behind(self.claimed, trusts)
            if (address := packed_address(client)) is not None:
                if c':' not in client:  # IPv4 has only one spelling.
                    return client.decode()
                return inet_ntop(AF_INET if len(address) == 4 else AF_INET6, address)
        return peer.decode()

    def path(self):
        cdef Span target = span_of(self.unstripped or self.request.target)
        return as_bytes(take_until(&target, c'?'))

    cdef void note_reply(self, bytes fields) noexcept:
        if listener is not None and fields:
            self.last_fields = fields

    cdef int note_end(self) except -1:
        if self.calls is not None:
            self.calls.remove(self)
        if listener is not None:
            self.ended = monotonic()
            listener(self)
        return 0


cdef describe(Passage passage):
    cdef Request request = passage.request
    seconds = monotonic() - passage.arrived
    if request is None:
        return Call(passage.source(), seconds=seconds)
    agent = field_as_sent(request.fields, b"user-agent")
    return Call(passage.source(), text(request.method), text(passage.path()), text(agent), seconds)


cdef str text(bytes raw):
    return raw[:MAX_CALL_CHARACTERS].decode("utf-8", "replace")


@cython.final
cdef class Calls:
    """One service's activity. Its gate has this only while the service is awake or called for."""

    @staticmethod
    cdef Calls of(object gate):
        cdef Calls calls = gate.calls
        if calls is None:
            gate.calls = calls = Calls.__new__(Calls)
        return calls

    # From the relays

    cdef void hold(self, Passage passage) noexcept:
        if self.cause is None:
            self.cause = passage

    cdef void admit(self, Passage passage) noexcept:
        passage.calls, passage.earlier = self, self.last
        if self.last is None:
            self.first = passage
        else:
            self.last.later = passage
        self.last = self.latest = passage
        passage.released = self.releasing
        self.unsent += self.releasing

    cdef int sent(self, Passage passage) except -1:
        passage.released = False
        self.unsent -= 1
        self.sent_at = monotonic()
        return 0

    cdef void remove(self, Passage passage) noexcept:
        self.unsent -= passage.released
        if passage.earlier is None:
            self.first = passage.later
        else:
            passage.earlier.later = passage.later
        if passage.later is None:
            self.last = passage.earlier
        else:
            passage.later.earlier = passage.earlier
        passage.released, passage.earlier, passage.later, passage.calls = False, None, None, None

    # For the gate

    def cut_off(self):
        cdef Passage passage
        while (passage := self.first) is not None:
            passage.broken_by = "cut_off"
            passage.note_end()

    def release_with(self, release, epoch, Py_ssize_t held):
        self.epoch, self.held, self.opened_at, self.sent_at = epoch, held, monotonic(), 0
        self.releasing = True
        try:
            release()
        finally:
            self.releasing = False

    def tell_release(self):
        if self.unsent or not self.sent_at:
            return None
        seconds, self.sent_at = self.sent_at - self.opened_at, 0
        return Release(self.epoch, self.held, seconds)

    def tell_cause(self, Passage first_held):
        """One that was held for a slot becomes the cause if its service loses the last copy."""
        self.hold(first_held)
        return None if self.cause is None else describe(self.cause)

    def forget_cause(self):
        self.cause = None

    def tell_latest(self):
        if self.latest is not None:  # Only the words are kept, and not its head or connection.
            self.latest_told, self.latest_arrived = describe(self.latest), self.latest.arrived
            self.latest = None
        if self.latest_told is None:
            return None
        return replace(self.latest_told, seconds=monotonic() - self.latest_arrived)

    def tell_oldest(self):
        return None if self.first is None else describe(self.first)
