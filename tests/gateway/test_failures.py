"""Copies and clients that fail or leave half way, and what is tried again."""

import socket
import time

import pytest

from gateway.causes import Cause
from tests.gateway.peers import CHUNKED, OK, chunk, reply, request
from tests.gateway.rig import eventually

either_ending = pytest.mark.parametrize("end", ["close", "reset"])
ENDLESS = f"Content-Length: {2**40}"


def on_a_reused_connection(rig, copy, data):
    """A write is sent on a reused connection only just after its last use, so it is pipelined."""
    client = rig.client(request() + data)
    copy.answer()
    assert client.message().body == b"ok"
    copy.accepted[0].message()
    return client, copy.accepted[0]


def choked(rig):
    """A copy whose listen backlog is full."""
    copy = rig.copy(backlog=0)
    rig.client(to=copy.address)
    return copy


# Retries


@either_ending
@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS"])
def test_a_read_is_tried_again_when_a_reused_connection_dies(rig, method, end):
    copy = rig.awake()
    client, upstream = on_a_reused_connection(rig, copy, request(f"{method} /again"))
    getattr(upstream, end)()
    forwarded = copy.answer()
    assert (forwarded.start, forwarded["X-Forwarded-For"]) == (
        f"{method} /again HTTP/1.1",
        "127.0.0.1",
    )
    assert client.head().status == 200


@pytest.mark.parametrize(
    "data",
    [
        request("POST /"),
        request("PUT /", body=b"x"),
        request("DELETE /"),
        request("GET /", body=b"x"),
        request("GET /", CHUNKED) + b"0\r\n\r\n",
    ],
    ids=["POST", "PUT", "DELETE", "GET with a body", "GET with chunks"],
)
def test_nothing_else_is_ever_sent_twice(rig, data):
    copy = rig.awake()
    client, upstream = on_a_reused_connection(rig, copy, data)
    upstream.close()
    assert client.message().is_refusal(Cause.COPY_HUNG_UP)
    assert copy.is_undisturbed()


def test_a_read_is_not_tried_again_after_any_byte_of_a_reply(rig):
    copy = rig.awake()
    client, upstream = on_a_reused_connection(rig, copy, request())
    upstream.send(b"H").close()
    assert client.message().is_refusal(Cause.COPY_HUNG_UP)


def test_a_read_is_not_tried_again_when_a_new_connection_dies(rig):
    copy = rig.awake()
    client = rig.client(request())
    copy.answer(b"")
    copy.accepted[0].close()
    assert client.message().is_refusal(Cause.COPY_HUNG_UP)


def test_the_second_try_is_on_a_new_connection_and_is_the_last(rig):
    copy = rig.awake()
    client, _ = rig.client(request()), rig.client(request())
    first, second = copy.accept(), copy.accept()
    for upstream in (first, second):
        upstream.message()
        upstream.send(OK)
    client.message()
    rig.policyd.expect(in_flight={})
    client.send(request())
    eventually(lambda: first.is_silent() and second.is_silent(), False)
    (second if first.is_silent() else first).reset()
    copy.answer(b"")
    copy.accepted[2].close()
    assert client.message().is_refusal(Cause.COPY_HUNG_UP)


def test_a_write_does_not_take_a_connection_that_has_lain_idle(rig):
    copy = rig.awake()
    client, stale = rig.warm(copy)
    time.sleep(0.11)
    client.send(request("POST /", body=b"x"))
    assert copy.answer().body == b"x"
    assert stale.rest() == (b"", "closed")


def leave_idle(client, connection, seconds):
    """Shows the gateway that the app allows this."""
    time.sleep(seconds)
    client.send(request())
    connection.message()
    connection.send(OK)
    client.message()


def test_a_write_takes_one_that_lay_idle_for_under_half_of_what_the_app_allowed(rig):
    copy = rig.awake()
    client, connection = rig.warm(copy)
    leave_idle(client, connection, 2.5)
    time.sleep(0.11)
    client.send(request("POST /", body=b"x"))
    assert connection.message().body == b"x"


