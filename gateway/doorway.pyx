"""Takes a new connection through its PROXY header and TLS handshake, to whoever will serve it."""

cimport cython

from gateway.entrance cimport Entrance
from gateway.owner cimport Owner
from gateway.tls cimport Tls
from gateway.visitor cimport Visitor
from gateway.wire cimport Wire

from gateway.causes import Cause
from gateway.http1_client import refuse_http, serve_http1
from gateway.http2_client import serve_http2
from gateway.keyring import names_in
from gateway.tcp_client import serve_tcp
from protocols import proxy, tls_hello
from protocols.message import Malformed

cdef bytes UNRECOGNIZED_NAME = b"\x15\x03\x03\x00\x02\x02\x70"  # A fatal alert.


def welcome(Visitor visitor not None, site, bint proxied):
    cdef Doorway doorway
    if proxied or site.secure:
        doorway = Doorway.__new__(Doorway)
        doorway.visitor, doorway.site, doorway.proxied = visitor, site, proxied
        doorway.wire, visitor.wire.owner = visitor.wire, doorway
        doorway.wire.expire_in(site.head_seconds)
    else:
        serve(visitor, site.tcp_gate)


cdef serve(Visitor visitor, gate):
    return serve_http1(visitor) if gate is None else serve_tcp(visitor, gate)


@cython.final
cdef class Doorway(Owner):
    cdef Wire wire
    cdef Visitor visitor
    cdef object site, choice
    cdef bint proxied

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        try:
            if self.proxied:
                return self._read_proxy_header(data[:min(size, <Py_ssize_t>proxy.MAX_BYTES)])
            self._read_hello(data[:min(size, <Py_ssize_t>tls_hello.MAX_BYTES)])
        except tls_hello.NotTls:
            if self.site.tcp_gate is None:
                refuse_http(self.visitor, Cause.NOT_TLS)
            else:
                self.wire.close(False)
        except Malformed:
            self.wire.close(False)
        return 0

    cdef Py_ssize_t _read_proxy_header(self, bytes data) except -1:
        header = proxy.parse(data)
        if header is None:
            return 0
        ends, used = header
        self.proxied = False
        if ends is not None:
            self.visitor.stand_for(ends)
        if not self.site.secure:
            serve(self.visitor, self.site.tcp_gate)
        return used

    cdef int _read_hello(self, bytes data) except -1:
        """It uses none of the bytes: they are the handshake's, here or at the copy."""
        name = tls_hello.server_name(data)
        if name is None:
            return 0
        self.choice = self.site.choose(name, self.visitor)
        if self.choice is None:
            self.wire.write(UNRECOGNIZED_NAME)
            self.wire.close(True)
        elif self.choice.context is None:
            serve_tcp(self.visitor, self.choice.tcp_gate)
        else:
            self.wire.tls = Tls(self.choice.context)
        return 0

    cdef int secured(self) except -1:
        session = self.wire.tls.session
        self.visitor.secured(self.choice.ca, names_in(session.getpeercert()))
        if session.selected_alpn_protocol() == "h2":
            serve_http2(self.visitor)
        else:
            serve(self.visitor, self.choice.tcp_gate)
        return 0

    cdef int ended(self) except -1:
        return self.wire.close(False)

    cdef int wind_down(self) except -1:
        if self.choice is None:
            (<Entrance>self.site).last_call(self.wire)
        return 0

    cdef int expired(self) except -1:
        return self.wire.close(False)
