"""grpcio on both sides of the real product."""

import queue
import sys

import grpc
import pytest
import trustme

from tests.e2e.lives import APPS, act, crash, port_of_copy
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

SHAPES = [sys.executable, str(APPS / "shapes.py")]
LARGE = b"x" * 3_000_000


def channel_to(port):
    return grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])


@pytest.fixture
def shapes(wakegate):
    service = wakegate.add(protocol="grpc", command=SHAPES, own_port=True)
    wakegate.run()
    return service


@pytest.fixture
def channel(shapes):
    with channel_to(shapes.port) as channel:
        yield channel


def outcome(channel, method, *requests):
    """All that a caller can learn. On the wire every shape is a stream each way."""
    call = channel.stream_stream(f"/Shapes/{method}")(iter(requests), CLIENT_SECONDS)
    replies = []
    try:
        replies.extend(call)
    except grpc.RpcError as error:
        assert error is call
    return replies, call.code(), call.details(), tuple(call.trailing_metadata())


def test_one_channel_makes_calls_of_all_four_shapes_each_after_a_sleep(wakegate, shapes, channel):
    def converse():
        said = queue.Queue()
        call = channel.stream_stream("/Shapes/Each")(iter(said.get, None))
        heard = [said.put(word) or next(call) for word in (b"a", LARGE)]
        said.put(None)
        return heard + list(call)

    wakegate.touch("go")
    states = []
    channel.subscribe(states.append, try_to_connect=True)
    until(lambda: grpc.ChannelConnectivity.READY in states)
    for call, expected in [
        (lambda: channel.unary_unary("/Shapes/Unary")(LARGE), LARGE),
        (lambda: list(channel.unary_stream("/Shapes/Split")(b"a b")), [b"a", b"b"]),
        (lambda: channel.stream_unary("/Shapes/Join")(iter([b"a", LARGE])), b"a " + LARGE),
        (converse, [b"a", LARGE]),
    ]:
        shapes.until("asleep")
        assert call() == expected and call() == expected
        act(wakegate, "sleep", shapes)
    assert states[states.index(grpc.ChannelConnectivity.READY) + 1 :] == []
    channel.unsubscribe(states.append)


def test_status_message_and_trailers_are_those_of_a_direct_call(wakegate, shapes, channel):
    wakegate.touch("go")
    for call, replies, code in [
        (("Unary", b"fine"), [b"fine"], "OK"),
        (("Unary", b"fail"), [], "NOT_FOUND"),
        (("Split", b"a b fail"), [b"a", b"b"], "NOT_FOUND"),
        (("Join", b"fail", LARGE, LARGE), [], "NOT_FOUND"),
        (("Each",), [], "OK"),
        (("Unknown", b""), [], "UNIMPLEMENTED"),
    ]:
        shapes.until("asleep")
        cold, warm = outcome(channel, *call), outcome(channel, *call)
        with channel_to(port_of_copy(shapes)) as direct:
            assert cold == warm == outcome(direct, *call)
        assert cold[:2] == (replies, grpc.StatusCode[code])
        act(wakegate, "sleep", shapes)


def test_a_deadline_or_a_cancel_frees_the_place_of_a_held_call(shapes, channel):
    unary = channel.unary_unary("/Shapes/Unary")
    cancelled = unary.future(b"")
    shapes.until("waking", held=1)
    assert unary.future(b"", 0.3).code() == grpc.StatusCode.DEADLINE_EXCEEDED
    shapes.until(held=1)
    cancelled.cancel()
    shapes.until(held=0)


def test_the_copy_learns_of_the_deadline_and_of_a_cancel(wakegate, shapes, channel):
    wakegate.touch("go")
    call = channel.unary_stream("/Shapes/Linger")(b"", 100)
    assert 100 - CLIENT_SECONDS < float(next(call)) < 102  # grpcio rounds up.
    assert not (wakegate.folder / "ended").exists()
    call.cancel()
    until((wakegate.folder / "ended").exists)


def test_a_crash_mid_stream_is_unavailable_and_the_channel_goes_on(wakegate, shapes, channel):
    wakegate.touch("go")
    call = channel.unary_stream("/Shapes/Linger")(b"", 100)
    next(call)
    (copy,) = (process for process in wakegate.processes() if process.cmdline() == SHAPES)
    crash(copy.pid)
    assert call.code() == grpc.StatusCode.UNAVAILABLE
    shapes.until("asleep")
    assert outcome(channel, "Unary", b"again")[0] == [b"again"]


def test_a_stopped_service_is_unavailable_with_the_hint(wakegate, shapes, channel):
    act(wakegate, "stop", shapes)
    _, code, details, trailers = outcome(channel, "Unary", b"")
    assert (code, details) == (grpc.StatusCode.UNAVAILABLE, "the service is stopped")
    assert dict(trailers)["retry-after"] == "30"


@pytest.mark.parametrize("protocol", ["http", "h2c"])
def test_a_grpc_app_under_another_protocol_gets_the_mend(wakegate, protocol):
    service = wakegate.add(protocol=protocol, command=SHAPES, idle=False)
    wakegate.touch("go")
    wakegate.run()
    until(lambda: 'set protocol = "grpc"' in service.status()["why"])


def test_an_open_channel_outlasts_a_change_of_the_authorities(wakegate):
    authority, folder = trustme.CA(), wakegate.folder
    ours, laptop = authority.issue_cert("127.0.0.1"), authority.issue_cert("laptop")
    ours.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    rules = {
        "tls": {"cert": "server.pem", "key": "server.pem"},
        "access": {"allow": ["cert:laptop"], "ca": "ca.pem"},
    }
    service = wakegate.add(protocol="grpc", command=SHAPES, own_port=True, **rules)
    wakegate.touch("go")
    wakegate.run()
    pems = authority.cert_pem, laptop.private_key_pem, laptop.cert_chain_pems[0]
    credentials = grpc.ssl_channel_credentials(*(pem.bytes() for pem in pems))
    options = [("grpc.enable_http_proxy", 0)]

    def answer(channel):
        return channel.unary_unary("/Shapes/Absent").future(b"", CLIENT_SECONDS).code()

    with grpc.secure_channel(f"127.0.0.1:{service.port}", credentials, options) as channel:
        assert answer(channel) is grpc.StatusCode.UNIMPLEMENTED  # The app's own word.
        trustme.CA().cert_pem.write_to_path(folder / "ca.pem", append=True)
        wakegate.reload()
        until(lambda: answer(channel) is grpc.StatusCode.UNIMPLEMENTED)