def test_a_write_does_not_take_one_that_has_lain_idle_for_longer(rig):
    copy, began = rig.awake(), time.monotonic()
    client, connection = rig.warm(copy)
    leave_idle(client, connection, 0.3)
    time.sleep((time.monotonic() - began) / 2)
    client.send(request("POST /", body=b"x"))
    assert copy.answer().body == b"x"


def test_what_the_app_allowed_is_forgotten_once_it_closes_a_connection(rig):
    copy = rig.awake()
    client, first = rig.warm(copy)
    leave_idle(client, first, 0.5)
    first.socket.shutdown(socket.SHUT_WR)
    assert first.rest() == (b"", "closed")
    rig.warm(copy)
    time.sleep(0.11)
    client.send(request("POST /", body=b"x"))
    assert copy.answer().body == b"x"


def test_a_write_goes_to_another_copy_when_a_connect_is_refused(rig):
    dead, alive = rig.asleep(), rig.copy()
    dead.close()
    rig.policyd.pool(dead, alive)
    for _ in range(2):
        client = rig.client(request("POST /", body=b"x"))
        assert alive.answer(reply("204 No Content", "Connection: close")).body == b"x"
        assert client.message().status == 204
    rig.policyd.told(unreachable=(str(dead.address),))


def test_with_no_other_copy_it_is_held(rig):
    rig.awake().close()
    client = rig.client(request("POST /", body=b"x"))
    rig.policyd.told(held=1, in_flight={})
    rig.policyd.pool(successor := rig.copy())
    assert successor.answer().body == b"x"
    assert client.message().status == 200


def test_a_copy_that_accepts_nothing_costs_wake_seconds(rig):
    rig.asleep(wake_seconds=0.05)
    rig.policyd.pool(choked(rig))
    assert rig.client(request()).message().is_refusal(Cause.NOT_ACCEPTING)


def test_a_request_still_waiting_to_connect_does_not_follow_its_copy_out_of_the_pool(rig):
    successor = rig.asleep()
    rig.policyd.pool(stuck := choked(rig))
    client = rig.client(request("POST /", body=b"x"))
    rig.policyd.expect(in_flight={str(stuck.address): 1})
    rig.policyd.pool(successor)
    assert successor.answer().body == b"x"
    assert client.message().status == 200


# Bad and broken replies


@pytest.mark.parametrize(
    "data",
    [
        b"not HTTP\r\n\r\n",
        reply("200 OK", "Content-Length: 1", CHUNKED),
        reply("200 OK", "A: " + "x" * 2**18),
    ],
    ids=["garbage", "two framings", "huge head"],
)
def test_a_malformed_reply_is_a_502_and_ends_only_the_copys_connection(rig, data):
    copy = rig.awake()
    client = rig.client(request() + request(host="none"))
    copy.answer(data)
    assert client.message().is_refusal(Cause.BAD_REPLY)
    assert client.message().status == 404
    assert copy.accepted[0].rest()[0] == b""


@pytest.mark.parametrize(
    ("version", "data", "end", "seen"),
    [
        ("1.1", reply("200 OK", "Content-Length: 9") + b"part", "close", (b"part", "closed")),
        ("1.1", reply("200 OK", CHUNKED) + chunk(b"part"), "close", (chunk(b"part"), "closed")),
        ("1.1", reply("200 OK", CHUNKED) + b"9\r\npart", "reset", (chunk(b"part"), "closed")),
        ("1.1", reply("200 OK", CHUNKED) + b"0\r\n", "close", (b"", "closed")),
        ("1.1", reply("200 OK", CHUNKED) + b"bad size\r\n", "half_close", (b"", "closed")),
        ("1.1", reply() + b"part", "reset", (chunk(b"part"), "closed")),
        ("1.0", reply("200 OK", CHUNKED) + chunk(b"part"), "close", (b"part", "reset")),
        ("1.0", reply() + b"part", "reset", (b"part", "reset")),
    ],
)
def test_a_truncated_reply_never_looks_whole(rig, version, data, end, seen):
    copy = rig.awake()
    client = rig.client(request(version=version))
    copy.answer(data)
    getattr(copy.accepted[0], end)()
    assert client.head().status == 200
    assert client.rest() == seen


