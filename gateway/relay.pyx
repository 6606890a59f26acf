"""Carries one request and its reply, or one TCP connection, between a client and a copy.

The relay knows no wire format. It speaks to a `Stream` on each side, so any pair of protocols
shares the one rule for holding, back-pressure, failure and retry.

Cython calls `stream.relay.method()` without taking a reference. A method that can end the relay,
and so drop the streams' references, keeps one of its own as `alive`.
"""

cimport cython

from libc.stdint cimport uint32_t

from gateway.forwarding cimport client_of
from gateway.owner cimport Owner
from gateway.passage cimport Calls, Passage
from gateway.visitor cimport Visitor
from protocols.buffer cimport append, clear, front, queued
from protocols.message cimport EMPTY, Request, Response

from gateway.browsers import asks_if_ready
from gateway.causes import ready_reply, refusal, refusals
from gateway.ignoring import first_match
from protocols.message import Malformed

cdef frozenset SAFE_METHODS = frozenset((b"GET", b"HEAD", b"OPTIONS"))


cdef class Stream(Owner):
    """One side of a relay. It is an Owner because most have a wire to themselves."""

    cdef int send_request(self, Request request) except -1:
        raise NotImplementedError

    cdef int send_response(self, Response response, bytes own_fields) except -1:
        raise NotImplementedError

    cdef int send_data(self, const char* data, Py_ssize_t size) except -1:
        raise NotImplementedError

    cdef int send_end(self, bytes trailers) except -1:
        raise NotImplementedError

    cdef tuple refusal(self, object cause, double retry_after):
        """The head and body that tell this client of a cause, or None if there is no way to."""
        return refusal(cause, retry_after)

    cdef bint reads_text(self) except -1:
        """Whether an HTTP client can make sense of any reply, and not just of a `refusal`."""
        return True

    cdef bint pass_reset(self, uint32_t code) except -1:
        """Ends as the copy's HTTP/2 stream did, if that tells this client more than a 502 would."""
        return False

    cdef bint congested(self) except -1:
        """If so, it calls `relay.drained` when it can take more."""
        raise NotImplementedError

    cdef int pause(self) except -1:
        raise NotImplementedError

    cdef int resume(self) except -1:
        raise NotImplementedError

    cdef int finish(self) except -1:
        """The relay is over, and all that was sent on this stream was whole."""
        raise NotImplementedError

    cdef int cut(self) except -1:
        """The relay is over, and the peer must not take what it got for whole."""
        raise NotImplementedError


cdef class Destination:
    """Where the gate sends a relay."""

    cdef int connect(self, Relay relay) except -1:
        """Leads to `relay.attach`, now or later, or sends the relay back to the gate."""
        raise NotImplementedError

    cdef int forget(self, Relay relay) except -1:
        raise NotImplementedError


