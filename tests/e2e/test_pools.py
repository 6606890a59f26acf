"""Several copies of a service, as real processes."""

import time
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.e2e.clients import Writes, pid_in, was_held
from tests.e2e.crew import client_at_each
from tests.e2e.edge import websocket_echo
from tests.e2e.lives import crash, phases
from tests.support.processes import alive
from tests.support.waiting import until

SAFE = {"singleton_schedules": True, "concurrent_workers": True, "acknowledged_jobs": True}


def pool(wakegate, copies, **keys):
    """Runs it until every copy is ready."""
    app = wakegate.add(copies=copies, scaling=SAFE, idle=False, **keys)
    wakegate.run()
    until(lambda: phases(app) == ["ready"] * copies)
    return app


def scale(wakegate, copies):
    wakegate.cli("scale", "app", "--copies", copies)


def places(app):
    """By pid, what each living copy was told: its index, and whether it runs schedules."""
    return {
        start["pid"]: (int(env["WAKEGATE_REPLICA_INDEX"]), env["WAKEGATE_SCHEDULES_ENABLED"])
        for start in app.events("start")
        for env in [start["env"]]
        if alive(start["pid"])
    }


def pid_at(app, index):
    (pid,) = (pid for pid, (own, _) in places(app).items() if own == index)
    return pid


def pids_reached(app, client, requests=12):
    """Over one connection, and so through one worker of the gateway."""
    with app.connection() as connection:
        connection.sock = client.dup()
        return {pid_in(app.request(over=connection)) for _ in range(requests)}


def test_a_pool_grows_and_shrinks_under_steady_writes_and_keeps_its_primary(wakegate):
    wakegate.config["gateway"]["workers"] = 2
    app = pool(wakegate, 1)
    (primary,) = app.running()
    with Writes(app) as writes:
        writes.go_on()
        scale(wakegate, 3)
        assert sorted(places(app).values()) == [(0, "true"), (1, "false"), (2, "false")]
        until(lambda: writes.pids == set(app.running()))
        scale(wakegate, 1)
        assert places(app) == {primary: (0, "true")}
        writes.go_on()
    assert not any(map(was_held, writes.replies))
    assert len(app.events("start")) == 3 and len(app.events("exit")) == 2
    signalled = {event["pid"]: event["at"] for event in app.events("term")}
    assert all(r["at"] < signalled[r["pid"]] for r in app.events("request") if r["pid"] != primary)


def test_every_worker_of_the_gateway_knows_the_pool_by_the_time_that_scale_returns(wakegate):
    wakegate.config["gateway"]["workers"] = 2
    app = pool(wakegate, 1)
    with ExitStack() as stack:
        clients = [stack.enter_context(c) for c in client_at_each(wakegate, app, 2).values()]
        for copies in (3, 1):
            scale(wakegate, copies)
            assert len(running := set(app.running())) == copies
            assert [pids_reached(app, client) for client in clients] == [running, running]


def streams_by_copy(wakegate, app, stack):
    """To each of two copies. Every stream has had the first of its three events."""
    wakegate.touch("event-0")
    streams = {}
    for _ in range(2):  # The second goes to the copy that has none.
        connection = stack.enter_context(app.connection())
        connection.request("GET", "/?events=3", headers={"Host": app.host})
        stream = stack.enter_context(connection.getresponse())
        assert stream.read1() == b"data: 0\n\n"
        streams[app.events("request")[-1]["pid"]] = stream
    return streams


def last_seen_whole(app, change):
    """Begins a change, and gives a moment just before it took a copy out. A slow look is early."""

    def ready():
        return {copy["id"] for copy in app.status()["copies"] if copy["phase"] == "ready"}

    before, looks = ready(), [time.monotonic()]
    outcome = change()
    until(lambda: looks.append(time.monotonic()) or not before <= ready())
    return looks[-2], outcome