@pytest.mark.parametrize("later", [False, True])
def test_what_a_copy_says_out_of_turn_reaches_no_client(rig, later):
    copy = rig.awake()
    client = rig.client(request())
    stray = reply("418 Stray", "Content-Length: 0")
    copy.answer(OK if later else OK + stray)
    assert client.message().body == b"ok"
    assert copy.accepted[0].send(stray if later else b"").rest()[0] == b""
    client.send(request())
    copy.answer()
    assert client.message().status == 200


def test_a_connection_is_not_reused_after_head(rig):
    copy = rig.awake()
    rig.client(request("HEAD /"))
    copy.answer(reply("200 OK", "Content-Length: 2"))
    rig.policyd.expect(in_flight={})
    rig.client(request())
    assert copy.answer().start == "GET / HTTP/1.1"


# Early replies


@pytest.mark.parametrize("end", ["close", "reset", None])
def test_a_refusal_of_an_unfinished_upload_reaches_the_client(rig, end):
    copy = rig.awake()
    client = rig.client(request("PUT /", ENDLESS))
    upstream = copy.accept()
    client.flood(bytes(2**16), most=2**28)
    upstream.send(reply("413 Too Large", "Content-Length: 2") + b"no")
    if end:
        getattr(upstream, end)()
    answer = client.send(bytes(2**20)).message()
    assert (answer.status, answer.body, answer["Connection"]) == (413, b"no", "close")
    assert client.rest() == (b"", "closed")
    assert rig.policyd.report().in_flight == {}


def test_a_copy_that_says_yes_early_still_gets_the_rest(rig):
    copy = rig.awake()
    client = rig.client(request("PUT /", "Content-Length: 4") + b"ab")
    upstream = copy.accept()
    upstream.head()
    upstream.send(OK)
    assert client.message().body == b"ok"
    assert rig.policyd.report().in_flight
    client.send(b"cd")
    assert upstream.read(4) == b"abcd"
    assert client.rest() == (b"", "closed")
    rig.client(request("GET /on-a-new-connection"))
    assert copy.answer().start == "GET /on-a-new-connection HTTP/1.1"


# Clients that leave


@either_ending
@pytest.mark.parametrize("begun", [b"", reply("200 OK", CHUNKED)], ids=["before", "during"])
def test_a_client_that_leaves_before_or_during_the_reply_cancels_its_request(rig, begun, end):
    copy = rig.awake()
    client = rig.client(request())
    copy.answer(begun)
    if begun:
        client.head()
    getattr(client, end)()
    assert copy.accepted[0].rest() == (b"", "closed")
    assert rig.policyd.report().in_flight == {}


@either_ending
def test_an_abandoned_upload_never_looks_whole(rig, end):
    copy = rig.awake()
    client = rig.client(request("PUT /", CHUNKED) + chunk(b"part"))
    upstream = copy.accept()
    upstream.head()
    assert upstream.chunk() == b"part"
    getattr(client, end)()
    assert upstream.rest()[0] == b""


def test_an_upload_that_turns_malformed_gets_400_and_never_looks_whole(rig):
    copy = rig.awake()
    client = rig.client(request("PUT /", CHUNKED))
    upstream = copy.accept()
    upstream.head()
    assert client.send(b"0\n\r\n").message().is_refusal(Cause.MALFORMED)
    assert upstream.rest()[0] == b""


def test_a_client_that_half_closes_after_its_requests_gets_their_replies(rig):
    copy = rig.awake()
    client = rig.client(request() * 2).half_close()
    copy.answer()
    copy.accepted[0].message()
    copy.accepted[0].send(OK)
    assert client.rest() == (OK * 2, "closed")


def test_a_client_that_leaves_while_a_connect_is_pending_is_forgotten(rig):
    rig.asleep()
    rig.policyd.pool(copy := choked(rig))
    client = rig.client(request())
    rig.policyd.expect(in_flight={str(copy.address): 1})
    client.reset()
    rig.policyd.expect(in_flight={})
