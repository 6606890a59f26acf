"""Private services that admit by client certificate."""

import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest

from gateway.causes import Cause
from protocols.control import Access
from tests.gateway.edge.authorities import STAFF, STRANGERS, TLS_1_2, TLS_1_3, client_context, pem
from tests.gateway.edge.front import route
from tests.gateway.edge.visitors import Http2
from tests.gateway.peers import reply, request

NAMES = ("laptop", "laptop@example.com", "Staff Laptop")
STAFF_ONLY = Access((), NAMES, pem(STAFF))
LAPTOP = STAFF.issue_cert("laptop")
IMPOSTOR = STRANGERS.issue_cert("laptop")
ONCE = reply("200 OK", "Connection: close", "Content-Length: 0")

both_versions = pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=["1.2", "1.3"])
every_way = pytest.mark.parametrize("way", ["http/1.1", "h2", "tcp"])


def protocol(way):
    return "tcp" if way == "tcp" else "http"


def ask(front, way, certificate, version=TLS_1_3):
    """Gives a function that waits for the status, which is None if TCP is just closed."""
    client = front.secure(context=client_context(certificate, [way], version))
    if way == "h2":
        stream = (client := Http2(client)).ask()
        return lambda: client.status(stream)
    client.send(request())
    if way == "tcp":
        return lambda: int(said.split()[1]) if (said := client.rest()[0]) else None
    return lambda: client.message().status


def serve(copy):
    copy.answer(ONCE)
    copy.accepted[-1].half_close()


@every_way
@both_versions
def test_a_listed_name_is_admitted(front, way, version):
    copy = front.asleep(protocol=protocol(way), access=STAFF_ONLY)
    status = ask(front, way, LAPTOP, version)
    front.policyd.expect(held=1)
    front.policyd.pool(copy)
    serve(copy)
    assert status() == 200


@every_way
@both_versions
@pytest.mark.parametrize("name", ["printer", "laptop.test", None])
def test_another_name_or_no_certificate_is_denied_and_wakes_nothing(front, way, version, name):
    front.asleep(protocol=protocol(way), access=STAFF_ONLY)
    status = ask(front, way, name and STAFF.issue_cert(name), version)
    assert status() == (None if way == "tcp" else 403) and front.woke_nothing()


@every_way
@both_versions
def test_a_listed_name_from_another_authority_fails_the_handshake(front, way, version):
    front.asleep(protocol=protocol(way), access=STAFF_ONLY)
    with pytest.raises(ssl.SSLError, match="ALERT_UNKNOWN_CA"):
        ask(front, way, IMPOSTOR, version)()
    assert front.woke_nothing()


def test_an_expired_certificate_fails_the_handshake(front):
    front.asleep(access=STAFF_ONLY)
    expired = STAFF.issue_cert("laptop", not_after=datetime.now(UTC) - timedelta(days=1))
    with pytest.raises(ssl.SSLError, match="ALERT_CERTIFICATE_EXPIRED"):
        ask(front, "http/1.1", expired)()


@pytest.mark.parametrize(
    "certificate",
    [
        STAFF.issue_cert("other.test", "laptop@example.com"),
        STAFF.issue_cert("other.test", common_name="Staff Laptop"),
        STAFF.create_child_ca().issue_cert("laptop"),
    ],
    ids=["an email address", "the common name", "under an intermediate"],
)
def test_any_name_in_the_certificate_counts(front, certificate):
    bundle = f"# Főtanúsítvány\n{pem(STRANGERS)}{pem(STAFF)}"
    front.asleep(access=Access((), NAMES, bundle))
    ask(front, "http/1.1", certificate)
    front.policyd.expect(held=1)


def test_an_intermediate_may_be_the_authority_and_then_its_siblings_are_not(front):
    ours, sibling = STAFF.create_child_ca(), STAFF.create_child_ca()
    front.asleep(access=Access((), NAMES, pem(ours)))
    with pytest.raises(ssl.SSLError, match="ALERT_UNKNOWN_CA"):
        ask(front, "http/1.1", sibling.issue_cert("laptop"))()
    ask(front, "http/1.1", ours.issue_cert("laptop"))
    front.policyd.expect(held=1)


