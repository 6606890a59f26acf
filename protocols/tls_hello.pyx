"""Finds the server name in a TLS ClientHello (RFC 8446, RFC 6066), before any key is chosen."""

from protocols.message import Malformed

MAX_BYTES = 32768
MAX_RECORDS = 64

cdef bytes HANDSHAKE_RECORD = b"\x16\x03"


cdef enum:
    CLIENT_HELLO = 1
    SERVER_NAME = 0
    HOST_NAME = 0


cdef struct Unread:
    const unsigned char* start
    Py_ssize_t size


class NotTls(Malformed):
    pass


def server_name(bytes data not None):
    """In lower case; empty if the client named none. None until the hello is whole."""
    cdef bytes message = first_message(data)
    if message is None:
        if len(data) >= MAX_BYTES:
            raise Malformed("the hello is too large")
        return None
    cdef Unread whole = Unread(message, len(message))
    if number(&whole, 1) != CLIENT_HELLO:
        raise Malformed("the first message is not a hello")
    cdef Unread body, hello = vector(&whole, 3)
    take(&hello, 2 + 32)  # Version and random.
    for length_bytes in (1, 2, 1):  # Session, cipher suites and compression.
        vector(&hello, length_bytes)
    cdef Unread extensions = vector(&hello, 2) if hello.size else hello
    while extensions.size:
        kind = number(&extensions, 2)
        body = vector(&extensions, 2)
        if kind == SERVER_NAME:
            return host_name(vector(&body, 2))
    return b""


cdef bytes host_name(Unread names):
    kind = number(&names, 1)
    cdef Unread name = vector(&names, 2)
    if kind != HOST_NAME or name.size > 255:
        raise Malformed("the server name is not a host name")
    return name.start[:name.size].lower().removesuffix(b".")


cdef bytes first_message(bytes data):
    """Joins the records that it is spread over."""
    if not HANDSHAKE_RECORD.startswith(data[:2]):
        raise NotTls("it is not a TLS handshake")
    cdef bytes message = b""
    cdef Py_ssize_t end, at = 0
    for _ in range(MAX_RECORDS):
        if not HANDSHAKE_RECORD.startswith(data[at:at + 2]):
            raise Malformed("another record interrupts the hello")
        end = at + 5 + int.from_bytes(data[at + 3:at + 5])
        if end > len(data):
            return None
        message, at = message + data[at + 5:end], end
        if len(message) >= 4 and len(message) >= 4 + int.from_bytes(message[1:4]):
            return message
    raise Malformed("the hello is in too many pieces")


cdef Unread take(Unread* unread, Py_ssize_t size) except *:
    if size > unread.size:
        raise Malformed("the hello ends early")
    unread.start += size
    unread.size -= size
    return Unread(unread.start - size, size)


cdef Py_ssize_t number(Unread* unread, Py_ssize_t size) except -1:
    cdef Unread digits = take(unread, size)
    cdef Py_ssize_t i, value = 0
    for i in range(size):
        value = value << 8 | digits.start[i]
    return value


cdef Unread vector(Unread* unread, Py_ssize_t length_bytes) except *:
    return take(unread, number(unread, length_bytes))
