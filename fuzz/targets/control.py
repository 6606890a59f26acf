"""Control messages, as decoded and as taken. An input is who hears it, and then a line a message.

The supervisor's ports and the worker's disk are left out, so nothing binds, dials or writes.
"""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import trio
from trio.testing import MockClock

from fuzz import channel
from fuzz.stage import COPY, PORT, Stage
from fuzz.targets.http1 import GET, OK
from policyd.gateways.roster import Roster
from policyd.gateways.traffic import Offer
from protocols import control
from protocols.control import (
    Access,
    Activity,
    Amendment,
    BadMessage,
    Call,
    Closure,
    Edge,
    Hello,
    Ignore,
    Key,
    Keys,
    Lease,
    Listening,
    Member,
    Pool,
    Release,
    Report,
    Route,
    Routes,
    Seal,
    Welcome,
)
from tests.protocols.hellos import hello, naming, records

IS_PLAIN_PYTHON = True
QUICK_INPUTS = 3000

GATEWAY, POLICYD, SUPERVISOR, UNFRAMED = range(4)
MAX_MESSAGES = 8


def check(data: bytes) -> None:
    hearer, lines = sum(data[:1]) % 4, data[1:].split(b"\n")[:MAX_MESSAGES]
    framed = b"".join(len(line).to_bytes(4) + line for line in lines)
    if hearer == SUPERVISOR:
        channel.check(lines)
    elif hearer == UNFRAMED:
        _decoded(control.from_gateway, data[1:])
    elif hearer == GATEWAY and (messages := _decoded(control.from_policyd, framed)):
        _tell_gateway(messages)
    elif hearer == POLICYD and (messages := _decoded(control.from_gateway, framed)):
        trio.run(_tell_policyd, messages, clock=MockClock())


def _decoded(direction: Any, data: bytes) -> list[Any] | None:
    def in_pieces_of(size: int) -> list[Any] | None:
        decoder, starts = direction(), range(0, len(data), size)
        try:
            return [message for at in starts for message in decoder.feed(data[at : at + size])]
        except BadMessage:
            return None

    messages = in_pieces_of(len(data) + 1)
    assert in_pieces_of(len(data) // 5 + 1) == messages
    if messages:
        assert direction().feed(b"".join(map(control.encode, messages))) == messages
    return messages


def _tell_gateway(messages: list[control.FromPolicyd]) -> None:
    """A client comes after each, and copies answer."""
    stage = Stage()
    stage.follow()
    gates = stage.gates.by_service
    for message in messages:
        match message:
            case Routes():
                stage.table.take(message)
            case Amendment():
                stage.table.amend(message)
            case Keys():
                stage.keyring.replace(message)
            case Pool(service) if service in gates:
                gates[service].open(message)
            case Seal(service) if service in gates:
                gates[service].seal(message)
        stage.follow()
        stage.connect().unsaid += records(hello(naming(b"a"))) if stage.site.secure else GET
        stage.wait()
        for copy in stage.copies[-1:]:
            copy.unsaid += OK
    stage.wait(1)
    stage.strike()


async def _tell_policyd(messages: list[control.FromGateway]) -> None:
    """The life cycle computes with what the roster gives it, and the history stores it."""
    roster = Roster()
    roster.on_release = lambda service, release: _assert_usable(release.count, release.seconds)
    roster.watch("app", lambda: None)
    roster.offer("app", Offer())
    roster.join("gateway", lambda message: _assert_readable(control.encode(message)))
    for message in messages:
        if isinstance(message, Activity):  # Only a report of the present epoch counts in full.
            now = (msgspec.structs.replace(r, epoch=roster.epoch("app")) for r in message.reports)
            roster.hear("gateway", Activity(tuple(now)))
        elif isinstance(message, Listening):
            roster.hear("gateway", message)
        traffic = roster.traffic("app")
        for count in (traffic.held, *traffic.in_flight.values()):
            _assert_usable(count, 0 if traffic.quiet_since == -math.inf else traffic.quiet_since)
        for call in filter(None, roster.calls("app")):
            _assert_usable(0, call.seconds)
        roster.seal("app")


def _assert_usable(count: int, seconds: float) -> None:
    assert 0 <= count < 2**63, "SQLite cannot store it, or it hides another gateway's traffic"
    assert abs(seconds) < 1e10, "no date is that far from now"


def _assert_readable(data: bytes) -> None:
    assert len(control.from_policyd().feed(data)) == 1


def seeds() -> Iterator[bytes]:
    def lines(hearer: int, *messages: object) -> bytes:
        return bytes([hearer]) + b"\n".join(map(msgspec.json.encode, messages))

    access = Access(("192.0.2.0/24",), ("n",), "ca", ("app",))
    rule = Ignore("/i*", "b", ("GET",), ("::/0", "0.0.0.0/0"), 200, "text")
    routes = (
        Route("app", hosts=("a", "*.b"), paths=("/in",), strip_prefix=True, max_concurrency=1),
        Route("app", listen=(PORT,), access=access, ignore=(rule,), wake_seconds=0.5),
        Route("app", hosts=("a",), waiting_page_after=0, preview_host="{name}.a", unhurried=True),
        Route("app", "tcp", listen=(PORT,), wake_on="data", close_quiet_after=0.5),
        Route("app", listen=(PORT,), tls=True, access=access, certificate_of="app"),
    )
    edge = Edge((PORT,), trusted_proxies=("::1",), pages={"": "page"})
    table = Routes(1, edge, (), {"token": "answer"})
    for number, route in enumerate(routes):
        member = Member("c", COPY, http2=number == 2, proxy_protocol=1)
        pool = Pool("app", 1, (member,), addresses=("::1",))
        yield lines(GATEWAY, table, Amendment(2, (route,)), pool, Seal("app", 2, 1))
    closed = Pool("app", 1, (), Closure.START_FAILED, 1.5, True)
    yield lines(GATEWAY, Routes(1, edge, routes[:1]), closed, Amendment(2, (), ("app",)))
    yield lines(GATEWAY, Keys((Key("chain", "key"),), {"app": 0}), Routes(1, edge, routes[4:]))
    yield lines(GATEWAY, Welcome(1), Lease(30), Routes(1, edge, routes[:1], more=True), table)
    call = Call("::1", "GET", "/", "agent", 1e9)
    calls = call, Release(1, 10**15, 1e9), call, call
    report = Report("app", 1, True, 2, 10**15, {"c": 1}, 1e9, ("c",), "::1", *calls)
    yield lines(POLICYD, Hello(1, "gateway", "lock"), Activity((report,)), Listening(1, ("no",)))
    yield bytes([UNFRAMED]) + control.encode(Listening(1)) + control.encode(Hello(1))
    yield lines(SUPERVISOR, *channel.SEED)
