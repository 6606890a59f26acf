"""Reads an input as a script of what clients, copies and policyd do, and plays it.

A script is one byte of `Setting`, and then steps, each after a `SEPARATOR`: a byte of `Who`, an
`Act`, a number, a byte of HTTP/2 flags, and text. Frames and HPACK are made here, so that damage to
the text gets past libnghttp2.
"""

from enum import IntEnum, IntFlag
from typing import NamedTuple

from hpack.hpack import encode_integer

from fuzz.stage import COPY, POLLER, PORT, Peer, Stage
from fuzz.witness import cross_examine
from protocols.control import Access, Edge, Ignore, Member, Route
from tests.gateway.http2.frames import CONTINUATION, DATA, END_HEADERS, HEADERS, MAX_PAYLOAD, frame

SEPARATOR = b"\xfe\xfe"
MAX_CLIENTS = 3
MAX_STEPS = 64
MAX_BYTES = 2**20
"""That the peers say in all."""

EDGE = Edge(
    (PORT,), trusted_proxies=("192.0.2.0/24",), max_head_bytes=1024, head_seconds=2,
    keepalive_seconds=6,
)  # fmt: skip
OPEN = Route("app", hosts=("*",), wake_seconds=3, max_requests=8)
SCREENED = Route(
    "app", hosts=("a", "*.a"), paths=("", "/in"), wake_seconds=3, max_concurrency=2,
    access=Access(("192.0.2.0/24", "::1")), ignore=(Ignore("/up*"), Ignore(user_agent="*bot*")),
    waiting_page_after=1,
)  # fmt: skip


class Setting(IntFlag):
    HTTP2_COPY = 1
    ASLEEP = 2
    SCREENED = 4


class Who(IntFlag):
    CLIENT = 0
    COPY = 1
    EARLIER = 2
    """Not the latest connection, but the one before."""
    HURRIED = 4
    """The gateway gets no turn before the next step."""


class Act(IntEnum):
    SAY = 0
    DRIBBLE = 1
    """In pieces of `number` + 1 bytes."""
    POUR = 2
    """`number` KiB."""
    SHUT = 3
    CLOSE = 4
    LISTEN = 5
    """Or stop, if `number` is odd."""
    CONNECT = 6
    WAIT = 7
    """`number` sixteenths of a second."""
    POOL = 8
    """With no copy, one, another, or one that refuses connections."""
    CLOSE_PORT = 9
    FRAME = 10
    """On stream `number`. The text's first byte is the type."""
    FIELDS = 11
    """On stream `number`. The text has a line for each."""
    POUR_DATA = 12
    """Three full frames, on stream `number`."""
    FLOOD = 13
    """The last two steps again, on 8 times `number` further streams."""


class Step(NamedTuple):
    who: int
    act: int
    number: int = 0
    flags: int = 0
    text: bytes = b""


def written(setting: int, *steps: Step) -> bytes:
    return SEPARATOR.join([bytes([setting]), *(bytes(step[:4]) + step.text for step in steps)])


def play(data: bytes, last_act: Act, settings: Setting) -> None:
    opening, *parts = data.split(SEPARATOR)[: MAX_STEPS + 1]
    cast = Cast(Setting(sum(opening[:1]) & settings))
    for part in parts:
        who, act, number, flags = part[:4].ljust(4, b"\0")
        cast.perform(Step(who, act % (last_act + 1), number, flags, part[4:]))
        if not who & Who.HURRIED:
            cast.stage.wait()
    cast.finish()


class Cast:
    def __init__(self, setting: Setting) -> None:
        self.stage = Stage()
        self._http2_copy = Setting.HTTP2_COPY in setting
        self._bytes_left = MAX_BYTES
        self._framed: list[tuple[Peer, Step]] = []
        self.stage.route(EDGE, SCREENED if Setting.SCREENED in setting else OPEN)
        self._pool(0 if Setting.ASLEEP in setting else 1)
        self.stage.connect()

    def perform(self, step: Step) -> None:
        stage = self.stage
        peers = stage.copies if step.who & Who.COPY else stage.clients
        if step.act == Act.CONNECT and len(stage.clients) < MAX_CLIENTS:
            stage.connect()
        elif step.act == Act.WAIT:
            stage.wait(step.number / 16)
        elif step.act == Act.POOL:
            self._pool(step.number % 4)
        elif step.act == Act.CLOSE_PORT:
            stage.site.closed, stage.site.patient = True, bool(step.number % 2)
            POLLER.wind_down()
        elif peers:
            self._direct(peers[-2:][0] if step.who & Who.EARLIER else peers[-1], step)

    def finish(self) -> None:
        stage = self.stage
        for peer in stage.clients + stage.copies:
            peer.listens = True
        stage.wait()
        for client in stage.clients:
            client.close()
        stage.wait(1)
        # To a tunnel, a client that has closed looks only half-closed.
        assert not stage.is_busy() or any(b" 101" in copy.said for copy in stage.copies)
        cross_examine(stage.clients, stage.copies, self._http2_copy)
        stage.strike()

    def _direct(self, peer: Peer, step: Step) -> None:
        match step.act:
            case Act.SAY:
                self._say(peer, step.text)
            case Act.DRIBBLE:
                peer.dribble(step.text, step.number + 1, self.stage.wait)
            case Act.POUR:
                self._say(peer, bytes(range(128, 256)) * 8 * step.number)
            case Act.SHUT:
                peer.shut()
            case Act.CLOSE:
                peer.close()
            case Act.LISTEN:
                peer.listens = not step.number % 2
            case Act.FRAME | Act.FIELDS | Act.POUR_DATA:
                self._framed.append((peer, step))
                self._say(peer, _frames(step, step.number))
            case Act.FLOOD:
                self._flood(8 * step.number)

    def _flood(self, count: int) -> None:
        for peer in dict.fromkeys(peer for peer, _ in self._framed[-2:]):
            steps = [step for each, step in self._framed[-2:] if each is peer]
            for further in range(2, 2 * count + 1, 2):
                if self._bytes_left > 0:
                    frames = (_frames(s, s.number and s.number + further) for s in steps)
                    self._say(peer, b"".join(frames), cost=256)

    def _say(self, peer: Peer, data: bytes, cost: int = 0) -> None:
        if self._bytes_left > 0:
            self._bytes_left -= len(data) + cost
            peer.unsaid += data
            if not cost:
                peer.exchange()

    def _pool(self, number: int) -> None:
        self.stage.refusing = number == 3
        members = [Member(str(number), COPY, http2=self._http2_copy)] if number else []
        self.stage.pool("app", *members)


def _frames(step: Step, stream: int) -> bytes:
    if step.act == Act.FRAME:
        return bytes(frame(sum(step.text[:1]), step.flags, stream, step.text[1:]))
    if step.act == Act.POUR_DATA:
        return bytes(3 * frame(DATA, 0, stream, bytes(range(256)) * (MAX_PAYLOAD // 256)))
    block = b"".join(map(_literal, step.text.split(b"\n")))
    if step.flags & END_HEADERS:
        return bytes(frame(HEADERS, step.flags, stream, block))
    half = len(block) // 2
    rest = frame(CONTINUATION, END_HEADERS, stream, block[half:])
    return bytes(frame(HEADERS, step.flags, stream, block[:half]) + rest)


def _literal(line: bytes) -> bytes:
    """Not indexed, so that a block needs nothing of those before it."""
    name, _, value = line.partition(b" ")
    return b"\0" + b"".join(encode_integer(len(text), 7) + text for text in (name, value))
