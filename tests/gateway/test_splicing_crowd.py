"""Many streams share a worker's one pipe, in odd pieces, with stalls and resets among them."""

import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from protocols.address import Address
from tests.gateway.peers import reply, request
from tests.support.ports import free_port

CROWD = 16
NOISE = random.Random(0).randbytes(2**23)
SIZES = (1, 4095, 4096, 4097, 16384, 32769, 65536, 131073, 700_001)


def some_bytes(chance, pieces):
    start = chance.randrange(len(NOISE) // 4)
    return NOISE[start : start + sum(chance.choices(SIZES, k=pieces))]


def in_pieces(data, chance):
    at = 0
    while at < len(data):
        yield data[at : (at := at + chance.choice(SIZES))]
        if chance.random() < 0.2:
            time.sleep(chance.random() / 200)


def dribble(peer, data, seed):
    for piece in in_pieces(data, random.Random(seed)):
        peer.send(piece)


def expect(peer, data, chance):
    for piece in in_pieces(data, chance):
        assert peer.read(len(piece)) == piece


def stream(threads, chance, sender, reader):
    """Some readers leave halfway, with or without a reset."""
    data = some_bytes(chance, 30)
    sending = threads.submit(dribble, sender, data, chance.random())
    if chance.random() < 0.3:
        expect(reader, data[: len(data) // 2], chance)
        chance.choice([reader.close, reader.reset])()
        with suppress(ConnectionError):
            sending.result()
        sender.reset()  # A close with nothing unread looks like a half-close.
        return False
    expect(reader, data, chance)
    sending.result()
    return True


def tunnel(threads, chance, client, upstream):
    for sender, reader in chance.sample([(client, upstream), (upstream, client)], 2):
        if not stream(threads, chance, sender, reader):
            return
        sender.half_close()
        assert reader.rest() == (b"", "closed")


def connect(rig, copy, protocol, port):
    if protocol == "tcp":
        return rig.client(to=port), copy.accept()
    client = rig.client(request("PUT /", f"Content-Length: {2**40}"))
    (upstream := copy.accept()).head()
    upstream.send(reply("200 OK", f"Content-Length: {2**40}"))
    client.head()
    return client, upstream


def bodies(threads, chance, client, upstream):
    if stream(threads, chance, client, upstream):
        stream(threads, chance, upstream, client)


@pytest.mark.parametrize(("protocol", "talk"), [("tcp", tunnel), ("http", bodies)])
def test_each_of_a_crowd_gets_exactly_its_own_bytes(rig, protocol, talk):
    port = Address("127.0.0.1", free_port())
    copy = rig.awake(protocol="tcp", hosts=(), listen=(port,)) if protocol == "tcp" else rig.awake()
    pairs = [connect(rig, copy, protocol, port) for _ in range(CROWD)]
    for peer in [*rig.clients[::3], *copy.accepted[::4]]:
        peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**17)
    with ThreadPoolExecutor(2 * CROWD) as threads:
        talks = [threads.submit(talk, threads, random.Random(n), *p) for n, p in enumerate(pairs)]
        for each in talks:
            each.result()