def test_a_stream_works_during_a_drain_and_the_stop_signal_waits_for_its_end(wakegate, meanwhile):
    app = pool(wakegate, 2, drain_seconds=600)
    primary, leaving = pid_at(app, 0), pid_at(app, 1)
    with ExitStack() as stack:
        streams = streams_by_copy(wakegate, app, stack)
        scaling = meanwhile(scale, wakegate, 1)
        until(lambda: "draining" in phases(app))
        wakegate.touch("event-1")
        assert streams[leaving].read1() == streams[primary].read1() == b"data: 1\n\n"
        assert {pid_in(app.request()) for _ in range(4)} == {primary}
        assert not app.events("term")
        wakegate.touch("event-2")
        assert streams[leaving].read() == streams[primary].read() == b"data: 2\n\n"
        scaling.result()
    assert [signal["pid"] for signal in app.events("term")] == [leaving]


def test_under_a_stream_that_goes_on_the_stop_signal_comes_at_the_deadline(wakegate, meanwhile):
    app = pool(wakegate, 2, drain_seconds=1)
    primary, leaving = pid_at(app, 0), pid_at(app, 1)
    with ExitStack() as stack:
        streams = streams_by_copy(wakegate, app, stack)
        whole_at, scaling = last_seen_whole(app, lambda: meanwhile(scale, wakegate, 1))
        scaling.result()
        (signal,) = app.events("term")
        assert signal["pid"] == leaving and signal["at"] >= whole_at + 1
        wakegate.touch("event-1")
        assert streams[primary].read1() == b"data: 1\n\n"


def test_a_websocket_to_the_old_release_works_during_its_drain(wakegate, meanwhile):
    app = pool(wakegate, 1, drain_seconds=600, own_port=True, **websocket_echo())
    with connect(f"ws://127.0.0.1:{app.port}/", proxy=None) as old:
        deploy = meanwhile(wakegate.cli, "deploy", "app")
        until(lambda: "draining" in phases(app))
        old.send("still there")
        assert old.recv() == "still there"
        with connect(f"ws://127.0.0.1:{app.port}/", proxy=None) as new:
            old.close()
            deploy.result()
            new.send("and now")
            assert new.recv() == "and now"


def test_a_websocket_to_the_old_release_is_closed_at_the_deadline(wakegate, meanwhile):
    app = pool(wakegate, 1, drain_seconds=1, own_port=True, **websocket_echo())
    with connect(f"ws://127.0.0.1:{app.port}/", proxy=None) as old:
        whole_at, deploy = last_seen_whole(app, lambda: meanwhile(wakegate.cli, "deploy", "app"))
        with pytest.raises(ConnectionClosed):
            old.recv()
        assert time.monotonic() >= whole_at + 1
        deploy.result()


def test_a_killed_copy_is_replaced_in_its_place_while_the_others_serve(wakegate):
    wakegate.touch("listen")
    app = pool(wakegate, 3, app={"start_when": "listen"})
    before, dead = places(app), pid_at(app, 0)
    (wakegate.folder / "listen").unlink()
    crash(dead)
    with Writes(app) as writes:
        (new,) = until(lambda: places(app).keys() - before.keys())
        writes.go_on()
        assert writes.pids == before.keys() - {dead}
        wakegate.touch("listen")
        until(lambda: new in writes.pids)
    before[new] = before.pop(dead)
    assert places(app) == before and len(app.events("start")) == 4
    assert not any(map(was_held, writes.replies))


def test_a_pool_of_workers_has_no_route_and_is_scaled_mended_and_released(wakegate):
    # With no port to listen on, the recording app must never come to that.
    app = pool(wakegate, 1, kind="worker", app={"start_when": "never"})
    scale(wakegate, 3)
    until(lambda: len(app.running()) >= 3)  # A worker may be ready before it has said a word.
    assert sorted(places(app).values()) == [(0, "true"), (1, "false"), (2, "false")]
    assert app.request().status == 404
    assert not any("PORT" in start["env"] for start in app.events("start"))

    crash(pid_at(app, 1))
    until(lambda: len(app.running()) == 3 and phases(app) == ["ready"] * 3)
    primary = pid_at(app, 0)
    scale(wakegate, 1)
    assert places(app) == {primary: (0, "true")}

    wakegate.cli("deploy", "app", "--env", "VERSION=2")
    until(app.running)
    *_, last = starts = app.events("start")
    assert places(app) == {last["pid"]: (0, "true")}
    assert last["env"]["VERSION"] == "2" and len(starts) == 5
