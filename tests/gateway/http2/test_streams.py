"""Each stream is held, counted, paced and cancelled on its own."""

import time

import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame

from gateway.causes import Cause
from protocols.control import Route
from tests.gateway.http2 import ends, frames
from tests.gateway.http2.ends import FIRST_WINDOW, in_flight, pseudo
from tests.gateway.peers import OK, reply, request

COPY_WINDOW, WIDE_WINDOW, QUEUED = 2**18, 2**20, 2**15
LULL_SECONDS = 1


def test_each_stream_takes_a_place_in_the_queue_and_leaves_it_in_turn(rig):
    copy, client = rig.asleep(max_requests=3), ends.client(rig)
    *held, excess = (client.open(f"GET /{number}") for number in range(4))
    refusal = excess.message()
    assert refusal.is_refusal(Cause.QUEUE_FULL) and refusal["retry-after"] == "1"
    rig.policyd.expect(held=3)
    server = ends.accept(ends.pool(rig, copy))
    for number, near in enumerate(held):
        in_flight(rig, copy, 3 - number)
        far = server.take()
        assert far.head().start == f"GET /{number} HTTP/2"
        far.reply()
        assert near.message()["server-timing"].startswith("wake;dur=")


def test_a_stream_that_is_reset_while_held_is_never_forwarded(rig):
    copy, client = rig.asleep(), ends.client(rig)
    gone, _ = client.open("POST /gone"), client.open("POST /kept")
    rig.policyd.expect(held=2)
    gone.reset()
    rig.policyd.expect(held=1)
    rig.policyd.pool(copy)
    assert copy.answer().start == "POST /kept HTTP/1.1"
    assert copy.is_undisturbed()


def test_a_held_stream_does_not_take_the_place_that_its_closing_connection_frees(rig):
    copy, client = rig.awake(max_concurrency=1), ends.client(rig)
    client.open(), client.open("POST /")
    rig.policyd.expect(held=1)
    copy.accept().head()
    client.peer.close()
    rig.policyd.expect(held=0, in_flight={})
    assert copy.is_undisturbed()


def test_held_uploads_get_one_window_each_and_leave_the_connections_alone(rig):
    copy, client = rig.asleep(), ends.client(rig).sync()
    uploads = [client.open("POST /", end=False) for _ in range(20)]
    assert [upload.fill() for upload in uploads] == [FIRST_WINDOW] * 20
    server = ends.accept(ends.pool(rig, copy))
    for upload in uploads:
        far = server.take()
        assert far.read(FIRST_WINDOW) == bytes(FIRST_WINDOW)
        upload.send(b"more").finish()
        assert far.message().body == b"more"


def test_a_download_that_is_not_read_is_bounded_and_stalls_no_neighbour(rig):
    copy, client = ends.awake(rig), ends.client(rig)
    slow = client.open()
    slow.reads = False
    server = ends.accept(copy)
    far = server.take().send_head()
    sent = far.fill()
    assert sent <= FIRST_WINDOW + QUEUED + COPY_WINDOW
    neighbour = client.open()
    server.take().reply()
    assert neighbour.message().body == b"ok"
    assert slow.read(sent) == bytes(sent)
    far.send(b"more").finish()
    assert slow.message().body == b"more"


def test_an_upload_that_is_not_read_is_bounded_and_stalls_no_neighbour(rig):
    copy, client = ends.awake(rig), ends.client(rig).sync()
    slow = client.open("POST /", end=False)
    server = ends.accept(copy)
    far = server.take()
    far.reads = False
    sent = slow.fill()
    assert sent <= FIRST_WINDOW + QUEUED + WIDE_WINDOW
    client.open("POST /", end=False).send(b"body").finish()
    assert server.take().message().body == b"body"
    assert far.read(sent) == bytes(sent)
    slow.send(b"more").finish()
    assert far.message().body == b"more"


def test_an_old_copy_is_paused_for_a_download_that_is_not_read(rig):
    copy = rig.awake()
    ends.client(rig).open()
    assert copy.accept().send(reply()).flood(bytes(2**16), 2**27) < 2**26