def test_either_an_address_or_a_certificate_is_enough(front):
    front.asleep(access=Access(("127.0.0.2/32",), NAMES, pem(STAFF)))
    front.secure(request(), source="127.0.0.2")
    front.secure(request("GET /", "X-Forwarded-For: a"), context=client_context(LAPTOP))
    front.policyd.expect(held=2)


def test_plain_http_has_no_certificate_whatever_a_proxy_says(front):
    front.asleep({"trusted_proxies": ("127.0.0.1/32",)}, access=STAFF_ONLY)
    client = front.plain(request("GET /", "X-Forwarded-Proto: https"))
    assert client.message().is_refusal(Cause.DENIED)


def test_a_private_path_asks_for_a_certificate_and_the_rest_of_its_host_needs_none(front):
    front.route(route(paths=("/admin",), access=STAFF_ONLY), route("public", hosts=("app.test",)))
    client = front.secure(request("GET /admin"))
    assert client.message().is_refusal(Cause.DENIED)
    client.send(request())
    front.policyd.expect("public", held=1)
    front.secure(request("GET /admin"), context=client_context(LAPTOP))
    front.policyd.expect(held=1)


def test_services_with_one_authority_keep_their_own_names(front):
    front.route(
        route(access=Access((), ("printer",), pem(STAFF))), route("other", access=STAFF_ONLY)
    )
    client = front.secure(request(), name="other.test", context=client_context(LAPTOP))
    assert client.message().is_refusal(Cause.DENIED)


def session_of(front, context, **options):
    client = front.secure(request(host="nobody.test"), context=context, **options)
    client.message()  # The tickets come before it.
    return client.tls.session


@both_versions
@pytest.mark.parametrize(("name", "status"), [("laptop", 200), ("printer", 403), (None, 403)])
def test_a_resumed_session_has_the_names_that_it_began_with(front, version, name, status):
    copy = front.awake(access=STAFF_ONLY)
    context = client_context(name and STAFF.issue_cert(name), version=version)
    client = front.secure(request(), context=context, session=session_of(front, context))
    if status == 200:
        serve(copy)
    assert client.tls.session_reused and client.message().status == status


@both_versions
def test_a_session_is_not_resumed_under_another_authority_even_with_the_same_key(front, version):
    front.asleep(access=Access((), NAMES, pem(STRANGERS)))
    context = client_context(IMPOSTOR, version=version)
    session = session_of(front, context)
    front.change(access=STAFF_ONLY)
    with pytest.raises(ssl.SSLError, match="ALERT_UNKNOWN_CA"):
        front.secure(request(), context=context, session=session).message()
    assert front.woke_nothing()


def test_resuming_does_not_outlast_the_certificate(front):
    front.asleep(access=STAFF_ONLY)
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
    context = client_context(STAFF.issue_cert("laptop", not_after=end))
    session = session_of(front, context)
    time.sleep(max(end.timestamp() - time.time(), 0))
    client = front.secure(request(), context=context, session=session)
    assert client.tls.session_reused and client.message().is_refusal(Cause.DENIED)


@every_way
@pytest.mark.parametrize(
    ("access", "status"),
    [(Access((), NAMES, pem(STRANGERS)), 421), (Access((), ("printer",), pem(STAFF)), 403)],
    ids=["authority", "names"],
)
def test_a_change_during_the_wake_binds_those_that_are_held(front, way, access, status):
    copy = front.asleep(protocol=protocol(way), access=STAFF_ONLY)
    outcome = ask(front, way, LAPTOP)
    front.policyd.expect(held=1)
    front.change(access=access)
    front.policyd.pool(copy)
    assert outcome() == (None if way == "tcp" else status) and copy.is_undisturbed()


def test_a_new_authority_binds_open_connections_and_admits_its_own(front):
    copy = front.awake(access=STAFF_ONLY)
    client = front.secure(request(), context=client_context(LAPTOP))
    serve(copy)
    assert client.message().status == 200
    front.change(access=Access((), NAMES, pem(STRANGERS)))
    assert client.send(request()).message().is_refusal(Cause.MISDIRECTED)
    status = ask(front, "http/1.1", IMPOSTOR)
    serve(copy)
    assert status() == 200
