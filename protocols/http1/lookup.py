"""Finds one field in a head, for the few decisions that depend on any."""

from protocols.message import Head


def field(head: Head, name: bytes) -> bytes:
    """Its first value, or nothing. Both the name and the value are in lower case."""
    return field_as_sent(head.fields, name).lower()


def field_as_sent(lines: bytes, name: bytes) -> bytes:
    """The same, but the value keeps its case."""
    start = (b"\n" + lines.lower()).find(b"\n" + name + b":")
    return b"" if start < 0 else lines[start + len(name) + 1 :].partition(b"\r")[0].strip()
