"""PROXY headers from a load balancer, and to a copy."""

import pytest

from protocols import proxy
from protocols.address import Address
from protocols.proxy import Ends
from tests.gateway.edge.authorities import client_context
from tests.gateway.edge.visitors import Http2
from tests.gateway.peers import OK, request
from tests.support.processes import frozen

FAR = Ends(Address("192.0.2.7", 4000), Address("198.51.100.1", 443))
FAR_IPV6 = Ends(Address("2001:db8::7", 4000), Address("2001:db8::1", 443))

both_versions = pytest.mark.parametrize("version", [1, 2])


def balanced(front, **edge):
    ports = (front.http, front.https, front.own)
    return {"proxy_protocol": ports, "trusted_proxies": ("127.0.0.1/32",), **edge}


def header_on(connection):
    data = b""
    while not (found := proxy.parse(data)):
        data += connection.read(1)
    return data, found[0]


def ends_of(client):
    return Ends(Address(*client.socket.getsockname()), Address(*client.socket.getpeername()))


@both_versions
@pytest.mark.parametrize("ends", [FAR, FAR_IPV6, None], ids=["IPv4", "IPv6", "its own"])
@pytest.mark.parametrize("way", ["HTTP/1.1", "HTTP/2", "TLS", "TLS in one packet", "bytewise"])
def test_the_header_names_the_client(front, version, ends, way):
    copy, header = front.awake(balanced(front), redirect=False), proxy.header(version, ends)
    if way == "HTTP/1.1":
        front.plain(header + request())
    elif way == "HTTP/2":
        Http2(front.plain(header)).ask()
    elif way == "TLS":
        Http2(front.secure(first=header, context=client_context(alpn=["h2"]))).ask()
    elif way == "TLS in one packet":
        client = front.before_hello()
        client.socket.sendall(header + client.hello())
        client.shake_hands(request())
    else:
        client = front.plain()
        for byte in header + request():
            client.send(bytes([byte]))
    assert copy.answer()["X-Forwarded-For"] == (ends.source.host if ends else "127.0.0.1")


@both_versions
@pytest.mark.parametrize("way", ["plain", "ended", "passed through"])
def test_tcp_is_held_and_passed_on_with_the_ends_that_came_in(front, version, way):
    listen = (front.own,) if way == "plain" else ()
    copy = front.asleep(balanced(front), protocol="tcp", tls=way == "ended", listen=listen)
    header, data = proxy.header(3 - version, FAR), front.before_hello().hello()
    if way == "ended":
        front.secure(data, first=header).say_goodbye()
    else:
        front.plain(header + data, to=front.own if listen else front.https).half_close()
    front.policyd.expect(held=1)
    front.pool_expecting_proxy(copy, version)
    assert copy.accept().rest() == (proxy.header(version, FAR) + data, "closed")


def test_a_copy_that_speaks_first_is_reached_after_the_header_alone(front):
    copy = front.awake(balanced(front), protocol="tcp", tls=False, listen=(front.own,))
    client = front.plain(to=front.own)
    assert front.woke_nothing()
    client.send(proxy.header(2, FAR))
    copy.accept().send(b"220 ready")
    assert client.read(9) == b"220 ready"


@both_versions
@pytest.mark.parametrize("reason", ["the peer is not trusted", "the port is not listed"])
def test_any_other_header_is_just_a_bad_request(front, version, reason):
    edge = balanced(front) if "peer" in reason else balanced(front, proxy_protocol=(front.https,))
    copy = front.awake(edge, tls=False)
    source = "127.0.0.2" if "peer" in reason else "127.0.0.1"
    client = front.plain(proxy.header(version, FAR) + request(), source=source)
    assert client.message().status == 400 and front.woke_nothing()
    front.plain(request(), source=source)
    assert copy.answer()["X-Forwarded-For"] == source


def test_a_second_header_is_not_believed(front):
    front.asleep(balanced(front), tls=False)
    inner = Ends(Address("127.0.0.1", 1), FAR.destination)
    client = front.plain(proxy.header(1, inner) + proxy.header(1, FAR) + request())
    assert client.message().status == 400


@pytest.mark.parametrize(
    "data",
    [request(), b"PROXY TCP4 a b 1 2\r\n", b"PROXY " * 18, proxy.header(2, FAR)[:14] + b"\xff\xff"],
    ids=["missing", "invalid", "endless", "huge"],
)
def test_a_bad_header_ends_the_connection_without_waiting(front, data):
    front.asleep(balanced(front, head_seconds=600), tls=False)
    assert front.plain(data).rest()[0] == b"" and front.woke_nothing()


def test_a_stalled_header_is_ended(front):
    front.asleep(balanced(front, head_seconds=0.1), tls=False)
    assert front.plain(b"PROXY TCP4").rest() == (b"", "closed")


@both_versions
def test_a_connection_that_began_with_one_clients_header_serves_no_other(front, version):
    front.pool_expecting_proxy(copy := front.asleep(redirect=False), version)
    for client in (front.plain(source="127.0.0.2"), front.secure(source="127.0.0.3")):
        client.send(request())
        serving = copy.accept()
        assert header_on(serving)[0] == proxy.header(version, ends_of(client))
        serving.message()
        serving.send(OK)
        assert client.message().body == b"ok"
        assert serving.rest() == (b"", "closed")


def test_a_client_that_has_already_gone_is_not_passed_off_as_the_gateway(front):
    front.pool_expecting_proxy(copy := front.asleep(tls=False), 2)
    client = front.plain(request(host="nobody.test"), source="127.0.0.2")
    client.message()
    with frozen(front.rig.process.pid):
        client.send(request("POST /admin")).reset()
    assert header_on(copy.accept())[1] == Ends(Address("127.0.0.2", 0), front.http)
