"""What a real gateway writes in its access log."""

import json
import re
import select
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from protocols.address import Address
from protocols.control import Access, Ignore
from tests.gateway.http2 import ends
from tests.gateway.peers import reply, request
from tests.support.ports import free_port
from tests.support.waiting import until

USUAL = {"level": "info", "role": "gateway", "message": "access", "source": "127.0.0.1"}


class Log:
    def __init__(self, path):
        self.path = path
        self.edge = {"access_log": str(path), "access_log_format": "json"}

    def lines(self, count):
        until(lambda: self.path.exists() and self.path.read_bytes().count(b"\n") >= count)
        return self.path.read_text("ascii").splitlines()

    def only(self):
        (line,) = self.lines(1)
        return json.loads(line)

    def has(self, **values):
        entry = self.only()
        assert {name: entry.get(name) for name in values} == values
        return entry


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "access.log")


def test_a_request_that_woke_a_service_is_told_whole_but_for_its_secrets(rig, log):
    copy, began = rig.asleep(log.edge), datetime.now(UTC).replace(microsecond=0)
    fields = "User-Agent: Curl/8", "Cookie: secret", "Authorization: secret"
    rig.client(request("POST /cart?key=secret", *fields, body=b"12345"))
    rig.policyd.told(held=1)
    rig.policyd.pool(copy)
    copy.answer()
    entry = log.only()
    assert began <= datetime.fromisoformat(entry.pop("time")) <= datetime.now(UTC)
    assert 0 <= entry.pop("held_ms") <= entry.pop("duration_ms")
    assert entry == USUAL | {
        "service": "app",
        "protocol": "HTTP/1.1",
        "method": "POST",
        "host": "app.test",
        "path": "/cart",
        "status": 200,
        "received_bytes": 5,
        "sent_bytes": 2,
        "copy": str(copy.address),
        "user_agent": "Curl/8",
    }


def test_large_bodies_are_counted_to_the_byte(rig, log):
    copy, client = rig.awake(log.edge), rig.client()
    with ThreadPoolExecutor() as threads:
        threads.submit(copy.answer, reply("200 OK", "Content-Length: 3000000") + bytes(3_000_000))
        client.send(request("PUT /", body=bytes(2_000_000))).message()
    log.has(received_bytes=2_000_000, sent_bytes=3_000_000)


@pytest.mark.parametrize(
    ("data", "route", "status", "cause", "service"),
    [
        (request(host="nobody.test"), {}, 404, "no_route", None),
        (b"\x00secret\r\n\r\n", {}, 400, "malformed", None),
        (request(), {"access": Access(networks=("192.0.2.0/24",))}, 403, "denied", "app"),
        (request(), {"wake_seconds": 0.01}, 503, "wait_over", "app"),
        (request(), {"ignore": (Ignore(path="/", status=200),)}, 200, "asleep", "app"),
    ],
)
def test_the_gateways_own_answer_has_its_cause(rig, log, data, route, status, cause, service):
    rig.asleep(log.edge, **route)
    rig.policyd.pool()
    size = len(rig.client(data).message().body)
    log.has(status=status, cause=cause, service=service, sent_bytes=size, copy=None)


def test_one_over_the_limit_of_connections_is_told(rig, log):
    copy = rig.awake(log.edge | {"max_connections": 1})
    rig.client(request())
    copy.accept()
    rig.client()
    log.has(status=503, cause="overloaded", source="127.0.0.1")


def test_a_client_that_left_has_no_status(rig, log):
    rig.asleep(log.edge)
    client = rig.client(request())
    rig.policyd.told(held=1)
    client.reset()
    assert "held_ms" in log.has(status=None, cause="client_left")


def test_a_reply_that_broke_off_keeps_its_status_and_has_a_cause(rig, log):
    copy = rig.awake(log.edge)
    client = rig.client(request())
    copy.answer(reply("200 OK", "Content-Length: 9") + b"abc")
    client.head()
    copy.accepted[0].close()
    log.has(status=200, sent_bytes=3, cause="copy_hung_up", held_ms=None)


def test_a_grpc_call_has_the_status_of_its_trailers(rig, log):
    copy = ends.awake(rig, edge=log.edge)
    ends.client(rig).open("POST /a.B/C", *ends.GRPC)
    ends.accept(copy).take().send_head().send(b"12345").finish("grpc-status: 5")
    log.has(protocol="gRPC", status=200, grpc_status=5, path="/a.B/C")


def test_a_refused_grpc_call_has_the_status_of_its_head(rig, log):
    rig.asleep(log.edge)
    ends.client(rig).open("POST /a.B/C", *ends.GRPC, host="nobody.test")
    log.has(grpc_status=12, cause="no_route")


def test_a_connection_is_told_when_it_ends(rig, log):
    port = Address("127.0.0.1", free_port())
    copy = rig.awake(log.edge, protocol="tcp", hosts=(), listen=(port,))
    client = rig.client(b"ping!", to=port).half_close()
    upstream = copy.accept()
    upstream.rest()
    upstream.send(b"pong").close()
    client.rest()
    log.has(protocol="TCP", service="app", received_bytes=5, sent_bytes=4, cause=None, path=None)


def test_text_keeps_a_strangers_words_in_their_place(rig, log):
    rig.asleep(log.edge | {"access_log_format": "text"})
    rig.client(request("GET /a%0a?b", 'User-Agent: \x9b2J\t" cause=x\x85', host="nobody.test"))
    (line,) = log.lines(1)
    assert re.sub(r"^[-\d]{10} [:\d]{8}|(?<=ms=)[\d.]+", "_", line) == (
        "_ access  - 127.0.0.1 HTTP/1.1 GET nobody.test /a%0a 404 in=0 out=50 ms=_"
        r' cause=no_route agent="\\x9b2J\t\" cause=x\\x85"'
    )


def test_json_keeps_a_strangers_words_in_their_place(rig, log):
    rig.asleep(log.edge)
    rig.client(request('GET /a"\\', 'User-Agent: \x9b2J\t","cause":"x\\', host="nobody.test"))
    entry = log.has(path='/a"\\', user_agent='\\x9b2J\t","cause":"x\\', cause="no_route")
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{3}Z", entry["time"])


def test_the_longest_line_goes_through_a_pipe_in_one_piece(rig, log):
    rig.asleep(log.edge)
    path, agent = '"' * 9000, "User-Agent: " + "\xff" * 9000
    rig.client(request(f"{'M' * 9000} /{path}", agent, host=f"[{'f' * 9000}]"))
    assert len(log.lines(1)[0]) < select.PIPE_BUF - 500  # With room for a service and a copy.


def test_it_is_off_until_asked_for_and_again_afterwards(rig, log):
    for edge, path in [({}, "/before"), (log.edge, "/on"), ({}, "/off"), (log.edge, "/again")]:
        rig.asleep(edge)
        rig.client(request(f"GET {path}", host="nobody.test")).message()
    assert {json.loads(line)["path"] for line in log.lines(2)} == {"/on", "/again"}


def test_a_gateway_that_stops_writes_its_last_lines_and_those_of_what_it_cut(own_rig, log):
    rig = own_rig.start()
    copy = rig.awake(log.edge | {"drain_seconds": 0})
    rig.client(request("GET /endless"))
    copy.accept()
    rig.supervisor.terminate()
    rig.supervisor.wait()
    log.has(path="/endless", cause="cut_off")
