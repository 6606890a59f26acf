"""Takes an HTTP request from any codec to its service's gate."""

from gateway.forwarding cimport carried_on
from gateway.relay cimport Relay
from gateway.visitor cimport Visitor
from gateway.wire cimport Wire
from protocols.message cimport Request

from gateway.causes import Cause, plain_reply
from gateway.forwarding import says_https
from gateway.router import has_dot_segment

cdef double LAST_CALL_SECONDS = 0.1
cdef bytes CHALLENGES = b"/.well-known/acme-challenge/"


cdef class Entrance:
    """One to a port. Its connections outlive a reload, so it is changed in place."""

    cdef void last_call(self, Wire idle) noexcept:
        """If the port has closed, leaves just time for a request that is on its way."""
        if self.closed and not self.patient:
            idle.expire_in(LAST_CALL_SECONDS)

    cdef int dispatch(self, Relay relay) except -1:
        cdef Request request = relay.request
        cdef Visitor visitor = relay.visitor
        cdef bytes target = request.target
        cdef bytes prefix, rest, scheme = b"https" if visitor.secure else b"http"
        relay.claimed = request.forwarding
        if self.secure and not visitor.secure:  # It connected before the port was given TLS.
            return relay.refuse(Cause.MISDIRECTED)
        if self.challenges and request.target.startswith(CHALLENGES):
            answer = self.challenges.get(request.target[len(CHALLENGES):].decode())
            if answer is not None:
                return relay.answer(plain_reply(200, answer), b"")
        found = self.router.find(request.host, request.target)
        if found is None:
            return relay.refuse(Cause.NO_ROUTE)
        prefix, strip, gate, detour = <tuple>found
        relay.routed_to = gate
        cdef bint vouched = relay.claimed is not None and self.trusts(visitor.peer)
        if detour is not None:
            if detour is not Cause.USE_HTTPS:
                return relay.refuse(detour)
            if not (vouched and says_https(relay.claimed)):
                return self._redirect(relay)
        believed = relay.claimed if vouched else b""
        request.forwarding = carried_on(believed, visitor.peer, scheme, request.authority)
        if prefix:
            # The copy would resolve these, and so serve a path that its route does not give it.
            if has_dot_segment(request.target):
                return relay.refuse(Cause.MALFORMED)
            if strip:
                relay.unstripped = target
                rest = request.target[len(prefix):]
                request.target = rest if rest.startswith(b"/") else b"/" + rest
                request.forwarding += b"X-Forwarded-Prefix: " + prefix + b"\r\n"
        return relay.enter(gate, target)

    cdef int _redirect(self, Relay relay) except -1:
        cdef Request request = relay.request
        port = b"" if self.https_port == 443 else b":%d" % (self.https_port,)
        location = b"https://" + request.host + port + request.target.removeprefix(b"*")
        return relay.refuse(Cause.USE_HTTPS, 0, b"Location: " + location + b"\r\n")
