"""Requests and connections that match an ignore rule."""

import re
import socket

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from gateway.causes import Cause
from gateway.ignoring import Pattern
from protocols.address import Address
from protocols.control import Access, Closure, Ignore
from tests.gateway.http2 import ends
from tests.gateway.peers import OK, PATIENCE, Peer, request
from tests.gateway.rig import eventually
from tests.support.ports import free_port

MONITOR, PROXY = "127.0.1.1", "127.0.1.2"
PING = Ignore(path="/ping", status=200, body="pong")


def asleep(rig, *rules, **route):
    copy = rig.asleep(ignore=rules or (PING,), **route)
    rig.policyd.pool()
    return copy


def client_from(rig, source, data=b"", to=None):
    rig.clients.append(Peer(socket.create_connection(to or rig.address, PATIENCE, (source, 0))))
    return rig.clients[-1].send(data)


def left_no_trace(rig):
    report = rig.policyd.report()
    return (report.count, report.held, report.quiet_seconds) == (0, 0, None)


def is_ignored(rig, client):
    while not (held := rig.policyd.report().held) and client.is_silent():
        pass
    assert held or (Cause.ASLEEP.words in client.head()["Proxy-Status"] and left_no_trace(rig))
    return not held


@seed(1)
@settings(max_examples=500, database=None, deadline=None)
@given(st.text("ab*?", max_size=7), st.text("ab?", max_size=7))
def test_a_pattern_knows_only_the_star(pattern, text):
    expression = ".*".join(map(re.escape, pattern.split("*")))
    assert Pattern(pattern).matches(text.encode()) == bool(re.fullmatch(expression, text))


def test_a_pattern_that_would_take_backtracking_for_ever_is_decided():
    assert not Pattern("*a" * 50 + "*b*").matches(b"a" * 2**16)


@pytest.mark.parametrize(
    ("rule", "start", "agent", "ignored"),
    [
        (PING, "GET /ping?x=/../", None, True),
        (PING, "HEAD /ping", None, True),
        (PING, "GET http://app.test/ping", None, True),
        (PING, "POST /ping", None, False),
        (PING, "GET /ping/", None, False),
        (PING, "GET /Ping", None, False),
        (PING, "GET /?/ping", None, False),
        (Ignore(path="/café"), "GET /caf%C3%A9", None, True),
        (Ignore(path="/Caf%C3%A9/*"), "GET /Caf%c3%a9/a", None, True),
        (Ignore(path="/caf%c3%a9"), "GET /caf%C3%A9", None, True),
        (Ignore(path="/Caf%C3%A9"), "GET /caf%c3%a9", None, False),
        (Ignore(path="/.well-known/*"), "GET /.well-known/a/b..c", None, True),
        (Ignore(path="/static/*"), "GET /static/../admin", None, False),
        (Ignore(path="/static/*"), "GET /static/%2e%2E%2fadmin", None, False),
        (Ignore(path="/static/*"), "GET /static/./x", None, False),
        (Ignore(methods=("POST",)), "POST /", None, True),
        (Ignore(methods=("POST",)), "GET /", None, False),
        (Ignore(user_agent="Uptime-Kuma*"), "GET /", "UPTIME-kuma/1.23", True),
        (Ignore(user_agent="Uptime-Kuma*"), "GET /", "not Uptime-Kuma", False),
        (Ignore(user_agent="Uptime-Kuma*"), "GET /", None, False),
        (Ignore(path="/a", user_agent="*bot*"), "GET /a", "a bot", True),
        (Ignore(path="/a", user_agent="*bot*"), "GET /b", "a bot", False),
    ],
)
def test_all_that_a_rule_gives_must_match(rig, rule, start, agent, ignored):
    asleep(rig, rule)
    lines = ["X-User-Agent: Uptime-Kuma", *([f"user-AGENT:  {agent} "] if agent else [])]
    assert is_ignored(rig, rig.client(request(start, *lines))) == ignored


@pytest.mark.parametrize(("path", "ignored"), [("/api/ping", True), ("/ping", False)])
def test_the_path_is_judged_before_its_prefix_is_stripped(rig, path, ignored):
    asleep(rig, Ignore(path=path), paths=("/api",), strip_prefix=True)
    assert is_ignored(rig, rig.client(request("GET /api/ping"))) == ignored


@pytest.mark.parametrize(
    ("source", "claim", "ignored"),
    [
        (MONITOR, None, True),
        ("127.0.2.1", None, False),
        ("127.0.2.1", MONITOR, False),
        (MONITOR, "203.0.113.9", False),
        (PROXY, MONITOR, True),
        (PROXY, f"{MONITOR}, 203.0.113.9", False),
    ],
)
def test_the_source_is_the_client_behind_trusted_proxies(rig, source, claim, ignored):
    asleep(rig, Ignore(networks=("127.0.1.0/24",)), edge={"trusted_proxies": (f"{PROXY}/32",)})
    lines = [f"X-Forwarded-For: {claim}"] if claim else []
    assert is_ignored(rig, client_from(rig, source, request("GET /", *lines))) == ignored


