import json
from typing import get_args

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from protocols import control
from protocols.address import Address
from protocols.control import (
    Access,
    Activity,
    Amendment,
    BadMessage,
    Call,
    Closure,
    Edge,
    Farewell,
    Hello,
    Ignore,
    Key,
    Keys,
    Lease,
    Listening,
    Member,
    Pool,
    Release,
    Renew,
    Report,
    Route,
    Routes,
    Seal,
    Unwelcome,
    Welcome,
    encode,
)

PORT = Address("::1", 80)
FROM_GATEWAY = [
    Hello(1, "g", '/a "folder"\n/é', frozenset({"x"})),
    Activity((Report("a", 2**40, True, 3, 1, {"c": 2}, 0.25, ("d",)), Report("b"))),
    Listening(7, ("no port",)),
    Renew(),
    Farewell(),
]
FROM_POLICYD = [
    Welcome(1),
    Unwelcome("too old"),
    Routes(
        7,
        Edge((PORT,), trusted_proxies=("::/0",)),
        (Route("a", "tcp", listen=(PORT,), max_concurrency=2),),
    ),
    Amendment(8, (Route("b", preview_host="{name}.b.test"),), ("a",)),
    Keys((Key("chain", "private"),), {"a": 0}),
    Pool("a", 2**40, (Member("c", PORT, False),), Closure.START_FAILED, 1.5),
    Seal("a", 2**40, 3),
    Lease(30),
]
DIRECTIONS = [(control.from_gateway, FROM_GATEWAY), (control.from_policyd, FROM_POLICYD)]
quick = settings(max_examples=100, database=None, deadline=None)


def framed(body):
    return len(body).to_bytes(4) + body


def test_the_samples_cover_every_message():
    assert tuple(map(type, FROM_GATEWAY)) == get_args(control.FromGateway)
    assert tuple(map(type, FROM_POLICYD)) == get_args(control.FromPolicyd)


def test_a_message_is_its_length_and_then_tagged_json():
    assert encode(Seal("a", 2, 3)) == framed(b'{"type":"seal","service":"a","epoch":2,"count":3}')


@pytest.mark.parametrize(("direction", "messages"), DIRECTIONS)
def test_messages_arrive_as_sent_in_pieces_of_any_size(direction, messages):
    data = b"".join(map(encode, messages))
    for size in range(1, len(data) + 1):
        decoder = direction()
        pieces = [data[at : at + size] for at in range(0, len(data), size)]
        assert [message for piece in pieces for message in decoder.feed(piece)] == messages


def test_a_message_may_be_as_large_as_the_limit():
    room = control.MAX_MESSAGE_BYTES + 4 - len(encode(Unwelcome("")))
    message = Unwelcome("x" * room)
    assert control.from_policyd().feed(encode(message)) == [message]


def test_a_larger_one_is_refused_by_its_length_alone():
    with pytest.raises(BadMessage, match="over the limit"):
        control.from_policyd().feed((control.MAX_MESSAGE_BYTES + 1).to_bytes(4))


def test_unknown_fields_are_ignored_at_any_depth():
    member = {"copy": "c", "address": ["::1", 80], "weight": 2}
    pool = {"type": "pool", "service": "a", "epoch": 1, "members": [member], "new": {"x": []}}
    heard = control.from_policyd().feed(framed(json.dumps(pool).encode()))
    assert heard == [Pool("a", 1, (Member("c", PORT),))]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"{}",
        b'{"type":"farewell"}',
        b'{"type":"hello","version":1}',
        b'{"type":"seal","service":"a"}',
        b'{"type":"welcome","version":"1"}',
        b'{"type":"welcome","version":1}x',
        b'{"type":"unwelcome","reason":"\xff"}',
        pytest.param(b'{"type":"welcome","version":1,"x":' + b"[" * 100_000, id="deep"),
    ],
)
def test_what_policyd_cannot_have_meant_is_a_bad_message(body):
    with pytest.raises(BadMessage):
        control.from_policyd().feed(framed(body))


UNUSABLE_TABLES = {
    "a negative size": Routes(1, Edge(max_head_bytes=-1), ()),
    "a vast size": Routes(1, Edge(max_head_bytes=2**64), ()),
    "a proxy that is no network": Routes(1, Edge(trusted_proxies=("::g",)), ()),
    "a port out of range": Routes(1, Edge(https=(Address("", 65536),)), ()),
    "a name to listen on": Routes(1, Edge(), (Route("a", listen=(Address("a.test", 80),)),)),
    "access by no network": Amendment(1, (Route("a", access=Access(("10.0.0.1/8",))),)),
    "a rule for no network": Amendment(1, (Route("a", ignore=(Ignore(networks=("",)),)),)),
    "a status of two digits": Amendment(1, (Route("a", ignore=(Ignore(status=20),)),)),
    "a key that is not there": Keys((), {"a": 0}),
    "a copy at a name": Pool("a", 1, (Member("c", Address("a.test", 80)),)),
}
UNUSABLE_REPORTS = {
    "fewer than none in flight": Report("a", in_flight={"c": -1}),
    "too many held": Report("a", held=2**64),
    "quiet for ever": Report("a", quiet_seconds=1e300),
    "a call from the far future": Report("a", cause=Call(seconds=-1e300)),
    "too many released": Report("a", release=Release(1, 2**64, 0)),
}


@pytest.mark.parametrize("fault", UNUSABLE_TABLES)
def test_what_a_gateway_could_not_put_in_force_is_a_bad_message(fault):
    with pytest.raises(BadMessage):
        control.from_policyd().feed(encode(UNUSABLE_TABLES[fault]))


@pytest.mark.parametrize("fault", UNUSABLE_REPORTS)
def test_a_figure_that_policyd_could_not_reckon_with_is_a_bad_message(fault):
    with pytest.raises(BadMessage):
        control.from_gateway().feed(encode(Activity((UNUSABLE_REPORTS[fault],))))


def test_damage_gives_a_message_or_a_bad_message_and_no_other_error():
    outcomes = set()

    @seed(1)
    @quick
    @given(st.sampled_from(FROM_POLICYD), st.integers(0, 400), st.binary(max_size=2))
    def check(message, at, garbage):
        body = encode(message)[4:]
        at %= len(body)
        try:
            (heard,) = control.from_policyd().feed(framed(body[:at] + garbage + body[at + 1 :]))
            outcomes.add(isinstance(heard, control.FromPolicyd))
        except BadMessage:
            outcomes.add("refused")

    check()
    assert outcomes == {True, "refused"}


def test_routes_that_lack_the_newer_fields_mean_what_they_did():
    route = {"service": "a", "access": {"networks": ["10.0.0.0/8"], "names": [], "ca": ""}}
    saved = {"type": "routes", "serial": 1, "edge": {"workers": 2}, "routes": [route]}
    heard = control.from_policyd().feed(framed(json.dumps(saved).encode()))
    access = Access(("10.0.0.0/8",))
    assert heard == [Routes(1, Edge(workers=2), (Route("a", access=access),))]