def test_a_client_that_opens_its_windows_but_reads_nothing_pauses_the_copy(rig):
    copy, client = rig.awake(), frames.Raw(rig)
    wide = (2**30).to_bytes(4)
    client.send(client.head(1, pseudo()))
    client.send(b"".join(frames.frame(frames.WINDOW_UPDATE, 0, stream, wide) for stream in (0, 1)))
    assert copy.accept().send(reply()).flood(bytes(2**16), 2**27) < 2**26


@pytest.mark.parametrize("leave", [lambda near: near.reset(), lambda near: near.end.peer.close()])
def test_a_client_that_leaves_cancels_its_stream_to_the_copy(rig, leave):
    copy, near = ends.awake(rig), ends.client(rig).open()
    far = ends.accept(copy).take()
    leave(near)
    assert far.was_reset() == ErrorCodes.CANCEL
    in_flight(rig, copy, 0)


def test_an_old_client_that_leaves_cancels_its_stream_to_the_copy(rig):
    copy, near = ends.awake(rig), rig.client(request())
    far = ends.accept(copy).take()
    near.reset()
    assert far.was_reset() == ErrorCodes.CANCEL


def test_a_reset_closes_the_connection_to_an_old_copy(rig):
    copy, near = rig.awake(), ends.client(rig).open()
    (far := copy.accept()).message()
    near.reset()
    assert far.rest() == (b"", "closed")


def test_a_reply_that_breaks_off_is_reset(rig):
    copy, near = rig.awake(), ends.client(rig).open()
    copy.answer(OK[:-1])
    assert near.read(1) == b"o"
    copy.accepted[0].close()
    assert near.was_reset() == ErrorCodes.INTERNAL_ERROR and not near.ended


def test_an_upload_that_is_turned_down_may_go_on_and_is_dropped(rig):
    copy, near = ends.awake(rig), ends.client(rig).open("POST /", end=False)
    far = ends.accept(copy).take().send_head(413, end=True)
    assert near.message().status == 413
    assert far.was_reset() == ErrorCodes.CANCEL
    near.send(bytes(5 * FIRST_WINDOW)).finish()


def test_an_idle_connection_is_no_activity_and_outlasts_a_sleep(rig):
    copy, client = rig.awake(), ends.client(rig)
    near = client.open()
    in_flight(rig, copy, 1)
    assert not rig.policyd.seal(1).sealed
    copy.answer()
    near.message()
    client.sync()
    assert rig.policyd.seal(1).sealed
    near = client.open()
    rig.policyd.expect(held=1)
    rig.policyd.pool(copy)
    copy.answer()
    assert near.message().body == b"ok"


def test_an_idle_connection_is_told_to_go_at_keepalive_seconds(rig):
    rig.awake({"keepalive_seconds": 0.3})
    assert frames.Raw(rig).farewell() == [ErrorCodes.NO_ERROR]


def test_a_closed_port_gives_notice_then_names_the_last_stream_and_finishes_it(rig):
    copy, client = rig.awake(), frames.Raw(rig)
    client.send(client.head(1, pseudo()))
    first = copy.accept()
    rig.route(*rig.routes, http=())
    assert client.next(GoAwayFrame).last_stream_id == 2**31 - 1
    client.send(client.head(3, pseudo()))  # This one crossed with the notice.
    assert client.next(GoAwayFrame).last_stream_id == 3
    for far in first, copy.accept():
        far.message()
        far.send(OK)
        assert client.verdict() == 200
    assert not any(client.farewell())


def test_the_late_end_of_a_request_brings_no_notice_that_could_cross_with_the_next(rig):
    rig.awake()
    client = frames.Raw(rig)
    # A request for another kind of connection is answered at once, and its client is seen off.
    rig.route(Route("app", hosts=("app.test",)), http=(), https=(rig.address,))
    began = time.monotonic()
    assert client.send(client.head(1, pseudo("POST /"), end=False)).verdict() == 421
    client.send(frames.frame(frames.DATA, frames.END_STREAM, 1)).next(GoAwayFrame)
    assert time.monotonic() - began > LULL_SECONDS / 2  # A slow machine only makes it later.


def test_a_closed_port_does_not_wait_for_an_idle_client_to_answer(rig):
    rig.awake()
    client = frames.Raw(rig)
    rig.route(*rig.routes, http=())
    assert set(client.farewell()) == {ErrorCodes.NO_ERROR}