def test_access_rules_come_first(rig):
    asleep(rig, access=Access())
    assert rig.client(request("GET /ping")).message().is_refusal(Cause.DENIED)


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_the_first_matching_rule_gives_a_well_formed_reply(rig, version):
    bodies = {200: "é\r\n", 204: "", 205: "", 299: "é\r\n", 304: "", 503: "é\r\n"}
    rules = [Ignore(path=f"/{status}", status=status, body="é\r\n") for status in bodies]
    asleep(rig, *rules, Ignore(path="/empty", status=200, body=""), Ignore(path="*"))
    client = ends.client(rig) if version == "HTTP/2" else rig.client()

    def ask(start):
        if version == "HTTP/2":
            return client.open(start).message()
        client.send(request(start))
        return client.head() if start.startswith("HEAD") else client.message()

    for status, body in bodies.items():
        head, reply = ask(f"HEAD /{status}"), ask(f"GET /{status}")
        assert (head.status, reply.status, head.body) == (status, status, b"")
        assert reply.body.decode() == body and reply["Cache-Control"] == "no-store"
        assert reply["Proxy-Status"].endswith('details="the service is asleep"')
        assert (reply["Retry-After"] is not None) == (status == 503)
        assert (reply["Content-Length"] is None) == (status in (204, 304)) or status == 205
    assert ask("GET /empty").body == b""
    assert ask("GET /other").body == b"503 Service Unavailable: the service is asleep.\n"
    assert left_no_trace(rig)


def test_an_ignored_grpc_call_gets_a_status(rig):
    asleep(rig, Ignore(methods=("POST",), status=200))
    assert ends.client(rig).open("POST /a.B/Check", *ends.GRPC).head()["grpc-status"] == "14"


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ({"closed": Closure.STOPPED}, Cause.STOPPED),
        ({"closed": Closure.START_FAILED, "closed_seconds": 60}, Cause.START_FAILED),
        ({"closed": Closure.START_FAILED, "closed_seconds": 0}, Cause.START_FAILED),
        ({"failed": True}, Cause.START_FAILED),
    ],
)
def test_a_failed_or_stopped_service_is_not_passed_off_as_well(rig, word, cause):
    asleep(rig)
    rig.policyd.pool(**word)
    assert rig.client(request("GET /ping")).message().is_refusal(cause) and left_no_trace(rig)
    rig.policyd.pool()
    assert rig.client(request("GET /ping")).message().body == b"pong"


def test_nor_is_one_that_the_present_policyd_has_not_spoken_of(rig):
    def is_refused():
        return rig.client(request("GET /ping")).message().is_refusal(Cause.POLICYD_ABSENT)

    rig.asleep(ignore=(PING,))
    assert is_refused()
    rig.policyd.pool()
    rig.policyd.hang_up()
    eventually(is_refused, True)
    rig.policyd.welcome()
    rig.policyd.report()
    assert is_refused()
    rig.policyd.pool()
    assert not is_refused()


def test_awake_it_is_forwarded_and_only_its_flight_delays_a_sleep(rig):
    copy = rig.awake(ignore=(PING,))
    client = rig.client(request("GET /ping"))
    connection = copy.accept()
    rig.policyd.told(in_flight={str(copy.address): 1})
    assert not rig.policyd.seal(0).sealed
    connection.message()
    connection.send(OK)
    assert client.message().body == b"ok"
    rig.policyd.told(in_flight={})
    assert left_no_trace(rig) and rig.policyd.seal(0).sealed
    assert client.send(request("GET /ping")).message().body == b"pong"


def test_a_failed_connect_does_not_turn_it_into_a_wake_or_a_success(rig):
    rig.awake(ignore=(PING,)).close()
    assert rig.client(request("GET /ping")).message().is_refusal(Cause.NOT_ACCEPTING)
    assert left_no_trace(rig)


def test_nor_does_a_second_try(rig):
    copy = rig.awake(ignore=(PING,))
    client = rig.client(request("GET /ping"))
    copy.answer()
    client.message()
    client.send(request("GET /ping"))
    copy.accepted[0].message()
    rig.policyd.pool()
    copy.accepted[0].close()
    assert client.message().body == b"pong" and left_no_trace(rig)


def test_it_waits_for_a_slot_unseen_but_never_for_a_wake(rig):
    copy = rig.awake(ignore=(PING,), max_concurrency=1, max_requests=3)
    client = ends.client(rig)
    first, leaver, second, third, excess = (client.open("GET /ping") for _ in range(5))
    assert excess.message().is_refusal(Cause.QUEUE_FULL)
    leaver.reset()
    client.sync()
    assert left_no_trace(rig)
    copy.answer()
    assert first.message().body == b"ok"
    copy.accepted[0].message()
    rig.policyd.pool()
    assert third.message().body == b"pong"
    copy.accepted[0].send(OK)
    assert second.message().body == b"ok" and left_no_trace(rig)


def test_a_tcp_monitor_is_closed_out_while_asleep_and_served_while_awake(rig):
    port = Address("127.0.0.1", free_port())
    rules = Ignore(networks=(f"{MONITOR}/32",)), Ignore(path="*", networks=("127.0.0.0/8",))
    copy = asleep(rig, *rules, protocol="tcp", hosts=(), listen=(port,))
    assert client_from(rig, MONITOR, b"hello", port).rest() == (b"", "closed")
    rig.policyd.pool(copy)
    monitor = client_from(rig, MONITOR, b"hello", port)
    assert copy.accept().read(5) == b"hello"
    monitor.reset()
    rig.policyd.expect(in_flight={})
    assert left_no_trace(rig)
    rig.policyd.pool()
    rig.client(to=port)
    rig.policyd.expect(held=1)
