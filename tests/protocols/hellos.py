"""TLS hellos, made by hand."""

from itertools import pairwise


def sized(length_bytes, data):
    return len(data).to_bytes(length_bytes) + data


def records(message, *cuts):
    spans = pairwise([0, *cuts, len(message)])
    return b"".join(b"\x16\x03\x01" + sized(2, message[start:end]) for start, end in spans)


def hello(extensions=None):
    opening = b"\x03\x03" + bytes(32) + sized(1, b"") + sized(2, b"\x13\x01") + sized(1, b"\0")
    return b"\x01" + sized(3, opening + (b"" if extensions is None else sized(2, extensions)))


def naming(name, kind=b"\0"):
    return b"\0\0" + sized(2, sized(2, kind + sized(2, name)))


def padding(size):
    return b"\0\x15" + sized(2, bytes(size))
