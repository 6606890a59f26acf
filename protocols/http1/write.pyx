"""Writes messages. Framing is always our own, so the next hop reads them exactly as we did."""

cimport cython

from protocols.buffer cimport Buffer, append, put
from protocols.message cimport CHUNKED, Framing, Head, Request, Response


cdef int write_request(Buffer* out, Request request, Framing framing) except -1:
    put(out, request.method)
    put(out, b" ")
    put(out, request.target)
    put(out, b" HTTP/1.1\r\nHost: ")
    put(out, request.authority)
    put(out, b"\r\n")
    put(out, request.fields)
    put(out, request.forwarding)
    if request.takes_trailers and request.upgrade is None:
        put(out, b"TE: trailers\r\nConnection: TE\r\n")
    return end_head(out, request, framing, request.upgrade)


cdef int write_response(Buffer* out, Response response, Framing framing, bytes own_fields) except -1:
    put(out, b"HTTP/1.1 ")
    put_number(out, response.status, 10)
    put(out, b" ")
    put(out, response.reason)
    put(out, b"\r\n")
    put(out, response.fields)
    put(out, own_fields)
    return end_head(out, response, framing, response.upgrade if response.status == 101 else None)


cdef int write_chunk(Buffer* out, const char* data, Py_ssize_t size) except -1:
    put_number(out, size, 16)
    put(out, b"\r\n")
    append(out, data, size)
    return put(out, b"\r\n")


cdef int write_last_chunk(Buffer* out, bytes trailers) except -1:
    put(out, b"0\r\n")
    put(out, trailers)
    return put(out, b"\r\n")


cdef int end_head(Buffer* out, Head head, Framing framing, bytes upgrade) except -1:
    if upgrade is not None:
        put(out, b"Connection: Upgrade\r\nUpgrade: " + upgrade + b"\r\n")
    if framing == CHUNKED:
        put(out, b"Transfer-Encoding: chunked\r\n")
    elif head.length >= 0:
        put(out, b"Content-Length: ")
        put_number(out, head.length, 10)
        put(out, b"\r\n")
    return put(out, b"\r\n")


@cython.cdivision(True)
cdef int put_number(Buffer* out, unsigned long long number, int base) except -1:
    cdef char[20] digits
    cdef const char* symbols = b"0123456789abcdef"
    cdef int first = 20
    while number or first == 20:
        first -= 1
        digits[first] = symbols[number % base]
        number //= base
    return append(out, &digits[first], 20 - first)
