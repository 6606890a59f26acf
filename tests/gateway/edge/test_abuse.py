"""Connections that stop, garble or vanish at any byte of the way in."""

import random
import ssl
from contextlib import suppress

import pytest

from protocols import proxy
from protocols.address import Address
from protocols.control import Access
from protocols.proxy import Ends
from tests.gateway.edge.authorities import STAFF, TLS_1_2, TLS_1_3, client_context, pem
from tests.gateway.edge.front import route
from tests.gateway.edge.visitors import Http2
from tests.gateway.peers import request

NAMES = ["app.test", "private.test", "ended.test", "through.test", "unknown.test", None]


def damaged(data, chance):
    at = chance.randrange(len(data))
    return chance.choice([data, data[:at], data[:at] + chance.randbytes(3) + data[at + 3 :]])


@pytest.mark.parametrize("seed", range(3))
def test_the_gateway_lets_go_of_them_all_and_serves_on(front, seed):
    chance = random.Random(seed)
    front.route(
        route(),
        route("private", access=Access((), ("laptop",), pem(STAFF))),
        route("ended", protocol="tcp"),
        route("through", protocol="tcp", tls=False),
        proxy_protocol=(front.https,),
        trusted_proxies=("127.0.0.1/32",),
    )
    awake = [["app", "private"], ["ended", "through"], []][seed]
    for service in awake:
        front.policyd.pool(front.rig.copy(backlog=1024), service=service)
    contexts = [
        client_context(certificate, [alpn], version)
        for certificate in (None, STAFF.issue_cert("laptop"))
        for alpn in ("h2", "http/1.1")
        for version in (TLS_1_2, TLS_1_3)
    ]
    header = proxy.header(1 + seed % 2, Ends(Address("192.0.2.1", 1), front.https))
    for _ in range(200):
        client = front.before_hello(name := chance.choice(NAMES), chance.choice(contexts))
        with suppress(ssl.SSLError, ConnectionError):
            if name == "through.test" or chance.random() < 0.3:
                client.socket.sendall(damaged(header + client.hello(), chance))
            else:
                client.socket.sendall(header)
                if client.shake_hands().tls.selected_alpn_protocol() == "h2":
                    Http2(client).ask(host=name)
                data = request("POST /", host=name, body=bytes(chance.randrange(40_000)))
                client.socket.sendall(damaged(client.sealed(data), chance))
                if chance.random() < 0.5:
                    client.say_goodbye()
        chance.choice([client.close, client.reset])()
    # A TCP connection that ended cleanly lasts until its copy has answered.
    for copy in front.rig.copies:
        while not copy.is_undisturbed():
            copy.accept().reset()
        copy.close()
    front.route(route("fresh"))
    front.policyd.pool(copy := front.rig.copy(), service="fresh")
    client = front.secure(request(host="fresh.test"), name="fresh.test")
    copy.answer()
    assert client.message().body == b"ok"
