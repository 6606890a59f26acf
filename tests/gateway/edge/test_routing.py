"""Redirects, challenges, TCP by name, and connections that were made for another service."""

import ssl

import pytest

from gateway.causes import Cause
from protocols.control import Access, Closure
from tests.gateway.edge.authorities import SERVERS, STAFF, STRANGERS, client_context, pem
from tests.gateway.edge.front import route
from tests.gateway.edge.visitors import Http2
from tests.gateway.peers import Peer, request

CHALLENGE = "GET /.well-known/acme-challenge/"
TRUSTING = {"trusted_proxies": ("127.0.0.2/32",)}


@pytest.mark.parametrize(
    ("edge", "origin"),
    [
        ({}, "https://app.test:{port}"),
        ({"redirect_port": 443}, "https://app.test"),
        ({"redirect_port": 8443}, "https://app.test:8443"),
    ],
)
def test_plain_http_is_redirected_and_wakes_nothing(front, edge, origin):
    front.asleep(edge)
    answer = front.plain(request("POST //a?b=%20", host="App.test:80", body=b"x")).message()
    assert answer.is_refusal(Cause.USE_HTTPS) and front.woke_nothing()
    assert answer["Location"] == origin.format(port=front.https.port) + "//a?b=%20"


def test_plain_http2_is_redirected_too(front):
    front.asleep({"redirect_port": 443})
    client = Http2(front.plain())
    assert client.head(client.ask(path="/a"))[b"location"] == b"https://app.test/a"


def test_without_redirect_plain_http_is_served(front):
    copy = front.awake(redirect=False)
    front.plain(request())
    assert copy.answer()["X-Forwarded-Proto"] == "http"


def test_what_a_trusted_proxy_took_over_tls_is_not_redirected(front):
    copy = front.awake(TRUSTING)
    front.plain(request("GET /", "X-Forwarded-Proto: https"), source="127.0.0.2")
    assert copy.answer()["X-Forwarded-Proto"] == "https"


@pytest.mark.parametrize(
    ("source", "claim"),
    [("127.0.0.3", "https"), ("127.0.0.2", "http"), ("127.0.0.2", "https, http")],
)
def test_no_other_claim_of_tls_counts(front, source, claim):
    front.asleep(TRUSTING)
    client = front.plain(request("GET /", f"X-Forwarded-Proto: {claim}"), source=source)
    assert client.message().status == 308


def test_a_challenge_is_answered_even_for_a_private_service_and_wakes_nothing(front):
    front.route(route(access=Access()), challenges={"token": "token.proof"})
    answer = front.plain(request(CHALLENGE + "token")).message()
    assert (answer.status, answer.body) == (200, b"token.proof")
    assert front.plain(request(CHALLENGE + "other")).message().status == 308
    assert front.woke_nothing()


def test_another_challenge_is_the_services_own_business(front):
    front.route(route(tls=False), challenges={"token": "token.proof"})
    front.policyd.pool(copy := front.rig.copy())
    front.plain(request(CHALLENGE + "other"))
    assert copy.answer().start == CHALLENGE + "other HTTP/1.1"


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize("own_port", [True, False])
def test_tls_is_ended_for_a_tcp_service(front, held, own_port):
    keys = {"hosts": (), "listen": (front.own,)} if own_port else {}
    copy = (front.asleep if held else front.awake)(protocol="tcp", **keys)
    where = front.own if own_port else front.https
    client = front.secure(b"early", to=where, context=client_context(alpn=["h2"])).say_goodbye()
    assert client.tls.selected_alpn_protocol() is None
    if held:
        front.policyd.expect(held=1)
        front.policyd.pool(copy)
    serving = copy.accept()
    assert serving.rest() == (b"early", "closed")
    serving.send(b"late").close()
    assert client.rest() == (b"late", "closed")


def test_an_unfinished_handshake_does_not_wake_a_tcp_service(front):
    front.asleep(protocol="tcp")
    assert front.plain(front.before_hello().hello(), to=front.https).read(1) == b"\x16"
    assert front.woke_nothing()


@pytest.mark.parametrize("held", [True, False])
def test_tls_is_passed_through_by_name(front, held):
    front.route(route(protocol="tcp", tls=False, hosts=("*.db.test",)), route("web"))
    copy = front.rig.copy()
    if not held:
        front.policyd.pool(copy)
    client = front.before_hello("a.db.test")
    client.socket.sendall(client.hello())
    if held:
        front.policyd.expect(held=1)
        front.policyd.pool(copy)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    SERVERS.issue_cert("the.copy.test").configure_cert(context)
    context.num_tickets = 0
    with context.wrap_socket(copy.accept().socket, True, do_handshake_on_connect=False) as serving:
        serving.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            serving.do_handshake()
        assert client.shake_hands(b"secret").names() == ["the.copy.test"]
        assert Peer(serving).read(6) == b"secret"
    assert front.secure(name="web.test").names() == ["web.test"]


def test_a_tcp_service_that_is_stopped_sends_no_byte(front):
    front.route(route(protocol="tcp"), route("through", protocol="tcp", tls=False))
    for service in ("app", "through"):
        front.policyd.pool(service=service, closed=Closure.STOPPED)
    assert front.secure(b"early").rest() == (b"", "closed")
    hello = front.before_hello("through.test").hello()
    assert front.plain(hello, to=front.https).rest() == (b"", "closed")


def test_a_tcp_port_with_tls_says_nothing_to_plain_text(front):
    front.asleep(protocol="tcp", hosts=(), listen=(front.own,))
    assert front.plain(b"PING\r\n", to=front.own).rest()[0] == b"" and front.woke_nothing()


STRICTER = {
    "a client certificate": {"access": Access(("0.0.0.0/0",), ("laptop",), pem(STAFF))},
    "TCP": {"protocol": "tcp"},
    "passed through": {"protocol": "tcp", "tls": False},
}


@pytest.mark.parametrize("rule", STRICTER)
@pytest.mark.parametrize("asked", [None, Access((), ("laptop",), pem(STRANGERS))], ids=["", "ca"])
def test_a_host_with_stricter_rules_than_the_connection_met_gets_421(front, rule, asked):
    front.route(route(**STRICTER[rule]), route("other", access=asked))
    laptop = STRANGERS.issue_cert("laptop")
    for data in (request(), request("GET https://app.test/", host="other.test")):
        client = front.secure(data, name="other.test", context=client_context(laptop))
        assert client.message().is_refusal(Cause.MISDIRECTED)
        assert client.rest() == (b"", "closed")
    client = Http2(front.secure(name="other.test", context=client_context(laptop, ["h2"])))
    assert client.status(client.ask()) == 421
    assert front.woke_nothing()


def test_a_host_with_no_stricter_rules_may_share_a_connection(front):
    front.route(route(), route("other", **STRICTER["a client certificate"]))
    front.policyd.pool(copy := front.rig.copy())
    front.secure(request(), name="other.test")
    assert copy.answer()["Host"] == "app.test"


def test_a_plain_connection_is_not_served_once_its_port_has_tls(front):
    copy = front.awake(tls=False, hosts=(), listen=(front.own,))
    client = front.plain(request(), to=front.own)
    copy.answer()
    assert client.message().status == 200
    front.change(tls=True)
    assert client.send(request()).message().is_refusal(Cause.MISDIRECTED)
