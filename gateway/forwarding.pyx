"""Whose word about the client counts, and how it is passed on."""

from libc.string cimport memchr

from protocols.buffer cimport Buffer, append, front, put, queued
from protocols.http1.syntax cimport Span, as_bytes, span_of, spells, take_until, trimmed, width


cdef enum:
    MAX_HOP_BYTES = 64

cdef Buffer lines, chain  # Scratch.


cpdef bytes client_of(bytes peer, bytes claimed, trusts):
    if claimed is None:
        return peer
    return client_behind(claimed, trusts) if trusts(peer) else b""


cpdef bytes client_behind(bytes claimed, trusts):
    cdef bytes hop = b""
    for item in reversed(items(claimed, b"x-forwarded-for")):
        hop = without_port(item)
        if not trusts(hop):
            break
    return hop


def says_https(bytes claimed not None):
    cdef list schemes = items(claimed, b"x-forwarded-proto")
    return bool(schemes) and spells(span_of(schemes[-1]), b"https")


cpdef bytes carried_on(bytes claimed, bytes peer, bytes scheme, bytes authority):
    cdef Span line, name, value, rest = span_of(claimed)
    cdef bint has_scheme = False, has_host = False
    lines.end = chain.end = 0
    while width(rest):
        line = value = take_line(&rest)
        name = take_until(&value, c':')
        if spells(name, b"x-forwarded-for"):
            value = trimmed(value)
            if width(value):
                append(&chain, value.start, width(value))
                put(&chain, b", ")
        # A proxy sets the names with hyphens, and lets a client's look-alikes through.
        elif not memchr(name.start, c'_', width(name)):
            has_scheme |= spells(name, b"x-forwarded-proto")
            has_host |= spells(name, b"x-forwarded-host")
            append(&lines, line.start, width(line))
            put(&lines, b"\r\n")
    put(&lines, b"X-Forwarded-For: ")
    append(&lines, front(&chain), queued(&chain))
    put(&lines, peer)
    if not has_scheme:
        put(&lines, b"\r\nX-Forwarded-Proto: ")
        put(&lines, scheme)
    if not has_host:
        put(&lines, b"\r\nX-Forwarded-Host: ")
        put(&lines, authority)
    put(&lines, b"\r\n")
    return front(&lines)[:queued(&lines)]


cdef list items(bytes claimed, bytes name):
    """Those between the commas of every line with the name. An empty one counts."""
    cdef Span line, rest = span_of(claimed)
    cdef list found = []
    while width(rest):
        line = take_line(&rest)
        if spells(take_until(&line, c':'), name):
            while memchr(line.start, c',', width(line)):
                found.append(as_bytes(trimmed(take_until(&line, c','))))
            found.append(as_bytes(trimmed(line)))
    return found


cdef bytes without_port(bytes hop):
    cdef Span host, rest = span_of(hop)
    if len(hop) > MAX_HOP_BYTES:
        return b""
    if hop.startswith(b"["):
        return hop[1:].partition(b"]")[0]
    host = take_until(&rest, c':')
    return hop if memchr(rest.start, c':', width(rest)) else as_bytes(host)


cdef inline Span take_line(Span* rest) noexcept:
    cdef Span line = take_until(rest, c'\n')
    return take_until(&line, c'\r')
