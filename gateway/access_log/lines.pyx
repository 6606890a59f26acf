"""The words for a passage. A line is ASCII, and short enough for a pipe to take it whole."""

cimport cython
from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec

from gateway.passage cimport Passage
from protocols.buffer cimport Buffer, append, clear, front, put, queued
from protocols.http1.write cimport put_number

import time

from protocols.http1.lookup import field_as_sent


cdef enum:
    MAX_PATH_BYTES = 800
    MAX_TEXT_BYTES = 200


@cython.final
cdef class Lines:
    cdef Buffer out
    cdef bytes prefix, stamp
    cdef long long second
    cdef bint json

    def __init__(self, bint json, bytes prefix not None):
        self.json, self.prefix, self.second = json, prefix, -1

    def __dealloc__(self):
        clear(&self.out)

    def add(self, Passage passage not None):
        cdef timespec now
        clock_gettime(CLOCK_REALTIME, &now)
        if now.tv_sec != self.second:
            self.second, self.stamp = now.tv_sec, stamp_of(now.tv_sec, self.json)
        put(&self.out, self.prefix)
        if self.json:
            self._add_json(passage, now.tv_nsec // 1_000_000)
        else:
            self._add_text(passage)
        return queued(&self.out)

    def take(self):
        lines = front(&self.out)[:queued(&self.out)] if queued(&self.out) else b""
        clear(&self.out)
        return lines

    cdef int _add_json(self, Passage it, int millisecond) except -1:
        put(&self.out, b'{"time":"')
        put(&self.out, self.stamp)
        point = b".00" if millisecond < 10 else b".0" if millisecond < 100 else b"."
        self._number(point, millisecond)
        put(&self.out, b'Z","level":"info","role":"gateway","message":"access"')
        self._quoted(b',"source":', it.source().encode())
        self._quoted(b',"protocol":', it.protocol.encode())
        self._number(b',"received_bytes":', it.received_bytes)
        self._number(b',"sent_bytes":', it.sent_bytes)
        self._milliseconds(b',"duration_ms":', it.ended - it.arrived)
        self._quoted(b',"service":', service_of(it))
        if it.request is not None:
            self._quoted(b',"method":', it.request.method)
            self._quoted(b',"host":', it.request.host)
            self._quoted(b',"path":', it.path(), MAX_PATH_BYTES)
        self._number(b',"status":', it.status or -1)
        self._number(b',"grpc_status":', grpc_status_of(it))
        if it.held_since:
            self._milliseconds(b',"held_ms":', it.waited or it.ended - it.held_since)
        self._quoted(b',"copy":', copy_of(it))
        self._quoted(b',"cause":', cause_of(it))
        self._quoted(b',"user_agent":', agent_of(it))
        return put(&self.out, b"}\n")

    cdef int _add_text(self, Passage it) except -1:
        put(&self.out, self.stamp)
        self._word(b" access  ", service_of(it) or b"-")
        self._word(b" ", it.source().encode())
        self._word(b" ", it.protocol.encode())
        if it.request is not None:
            self._word(b" ", it.request.method)
            self._word(b" ", it.request.host or b"-")
            self._word(b" ", it.path(), MAX_PATH_BYTES)
        self._number(b" ", it.status or -1)
        self._number(b" in=", it.received_bytes)
        self._number(b" out=", it.sent_bytes)
        self._milliseconds(b" ms=", it.ended - it.arrived)
        if it.held_since:
            self._milliseconds(b" held_ms=", it.waited or it.ended - it.held_since)
        self._number(b" grpc=", grpc_status_of(it))
        self._word(b" copy=", copy_of(it))
        self._word(b" cause=", cause_of(it))
        self._quoted(b" agent=", agent_of(it))
        return put(&self.out, b"\n")

    # A text that is None, or a number below zero, is left out with its label.

    cdef int _word(self, bytes label, bytes text, Py_ssize_t most=MAX_TEXT_BYTES) except -1:
        if text is not None:
            put(&self.out, label)
            put_escaped(&self.out, text, min(len(text), most), False)
        return 0

    cdef int _quoted(self, bytes label, bytes text, Py_ssize_t most=MAX_TEXT_BYTES) except -1:
        if text is not None:
            put(&self.out, label)
            put(&self.out, b'"')
            put_escaped(&self.out, text, min(len(text), most), True)
            put(&self.out, b'"')
        return 0

    cdef int _number(self, bytes label, long long number) except -1:
        if number >= 0:
            put(&self.out, label)
            put_number(&self.out, number, 10)
        return 0

    cdef int _milliseconds(self, bytes label, double seconds) except -1:
        cdef long long tenths = <long long>(max(seconds, 0) * 10_000)
        self._number(label, tenths // 10)
        return self._number(b".", tenths % 10)


cdef int put_escaped(Buffer* out, const char* text, Py_ssize_t size, bint quoted) except -1:
    """A byte that is not printable ASCII is spelt out. Within quotes, all is then as in JSON."""
    cdef unsigned char c, special = 0
    cdef Py_ssize_t i
    for i in range(size):  # It has no early exit, so that the compiler vectorises it.
        c = text[i]
        special |= (c < c' ') | (c > c'~') | (c == c'"') | (c == c'\\')
    if not special:
        return append(out, text, size)
    for i in range(size):
        c = text[i]
        if quoted and c == c'\t':
            put(out, b"\\t")
        elif c < c' ' or c > c'~':
            put(out, (b"\\\\x%02x" if quoted else b"\\x%02x") % (c,))
        else:
            if quoted and c in b'"\\':
                put(out, b"\\")
            append(out, text + i, 1)
    return 0


cdef bytes stamp_of(long long second, bint json):
    if json:
        return time.strftime("%FT%T", time.gmtime(second)).encode()
    return time.strftime("%F %T", time.localtime(second)).encode()


cdef bytes service_of(Passage it):
    return None if it.routed_to is None else (<str?>it.routed_to.route.service).encode()


cdef bytes copy_of(Passage it):
    return None if it.copy_used is None else (<str?>it.copy_used.member.copy).encode()


cdef bytes cause_of(Passage it):
    cause = it.broken_by if it.cause is None else it.cause.name.lower()
    return None if cause is None else cause.encode()


cdef bytes agent_of(Passage it):
    return None if it.request is None else field_as_sent(it.request.fields, b"user-agent") or None


cdef int grpc_status_of(Passage it) except -2:
    if it.protocol != "gRPC" or not it.last_fields:
        return -1
    code = field_as_sent(it.last_fields, b"grpc-status")
    return int(code) if code.isdigit() and len(code) <= 2 else -1
