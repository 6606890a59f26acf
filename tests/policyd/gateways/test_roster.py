from policyd.gateways.roster import Roster
from protocols.control import (
    AMENDMENTS,
    Access,
    Amendment,
    Edge,
    Key,
    Keys,
    Route,
    Routes,
    encode,
    from_policyd,
)

ONE, OTHER = Key("one", "1"), Key("other", "2")


def test_keys_come_before_routes_once_each_and_again_only_when_they_change():
    roster, sent = Roster(), []
    roster.table.set_keys({"a": ONE, "b": ONE})
    roster.join("g", sent.append)
    roster.table.set_keys({"a": ONE, "b": ONE})
    roster.table.set_keys({"a": ONE, "b": OTHER})
    assert sent == [
        Keys((ONE,), {"a": 0, "b": 0}),
        Routes(0, Edge(), ()),
        Keys((ONE, OTHER), {"a": 0, "b": 1}),
    ]


def test_a_challenge_outlasts_new_routes_and_is_not_in_force_until_confirmed():
    roster, sent = Roster(), []
    roster.join("g", sent.append)
    roster.table.set_challenges({"token": "answer"})
    assert not roster.routes_in_force
    roster.table.set_routes(Edge(workers=2), ())
    assert sent[-1] == Routes(2, Edge(workers=2), (), {"token": "answer"})


def with_services(count, **keys):
    roster = Roster()
    for name in map(str, range(count)):
        roster.watch(name, lambda: None)
    roster.table.set_routes(Edge(), (Route(str(number), **keys) for number in range(count)))
    return roster


def test_a_gateway_is_told_only_what_changed_unless_it_is_too_old_for_that():
    roster, new, old = with_services(3), [], []
    roster.join("new", new.append, {AMENDMENTS})
    roster.join("old", old.append)
    roster.table.set_routes(Edge(), [Route("0"), changed := Route("1", tls=True)])
    roster.forget("2")
    assert new[2:] == [Amendment(2, (changed,)), Amendment(3, gone=("2",))]
    assert old[-1] == Routes(3, Edge(), (Route("0"), changed))


def test_a_table_that_is_too_large_for_a_message_goes_in_parts():
    roster, heard, decoder = with_services(10_000, access=Access(ca="x" * 2000)), [], from_policyd()
    roster.join("g", lambda message: heard.extend(decoder.feed(encode(message))), {AMENDMENTS})
    _, *parts, last = heard
    assert all(part.more for part in parts) and not last.more
    assert len({route.service for part in (*parts, last) for route in part.routes}) == 10_000