@cython.final
cdef class Relay(Passage):
    @staticmethod
    cdef Relay begin(Stream client, Request request, Visitor visitor, str protocol):
        """`request` is None for TCP."""
        cdef Relay relay = Relay.__new__(Relay)
        relay.client, relay.request, relay.visitor = client, request, visitor
        relay.protocol, relay.arrived = protocol, visitor.wire.poller.time()
        client.relay = relay
        return relay

    def __dealloc__(self):
        clear(&self.early)

    # Toward the gate

    cdef int enter(self, object gate, bytes target) except -1:
        """`target` is as the client sent it."""
        self.routed_to = gate
        if gate.screens:
            self._enter_screened(gate, target)
        else:
            self.gate = gate
            gate.enter(self)
        if self.is_held() and not self.ignored:
            Calls.of(gate).hold(self)
        return 0

    cdef int _enter_screened(self, object gate, bytes target) except -1:
        cdef bytes client = address_of(self)
        if cause := gate.objection(self.visitor, client):
            return self.refuse(cause)
        self.gate, self.target, rule = gate, target, None
        if gate.page is not None and self.request is not None and asks_if_ready(self.request):
            self.only_asks = True
        elif gate.rules:
            rule = first_match(gate.rules, self.request, target, client)
        self.ignored = rule is not None
        gate.enter_ignored(self, rule) if self.ignored else gate.enter(self)
        return 0

    cdef bint is_held(self) noexcept:
        return self.gate is not None and self.destination is None

    def admit(self, Destination destination not None, double waited):
        self.destination, self.waited = destination, waited
        if not self.ignored:
            Calls.of(self.gate).admit(self)
        # The rules may have changed while it waited.
        if self.held_since and (cause := self.gate.objection(self.visitor, address_of(self))):
            self.refuse(cause)
        elif self.only_asks:
            self.answer(ready_reply(), self._timing())
        else:
            destination.connect(self)

    def recall(self):
        self.destination = self.copy_used = None
        if self.calls is not None:
            self.calls.remove(self)

    def turn_away(self, cause, double retry_after, double waited):
        self.gate, self.waited = None, waited
        self.refuse(cause, retry_after)

    def stand_in(self, cause, tuple reply, double waited):
        objection = self.gate.objection(self.visitor, address_of(self)) if self.held_since else None
        if objection or self.request is None or not self.client.reads_text():
            return self.turn_away(objection or cause, 0, waited)
        self.gate, self.waited, self.cause = None, waited, cause
        refusals[cause] += 1
        self.answer(reply, self._timing())

    # Toward the streams

    cdef bint may_repeat(self) except -1:
        cdef Request request = self.request
        return (
            request is not None and request.framing == EMPTY and request.method in SAFE_METHODS
            and not self.retried
        )

    cdef int attach(self, Stream copy) except -1:
        self.copy, copy.relay, self.copy_used = copy, self, self.destination
        if self.released:
            self.calls.sent(self)
        if self.request is None:
            self.response_begun = True
        else:
            copy.send_request(self.request)
        if queued(&self.early):
            copy.send_data(front(&self.early), queued(&self.early))
            clear(&self.early)
        if self.request_ended:
            copy.send_end(self.early_trailers)
        elif not copy.congested():
            self.client.resume()
        return 0

    cdef int response(self, Response response) except -1:
        if response.status == 101:
            if self.request.upgrade is None or response.upgrade is None or not self.request_ended:
                raise Malformed("an upgrade that was not asked for")
            self.request_ended = False
        if response.status >= 200 or response.status == 101:
            self.response_begun, self.turned_down = True, response.status >= 300
            self.status = response.status
            self.note_reply(response.fields)
        self.client.send_response(response, self._timing() if self.response_begun else b"")
        if self.client.congested():
            self.copy.pause()
        return 0

    cdef int data(self, Stream source, const char* data, Py_ssize_t size) except -1:
        cdef Stream sink = self.copy if source is self.client else self.client
        if sink is None:
            append(&self.early, data, size)
        else:
            sink.send_data(data, size)
        return self.passed(source, size)

    cdef int passed(self, Stream source, Py_ssize_t size) except -1:
        """That much has been given to the other side, by `data` or by the source itself."""
        cdef Stream sink = self.copy if source is self.client else self.client
        if source is self.client:
            self.received_bytes += size
        else:
            self.sent_bytes += size
        return source.pause() if sink is None or sink.congested() else 0

    cdef int end(self, Stream source, bytes trailers) except -1:
        cdef Relay alive = self
        if source is self.client:
            self.request_ended, self.early_trailers = True, trailers
            if self.copy is not None:
                self.copy.send_end(trailers)
        else:
            self.response_ended = True
            self.note_reply(trailers)
            self.client.send_end(trailers)
        # A copy may say yes before it has read everything, and then it still gets the rest.
        if self.response_ended and (self.request_ended or self.turned_down):
            self._take_client().finish()
            self._leave(self.request_ended)
        return 0

    cdef int drained(self, Stream sink) except -1:
        cdef Stream source = self.copy if sink is self.client else self.client
        return 0 if source is None else source.resume()

    cdef int close(self) except -1:
        """Ends a tunnel in good order, on both sides."""
        cdef Relay alive = self
        self._take_client().finish()
        return self._leave(True)

    cdef int client_lost(self) except -1:
        cdef Relay alive = self
        self.broken_by = None if self.response_ended else "client_left"
        self._take_client()
        return self._leave(False)

    cdef int copy_lost(self, object cause, bint unheard) except -1:
        """`unheard`: a reused connection died before any reply, as when the copy just closed it."""
        cdef Relay alive = self
        self.copy.relay = None
        self.copy = None
        if unheard and self.may_repeat():
            self.retried = True
            self.gate.take_back(self.destination, [self])
            return 0
        return self.refuse(cause)

    cdef int copy_reset(self, uint32_t code, object cause, bint unheard) except -1:
        cdef Relay alive = self
        if not self.response_ended and not (unheard and self.may_repeat()):
            if self.client.pass_reset(code):
                self.cause = cause
                return self.client_lost()
        return self.copy_lost(cause, unheard)

    cpdef int refuse(self, object cause, double retry_after=0, bytes own_fields=b"") except -1:
        """Ends the relay for a cause, which the client is told if it is not too late."""
        cdef Relay alive = self
        if not self.response_ended:
            self.cause = cause
        if not self.response_begun:
            refusals[cause] += 1
            return self.answer(self.client.refusal(cause, retry_after), own_fields + self._timing())
        cdef Stream client = self._take_client()
        client.finish() if self.response_ended else client.cut()
        return self._leave(False)

    cdef int answer(self, tuple reply, bytes own_fields) except -1:
        """Replies in the gateway's own name."""
        cdef Relay alive = self
        cdef Stream client = self._take_client()
        cdef bytes body
        if reply is not None:
            response, body = reply
            self.status = (<Response>response).status
            self.note_reply((<Response>response).fields)
            client.send_response(response, own_fields)
            if body and (self.request is None or self.request.method != b"HEAD"):
                self.sent_bytes = len(body)
                client.send_data(body, len(body))
            client.send_end(b"")
        client.finish()
        return self._leave(False)

    cdef bytes _timing(self):
        if not self.held_since:
            return b""
        return b"Server-Timing: wake;dur=%.1f\r\n" % (1000 * self.waited,)

    cdef Stream _take_client(self):
        cdef Stream client = self.client
        self.client = client.relay = None
        return client

    cdef int _leave(self, bint whole) except -1:
        cdef Stream copy = self.copy
        if copy is not None:
            self.copy = copy.relay = None
            copy.finish() if whole else copy.cut()
        elif self.destination is not None:
            self.destination.forget(self)
        if self.destination is not None:
            self.gate.leave(self.destination, self if self.ignored else None)
        elif self.gate is not None:
            self.gate.withdraw(self)
        return self.note_end()


cdef bytes address_of(Relay relay):
    return client_of(relay.visitor.peer, relay.claimed, relay.visitor.entrance.trusts)
