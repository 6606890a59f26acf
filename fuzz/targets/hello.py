"""TLS hellos, beside OpenSSL's reading. An input is the size of the pieces, and then the bytes."""

import ssl
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from fuzz.stage import COPY, PORT, Stage
from protocols.control import Edge, Member, Route
from protocols.message import Malformed
from protocols.tls_hello import MAX_BYTES, MAX_RECORDS, server_name
from tests.protocols.hellos import hello, naming, padding, records, sized

IS_PLAIN_PYTHON = False
QUICK_INPUTS = 2000
DOORWAY_ONE_IN = 16
"""It takes far longer than the parser alone."""

_names: list[str | None] = []
_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
_context.sni_callback = lambda session, name, context: _names.append(name)


def check(data: bytes) -> None:
    piece, data = sum(data[:1]) + 1, data[1:]
    outcome = _outcome(data)
    for size in range(piece % 16, len(data), max(piece, len(data) // 8)):
        assert _outcome(data[:size]) in (None, outcome), "an answer changes as more comes"
    # We leave OpenSSL to refuse most of what it does. What it takes, we must read alike.
    if not isinstance(outcome, bytes) or outcome.isascii():
        theirs = _by_openssl(data)
        assert theirs in (None, outcome) or _is_beyond_us(data), f"{theirs!r}, not {outcome!r}"
    if not crc32(data) % DOORWAY_ONE_IN:
        _check_doorway(data, piece, outcome)


def _outcome(data: bytes) -> bytes | type[Malformed] | None:
    try:
        name = server_name(data)
    except Malformed:
        return Malformed
    assert name is not None or len(data) < MAX_BYTES
    return name


def _by_openssl(data: bytes) -> bytes | None:
    incoming = ssl.MemoryBIO()
    incoming.write(data)
    _names.clear()
    with suppress(ssl.SSLError):
        _context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return (_names[0] or "").encode().lower().removesuffix(b".") if _names else None


def _is_beyond_us(data: bytes) -> bool:
    """An SSL 2 hello, another record before the hello is whole, or too many records."""
    try:
        server_name(data)
    except Malformed as error:
        return any(words in str(error) for words in ("not a TLS", "interrupts", "too many"))
    return False


def _check_doorway(data: bytes, piece: int, outcome: object) -> None:
    """A hello that is passed through arrives as it was sent, and only for the service's names."""
    stage = Stage()
    stage.route(Edge(https=(PORT,)), Route("app", "tcp", ("a.test",)))
    stage.pool("app", Member("copy", COPY))
    stage.connect().dribble(data, piece, stage.wait)
    assert [copy.heard for copy in stage.copies] == [data] * (outcome == b"a.test")
    stage.strike()


def seeds() -> Iterator[bytes]:
    protocols = b"\0\x10" + sized(2, sized(2, sized(1, b"h2")))
    versions = b"\0\x2b" + sized(2, sized(1, b"\3\3"))
    for extensions in (None, b"", naming(b"A.test."), versions + naming(b"b") + protocols):
        message = hello(extensions)
        yield b"\x20" + records(message)
        yield b"\x21" + records(message, 2, 40) + b"\x14\3\3\0\1\1"
    yield b"\xff" + records(hello(padding(60) + naming(b"a" * 255)), *range(1, MAX_RECORDS))
