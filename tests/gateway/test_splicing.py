"""Large bodies and streams, which pass from socket to socket without being read."""

import fcntl
import random
import socket
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from protocols.address import Address
from tests.gateway.peers import CHUNKED, OK, chunk, reply, request
from tests.gateway.rig import eventually
from tests.support.ports import free_port
from tests.support.processes import frozen

BODY = random.Random(0).randbytes(2**21)
LENGTH = f"Content-Length: {len(BODY)}"
TAIL = 40_000
"""Enough to be spliced, and little enough to wait whole in a socket."""
MISLED = "splicing in smaller pieces"


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor(4) as threads:
        yield threads.submit


def all_at_once(rig):
    """The gateway finds all that is sent in here waiting for it."""
    return frozen(rig.process.pid)


def begin_bulk(rig, sender, reader, data):
    """One large read, after which the gateway expects more."""
    with all_at_once(rig):
        sender.send(data)
    assert reader.read(len(data)) == data


def download(rig, length):
    """The client and the copy's connection, with the reply's head delivered."""
    copy, client = rig.awake(), rig.client(request())
    copy.answer(reply("200 OK", f"Content-Length: {length}"))
    client.head()
    return client, copy.accepted[0]


def tunnel(rig):
    port = Address("127.0.0.1", free_port())
    copy = rig.awake(protocol="tcp", hosts=(), listen=(port,))
    return rig.client(to=port), copy.accept()


def test_a_large_reply_leaves_both_connections_fit_for_the_next(rig, meanwhile):
    client, upstream = rig.warm(rig.awake())
    for _ in range(3):
        client.send(request())
        upstream.message()
        meanwhile(upstream.send, reply("200 OK", LENGTH) + BODY)
        assert client.message().body == BODY


def test_the_request_behind_a_large_body_is_routed_and_not_passed_on_with_it(rig):
    copy, client = rig.awake(), rig.client(request("PUT /", f"Content-Length: {2 * TAIL}"))
    (upstream := copy.accept()).head()
    begin_bulk(rig, client, upstream, BODY[:TAIL])
    with all_at_once(rig):
        client.send(BODY[-TAIL:] + request(host="private.test"))
    assert upstream.read(TAIL) == BODY[-TAIL:]
    upstream.send(OK)
    assert [client.message().status, client.message().status] == [200, 404]
    assert upstream.is_silent()


def test_what_a_copy_sends_past_a_large_reply_reaches_no_client(rig):
    client, upstream = download(rig, 2 * TAIL)
    begin_bulk(rig, upstream, client, BODY[:TAIL])
    with all_at_once(rig):
        upstream.send(BODY[-TAIL:] + reply("500 Out Of Turn", "Content-Length: 0"))
        client.send(request())
    assert client.read(TAIL) == BODY[-TAIL:]
    rig.copies[0].answer()
    assert client.message().status == 200


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_large_chunks_are_framed_as_the_client_needs(rig, meanwhile, version):
    copy, client = rig.awake(), rig.client(request(version=version))
    meanwhile(copy.answer, reply("200 OK", CHUNKED) + chunk(BODY) * 2 + chunk(b""))
    message = client.message()
    assert (message.body or client.rest()[0]) == BODY * 2


def test_a_large_reply_that_is_cut_short_does_not_look_whole(rig):
    client, upstream = download(rig, 3 * TAIL)
    begin_bulk(rig, upstream, client, BODY[:TAIL])
    with all_at_once(rig):
        upstream.send(BODY[-TAIL:]).close()
    assert client.rest()[0] == BODY[-TAIL:]
    rig.policyd.expect(in_flight={})


def test_a_large_reply_that_slows_to_a_trickle_still_arrives_as_it_is_sent(rig):
    client, upstream = download(rig, len(BODY))
    for _ in range(3):
        begin_bulk(rig, upstream, client, BODY[:TAIL])
        begin_bulk(rig, upstream, client, BODY[-TAIL:])
        upstream.send(b"drop")
        assert client.read(4) == b"drop"


def test_the_last_bytes_of_a_long_stream_arrive_with_nothing_behind_them(rig, meanwhile):
    client, upstream = tunnel(rig)
    meanwhile(client.send, BODY * 3)
    assert upstream.read(3 * len(BODY)) == BODY * 3
    begin_bulk(rig, client, upstream, BODY[:TAIL])
    client.send(b"last")
    assert upstream.read(4) == b"last"


def test_a_sender_that_was_held_back_is_heard_again_once_the_reader_catches_up(rig):
    client, upstream = tunnel(rig)
    upstream.read(client.flood(BODY, most=2**28))
    client.send(b"more")
    assert upstream.read(4) == b"more"


