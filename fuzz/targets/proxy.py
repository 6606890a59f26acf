"""PROXY headers of both versions. An input is the size of the pieces, and then the bytes."""

import socket
from collections.abc import Iterator
from zlib import crc32

from fuzz.stage import CLIENT, COPY, PORT, Stage
from protocols import proxy
from protocols.address import Address
from protocols.control import Edge, Member, Route
from protocols.message import Malformed
from protocols.proxy import Ends

IS_PLAIN_PYTHON = True
QUICK_INPUTS = 2000
DOORWAY_ONE_IN = 16
"""It takes far longer than the parser alone."""


def check(data: bytes) -> None:
    piece, data = sum(data[:1]) + 1, data[1:]
    outcome = _outcome(data)
    for size in range(piece % 16, len(data), max(piece, len(data) // 8)):
        assert _outcome(data[:size]) in (None, outcome), "an answer changes as more comes"
    if isinstance(outcome, tuple):
        _check_header(data, *outcome)
    if not crc32(data) % DOORWAY_ONE_IN:
        _check_doorway(data, piece, outcome)


def _outcome(data: bytes) -> tuple[Ends | None, int] | type[Malformed] | None:
    try:
        outcome = proxy.parse(data)
    except Malformed:
        return Malformed
    assert outcome or len(data) < proxy.MAX_BYTES
    return outcome


def _check_header(data: bytes, ends: Ends | None, size: int) -> None:
    assert (_outcome(data[: size - 1]), _outcome(data[:size])) == (None, (ends, size))
    for version in (1, 2):
        assert _outcome(again := proxy.header(version, ends)) == (ends, len(again))
    if ends and data.startswith(b"PROXY"):
        _, kind, *words = data[:size].decode().split()
        family = socket.AF_INET if kind == "TCP4" else socket.AF_INET6
        for end, host, port in zip(ends, words[:2], words[2:], strict=True):
            ours = socket.inet_pton(
                socket.AF_INET6 if ":" in end.host else socket.AF_INET, end.host
            )
            assert socket.inet_pton(family, host).endswith(ours) and int(port) == end.port


def _check_doorway(data: bytes, piece: int, outcome: object) -> None:
    """The copy is told the same ends, and gets all that follows the header and nothing else."""
    stage = Stage()
    stage.route(Edge(), Route("app", "tcp", listen=(PORT,)))
    stage.pool("app", Member("copy", COPY, proxy_protocol=2))
    client = stage.connect(proxied=True)
    client.dribble(data, piece, stage.wait)
    expected = []
    if isinstance(outcome, tuple):
        expected = [proxy.header(2, outcome[0] or Ends(CLIENT, PORT)) + data[outcome[1] :]]
    assert [copy.heard for copy in stage.copies] == expected
    assert client.heard_end == (outcome is Malformed)
    stage.strike()


def seeds() -> Iterator[bytes]:
    far = Address("2001:db8::1", 65535)
    for ends in (None, Ends(CLIENT, PORT), Ends(far, far), Ends(CLIENT, far)):
        for version in (1, 2):
            yield b"\6" + proxy.header(version, ends) + b"after"
    plain = proxy.header(2, Ends(CLIENT, PORT))
    yield b"\1" + plain[:14] + b"\0\x11" + plain[16:] + b"\4\0\2ab"  # With an extension.
