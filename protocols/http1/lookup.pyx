"""Finds one field in a head, for the few decisions that depend on any."""

from protocols.http1.syntax cimport Span, as_bytes, span_of, spells, take_until, trimmed, width
from protocols.message cimport Head


def field(Head head not None, bytes name not None):
    return field_as_sent(head.fields, name).lower()


def field_as_sent(bytes lines not None, bytes name not None):
    cdef Span line, rest = span_of(lines)
    while width(rest):
        line = take_until(&rest, c'\n')
        if width(line) > len(name) and line.start[len(name)] == c':':
            if spells(take_until(&line, c':'), name):
                return as_bytes(trimmed(take_until(&line, c'\r')))
    return b""