def test_slow_readers_each_get_their_own_bytes_in_order(rig, meanwhile):
    copy, streams = rig.awake(), []
    for number in range(3):
        client, body = rig.client(request()), BODY[number:] * 4
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**17)
        copy.answer(reply("200 OK", f"Content-Length: {len(body)}"))
        client.head()
        meanwhile(copy.accepted[-1].send, body)
        streams.append((client, body))
    for at in range(0, 4 * len(BODY), 2**16):
        for client, body in streams:
            piece = body[at : at + 2**16]
            assert client.read(len(piece)) == piece


def test_bytes_for_a_reader_that_has_reset_reach_nobody_else(rig):
    client, upstream = tunnel(rig)
    begin_bulk(rig, upstream, client, BODY[:TAIL])
    with all_at_once(rig):
        upstream.send(bytes(TAIL))
        client.reset()
    assert upstream.rest() == (b"", "reset")
    client, upstream = tunnel(rig)
    for _ in range(2):
        begin_bulk(rig, upstream, client, BODY[:TAIL])


def test_urgent_data_does_not_stall_or_end_a_stream(rig):
    client, upstream = tunnel(rig)
    begin_bulk(rig, client, upstream, BODY[:TAIL])
    with all_at_once(rig):
        client.send(BODY[:TAIL]).socket.send(b"!", socket.MSG_OOB)
        client.send(BODY[-TAIL:])
    assert upstream.read(2 * TAIL) == BODY[:TAIL] + BODY[-TAIL:]
    client.half_close()
    assert upstream.rest() == (b"", "closed")


def busy_tunnel(rig, meanwhile):
    """Its sockets have grown, so that a splice can be large."""
    client, upstream = tunnel(rig)
    sending = meanwhile(upstream.send, BODY * 4)
    assert client.read(4 * len(BODY)) == BODY * 4
    sending.result()
    return client, upstream


def test_a_reader_that_leaves_during_a_splice_does_not_slow_the_others(own_rig, meanwhile):
    rig = own_rig.start()
    for _ in range(3):
        client, upstream = busy_tunnel(rig, meanwhile)
        with all_at_once(rig):
            upstream.flood(BODY, most=1)
            client.close()
        rig.policyd.expect(in_flight={})
    rig.settle()
    assert MISLED not in rig.log()


@pytest.fixture
def little_unsent():
    settings = {"tcp_notsent_lowat": "16384", "tcp_rmem": "4096 2097152 2097152"}
    with ExitStack() as undo:
        for name, value in settings.items():
            path = Path("/proc/sys/net/ipv4", name)
            undo.callback(path.write_text, path.read_text())
            path.write_text(value)
        yield


@pytest.mark.on_host("bare")
def test_nothing_is_lost_when_sockets_take_less_than_they_have_room_for(little_unsent, own_rig):
    client, upstream = tunnel(own_rig.start())

    def overfill():
        sent = upstream.flood(BODY, most=2**26)
        assert client.read(sent) == (BODY * (sent // len(BODY) + 1))[:sent]
        return own_rig.log().count(MISLED)

    eventually(overfill, 1)
    assert overfill() == 1


def test_what_follows_a_reply_that_exactly_fills_a_read_reaches_no_waiting_client(rig):
    rig.asleep()
    rig.policyd.pool(copy := rig.copy(backlog=0))
    first = rig.client(request())
    (upstream := copy.accept()).message()
    rig.client(to=copy.address)  # Fills the backlog.
    second = rig.client(request())
    rig.policyd.expect(in_flight={str(copy.address): 2})
    body = BODY[: 2**16 - len(reply("200 OK", "Content-Length: 65000"))]
    whole = reply("200 OK", f"Content-Length: {len(body)}") + body
    with all_at_once(rig):
        upstream.send(whole + reply("500 Out Of Turn", "Content-Length: 0"))
        eventually(lambda: fcntl.ioctl(upstream.socket, termios.TIOCOUTQ, bytes(4)), bytes(4))
    assert first.message().body == body
    assert upstream.rest()[0] == b""
    copy.accept()
    copy.answer()
    assert second.message().status == 200


@pytest.mark.parametrize("end", ["close", "reset"])
def test_a_held_client_that_has_kept_sending_is_still_seen_to_leave(rig, end):
    rig.asleep()
    client = rig.client(request("PUT /", LENGTH))
    for _ in range(5):
        client.send(b"more")
        rig.policyd.expect(held=1)
    getattr(client, end)()
    rig.policyd.expect(held=0)
