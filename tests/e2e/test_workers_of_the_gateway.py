"""Several workers are one gateway."""

import select
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.e2e.clients import Writes, hold, paths_seen, reply_on, send
from tests.e2e.crew import client_at_each, connections_of, worker_of, write_on
from tests.e2e.lives import act, crash
from tests.support.ports import accepts, free_port
from tests.support.processes import alive, frozen
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def two_workers(wakegate):
    wakegate.config["gateway"]["workers"] = 2


def test_new_connections_spread_over_the_workers(wakegate):
    app = wakegate.add()
    wakegate.run()
    with ExitStack() as stack:
        for client in client_at_each(wakegate, app, 2).values():
            stack.enter_context(client)
        for _ in range(38):
            client = stack.enter_context(app.socket())
            reply_on(write_on(client, app)).json()
        shares = [len(connections_of(worker, app.port)) for worker in wakegate.workers()]
    assert sum(shares) == 40 and min(shares) >= 10


def test_exactly_max_requests_wait_in_all_and_they_share_one_start(wakegate):
    app = wakegate.add(app={"start_when": "go"}, idle={"max_requests": 7})
    wakegate.run()
    clients = [*client_at_each(wakegate, app, 2).values(), *(app.socket() for _ in range(38))]
    for client in clients:
        send(app, over=client)
    until(lambda: len(select.select(clients, [], [], 0)[0]) >= 33)
    app.until(held=7)
    wakegate.touch("go")
    assert Counter(reply_on(client).status for client in clients) == {200: 7, 503: 33}
    assert len(app.events("start")) == 1


def test_the_places_of_a_dead_worker_are_free_again(wakegate):
    app = wakegate.add(app={"start_when": "go"}, idle={"max_requests": 1})
    wakegate.run()
    with hold(app) as lost:
        assert app.request().status == 503
        crash(worker_of(wakegate, lost).pid)
        until(lambda: "starting another" in wakegate.log())
    app.until(held=0)
    client = hold(app)
    wakegate.touch("go")
    reply_on(client).json()


@pytest.mark.parametrize("by", ["finishing", "dying"])
def test_max_concurrency_holds_across_workers_and_one_frees_a_slot_for_another(wakegate, by):
    app = wakegate.add(max_concurrency=1)
    wakegate.run()
    (worker, first), (_, second) = client_at_each(wakegate, app, 2).items()
    with send(app, "/?wait_for=go", over=first):
        until(lambda: paths_seen(app))
        send(app, "/second", over=second)
        app.until(held=1, in_flight=1)
        wakegate.touch("go") if by == "finishing" else crash(worker.pid)
        assert reply_on(second).json()["path"] == "/second"


def test_a_request_in_one_worker_keeps_the_service_from_sleeping(wakegate):
    app = wakegate.add(idle={"idle_seconds": 1})
    wakegate.run()
    busy, quiet = client_at_each(wakegate, app, 2).values()
    send(app, "/?wait_for=go", over=busy)
    until(lambda: paths_seen(app))
    reply_on(send(app, over=quiet)).json()
    assert not select.select([busy], [], [], 1.5)[0] and not app.events("term")
    wakegate.touch("go")
    reply_on(busy).json()
    app.until("asleep")


def test_connections_wait_in_the_backlog_for_the_workers_that_replace_the_dead(wakegate):
    app = wakegate.add()
    _, gateway = wakegate.run_apart()
    with frozen(gateway.pid):
        for worker in wakegate.workers():
            crash(worker.pid)
        client = send(app, method="POST")
    reply_on(client).json()
    until(lambda: len(wakegate.workers()) == len(list(wakegate.state.glob("*/*.alive"))) == 2)
    act(wakegate, "sleep", app)


def test_without_policyd_a_replacement_leaves_the_traffic_to_a_worker_that_has_pools(wakegate):
    app = wakegate.add(idle={"wake_seconds": 1})
    policyd, _ = wakegate.run_apart()
    act(wakegate, "wake", app)
    crash(policyd.pid)
    doomed, survivor = wakegate.workers()
    crash(doomed.pid)
    until(lambda: any(w.net_connections("tcp") for w in set(wakegate.workers()) - {survivor}))
    with ExitStack() as stack:
        for _ in range(20):
            reply_on(write_on(stack.enter_context(app.socket()), app)).json()


def test_a_worker_that_hangs_is_passed_over_and_then_killed_and_replaced(wakegate):
    app = wakegate.add()
    wakegate.run()
    act(wakegate, "wake", app)
    hung, _ = wakegate.workers()
    with frozen(hung.pid), ExitStack() as stack:
        for _ in range(5):
            reply_on(write_on(stack.enter_context(app.socket()), app)).json()
        assert alive(hung.pid)
        until(lambda: not alive(hung.pid))
    assert f"worker {hung.pid} has hung" in wakegate.log()
    until(lambda: len(wakegate.workers()) == 2)
    act(wakegate, "sleep", app)


def test_a_killed_supervisor_leaves_no_worker_and_no_port_even_if_one_hangs(wakegate):
    _, gateway = wakegate.run_apart()
    workers = wakegate.workers()
    with frozen(workers[0].pid):
        crash(gateway.pid)
        until(lambda: not any(alive(worker.pid) for worker in workers))
    until(lambda: not accepts(wakegate.port))


def test_a_reload_changes_the_count_and_drops_nothing(wakegate):
    wakegate.config["gateway"]["drain_seconds"] = 0.1
    app, tcp = wakegate.add(), wakegate.add("tcp", protocol="tcp")
    wakegate.run()
    with Writes(app) as writes:
        wakegate.config["gateway"]["workers"] = 3
        wakegate.reload()
        streams = client_at_each(wakegate, tcp, 3).values()
        assert all(stream.recv(100) for stream in streams)
        wakegate.config["gateway"]["workers"] = 1
        wakegate.reload()
        writes.go_on(50)  # For longer than a drain.
        for stream in streams:
            with stream:
                stream.sendall(b"still here")
                assert stream.recv(100) == b"still here"
        until(lambda: len(wakegate.workers()) == 1)
        writes.go_on()
    assert "warning" not in wakegate.log()


def test_a_reload_can_widen_a_port_that_a_slower_worker_still_has(wakegate, meanwhile):
    app = wakegate.add()
    wakegate.run()
    wakegate.config["gateway"]["http"] = f"0.0.0.0:{app.port}"
    slow, quick = wakegate.workers()
    with frozen(slow.pid):
        reload = meanwhile(wakegate.reload)
        until(lambda: not quick.net_connections("tcp"))
    reload.result()
    app.request().json()
    assert "cannot listen" not in wakegate.log()


def test_a_port_that_leaves_the_file_is_closed_when_the_reload_returns(wakegate):
    wakegate.run()
    wakegate.config["gateway"]["http"] = f"127.0.0.1:{(port := free_port())}"
    wakegate.reload()
    assert accepts(port) and not accepts(wakegate.port)


def test_the_supervisor_loads_nothing_that_carries_traffic(wakegate):
    wakegate.run_apart()
    mapped = " ".join(region.path for region in wakegate.daemon("gateway").memory_maps())
    assert "wakegate-board" in mapped
    assert not [name for name in ("uvloop", "msgspec", "_ssl", "_asyncio") if name in mapped]
