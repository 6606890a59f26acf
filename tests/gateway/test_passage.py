"""What a gateway tells policyd of the traffic itself: what woke a service, and what keeps it up."""

import time

import pytest
from msgspec.structs import replace

from protocols import proxy
from protocols.address import Address
from protocols.control import MAX_CALL_CHARACTERS, Activity, Call, Closure, Ignore, Member, Pool
from tests.gateway.http2 import ends
from tests.gateway.peers import OK, request
from tests.support.ports import free_port

HERE = "127.0.0.1"
NAVIGATE = "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document", "User-Agent: Mozilla/5.0"


def ageless(call):
    return call and replace(call, seconds=0)


def cause_of_wake(rig):
    """That in the first report that asks for one."""
    return ageless(rig.policyd.told(held=1).cause)


def release_after_pool(rig, copy):
    rig.policyd.send(Pool("app", 77, (Member("a", copy.address),)))
    while True:
        message = rig.policyd.hear()
        if isinstance(message, Activity) and (release := message.reports[0].release):
            return release


def test_the_report_that_asks_for_a_wake_names_the_request_without_its_query(rig):
    rig.asleep(paths=("/shop",), strip_prefix=True)
    rig.client(request("POST /shop/Cart?token=secret", "User-Agent: Curl/8"))
    assert cause_of_wake(rig) == Call(HERE, "POST", "/shop/Cart", "Curl/8")


@pytest.mark.parametrize("lines", [(), ends.GRPC])
def test_a_stream_is_a_cause(rig, lines):
    rig.asleep()
    ends.client(rig).open("POST /a.B/C?q", *lines, "user-agent: Go", end=False)
    assert cause_of_wake(rig) == Call(HERE, "POST", "/a.B/C", "Go")


def test_a_connection_is_known_by_the_source_in_its_proxy_header(rig):
    port = Address(HERE, free_port())
    edge = {"trusted_proxies": (HERE,), "proxy_protocol": (port,)}
    rig.asleep(edge, protocol="tcp", hosts=(), listen=(port,))
    rig.client(proxy.header(1, proxy.Ends(Address("192.0.2.7", 1), port)), to=port)
    assert cause_of_wake(rig) == Call("192.0.2.7")


@pytest.mark.parametrize(
    ("trusted", "claim", "source"),
    [
        ((HERE,), "203.0.113.1, 192.0.2.7", "192.0.2.7"),
        ((), "192.0.2.7", HERE),
        ((HERE,), "<b>no address</b>", HERE),
        ((HERE,), "fe80::1%any words", "fe80::1"),
    ],
)
def test_the_source_is_an_address_that_only_a_trusted_proxy_may_give(rig, trusted, claim, source):
    rig.asleep({"trusted_proxies": trusted})
    rig.client(request("GET /", f"X-Forwarded-For: {claim}"))
    assert cause_of_wake(rig).source == source


def test_long_texts_are_cut_and_bytes_that_are_not_utf8_are_replaced(rig):
    rig.asleep()
    rig.client(request(f"{'M' * 999} /{'p' * 9999}", "User-Agent: " + "\xff" * 9999))
    most = MAX_CALL_CHARACTERS
    assert cause_of_wake(rig) == Call(HERE, "M" * most, "/".ljust(most, "p"), "\ufffd" * most)


def test_an_ignored_request_is_neither_the_cause_nor_activity(rig):
    copy = rig.asleep(ignore=(Ignore(path="/health"),))
    assert rig.client(request("GET /health")).message().status == 503
    rig.client(request("GET /real"))
    assert cause_of_wake(rig).path == "/real"
    rig.policyd.pool(copy)
    copy.answer(b"HTTP/1.1 204 None\r\nConnection: close\r\n\r\n")
    rig.client(request("GET /health"))
    copy.accept()
    report = rig.policyd.report()
    assert (report.latest.path, report.oldest) == ("/real", None)


def test_the_cause_outlasts_its_client_and_ages_while_others_wait(rig):
    rig.asleep()
    began = time.monotonic()
    first = rig.client(request("GET /first"))
    young = rig.policyd.told(held=1).cause
    rig.client(request("GET /second"))
    rig.policyd.expect(held=2)
    first.reset()
    old = rig.policyd.told(held=1).cause
    assert old.path == "/first" and 0 < young.seconds < old.seconds < time.monotonic() - began


def test_a_new_hold_has_a_new_cause(rig):
    rig.asleep()
    rig.client(request("GET /first"))
    rig.policyd.told(held=1)
    assert rig.policyd.pool(closed=Closure.STOPPED).cause is None
    rig.policyd.pool()
    rig.client(request("GET /second"))
    assert cause_of_wake(rig).path == "/second"


def test_a_browser_that_was_sent_the_waiting_page_stays_the_cause(own_rig):
    rig = own_rig.start()
    rig.asleep(waiting_page_after=0)
    client = rig.client(request("GET /page", *NAVIGATE))
    assert cause_of_wake(rig).path == "/page"
    assert client.message().status == 503
    assert rig.policyd.report().cause.path == "/page"


def test_one_that_waited_for_a_slot_is_the_cause_once_the_copy_is_gone(rig):
    copy = rig.awake(max_concurrency=1)
    rig.client(request("GET /served"))
    copy.accept()
    rig.client(request("GET /queued"))
    assert rig.policyd.told(held=1).cause is None
    assert rig.policyd.pool().cause.path == "/queued"


@pytest.mark.parametrize("limit", [None, 1])
def test_a_release_is_told_once_without_waiting_for_any_reply(rig, limit):
    copy = rig.asleep(max_concurrency=limit)
    for _ in range(3):
        rig.client(request())
    rig.policyd.expect(held=3)
    began = time.monotonic()
    release = release_after_pool(rig, copy)
    assert (release.epoch, release.count) == (77, 3)
    assert 0 < release.seconds < time.monotonic() - began
    copy.answer()
    assert rig.policyd.report().release is None


def test_the_latest_and_the_oldest_open_call_are_told_until_the_service_sleeps(rig):
    copy = rig.awake()
    clients, upstreams = [], []
    for name in "abcd":
        clients.append(rig.client(request(f"GET /{name}")))
        upstreams.append(copy.accept())
    for ending, oldest in [(1, "/a"), (0, "/c"), (3, "/c"), (2, None)]:
        upstreams[ending].send(OK)
        clients[ending].message()
        report = rig.policyd.report()
        assert (report.latest.path, report.oldest and report.oldest.path) == ("/d", oldest)
    assert rig.policyd.report().latest.seconds > report.latest.seconds
    asleep = rig.policyd.seal(report.count)
    assert asleep.sealed and asleep.latest is None
    assert rig.policyd.pool(copy).latest is None
