"""policyd is killed in each phase of a copy's life, and the next one finishes what it began."""

import random
import time

import httpx
import pytest

from tests.e2e.clients import (
    Writes,
    fill_the_queue,
    hold,
    occupy,
    paths_seen,
    pid_in,
    reply_on,
    send,
    was_held,
)
from tests.e2e.lives import (
    act,
    assert_copies_took_turns,
    crash,
    phases,
    port_of_copy,
    stranger_on,
)
from tests.support.processes import alive
from tests.support.waiting import until


def test_a_copy_that_was_starting_is_adopted_and_serves_its_waiters(wakegate):
    app = wakegate.add(app={"start_when": "go"})
    policyd, _ = wakegate.run_apart()
    client = hold(app)
    (pid,) = until(app.running)
    crash(policyd.pid)
    wakegate.start("policyd")
    app.until("waking", held=1)
    wakegate.touch("go")
    assert pid_in(reply_on(client)) == pid
    assert len(app.events("start")) == 1


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_awake_traffic_is_neither_held_nor_failed_by_a_restart(wakegate, ending):
    app = wakegate.add(ready={"http": "/?wait_for=verdict", "timeout": 60})
    tcp = wakegate.add("tcp", protocol="tcp")
    wakegate.touch("verdict")
    policyd, _ = wakegate.run_apart()
    act(wakegate, "wake", app)
    with tcp.socket() as connection, Writes(app) as writes:
        assert [int(connection.recv(100))] == tcp.running()
        for _ in range(2):
            getattr(policyd, ending)()
            policyd.wait()
            writes.go_on()
            (wakegate.folder / "verdict").unlink()
            policyd = wakegate.start("policyd")
            tcp.until("awake", in_flight=1)
            writes.go_on()  # The gateway is back, and the copy's probe has yet to pass.
            wakegate.touch("verdict")
            app.until("awake")
            writes.go_on()
        connection.sendall(b"!")
        assert connection.recv(1) == b"!"
    assert not any(map(was_held, writes.replies))
    assert len(app.events("start")) == len(tcp.events("start")) == 1


def test_an_adopted_copy_is_kept_awake_by_an_old_request_and_then_sleeps(wakegate):
    app = wakegate.add(app={"forks": True}, idle={"idle_seconds": 1}, stop_seconds=0.2)
    policyd, _ = wakegate.run_apart()
    client = occupy(app, "answer")
    crash(policyd.pid)
    wakegate.start("policyd")
    app.until("awake", in_flight=1)
    time.sleep(1.3)
    assert not app.events("term")
    wakegate.touch("answer")
    pid = pid_in(reply_on(client))
    app.until("asleep")
    assert not alive(pid) and not alive(app.events("child")[0]["pid"])


@pytest.mark.parametrize("thaw", ["before the restart", "after the restart"])
def test_a_copy_that_was_being_sealed_serves_on(wakegate, meanwhile, thaw):
    app = wakegate.add()
    policyd, _ = wakegate.run_apart()
    pid = pid_in(app.request("/before"))
    app.until(in_flight=0, held=0)
    with wakegate.frozen_gateway():
        meanwhile(act, wakegate, "sleep", app)
        until(lambda: phases(app) == ["sealing"])
        crash(policyd.pid)
        if thaw == "after the restart":
            wakegate.start("policyd")
    client = send(app, "/after", "POST")
    if thaw == "before the restart":
        wakegate.start("policyd")
    assert pid_in(reply_on(client)) == pid
    act(wakegate, "sleep", app)
    assert paths_seen(app) == ["/before", "/after"]
    assert len(app.events("start")) == 1 and not app.running()


def test_a_drain_for_a_restart_is_finished_with_its_open_and_held_requests_served(
    wakegate, meanwhile
):
    app = wakegate.add()
    policyd, _ = wakegate.run_apart()
    old_request = occupy(app, "answer")
    (old,) = app.running()
    meanwhile(act, wakegate, "restart", app)
    until(lambda: "waits up to" in app.status()["why"])
    new_request = hold(app)
    crash(policyd.pid)
    wakegate.start("policyd")
    app.until("draining", in_flight=1, held=1)
    assert not app.events("term")
    wakegate.touch("answer")
    assert pid_in(reply_on(old_request)) == old
    assert [pid_in(reply_on(new_request))] == app.running() != [old]
    assert_copies_took_turns(app)


def test_a_drain_for_a_stop_is_finished_and_the_stop_holds(wakegate, meanwhile):
    app = wakegate.add(idle=False)
    policyd, _ = wakegate.run_apart()
    client = occupy(app, "answer")
    meanwhile(act, wakegate, "stop", app)
    app.until("draining")
    crash(policyd.pid)
    wakegate.start("policyd")
    until(lambda: "waits up to" in app.status()["why"])
    assert app.request().status == 503 and not app.events("term")
    wakegate.touch("answer")
    reply_on(client).json()
    app.until("stopped")
    wakegate.reload()
    assert app.request().status == 503
    assert len(app.events("start")) == 1 and not app.running()


def test_a_copy_that_was_stopping_gets_no_more_traffic_and_goes_before_the_next(
    wakegate, meanwhile
):
    app = wakegate.add(app={"exit_when": "go"}, stop_seconds=60)
    policyd, _ = wakegate.run_apart()
    old = pid_in(app.request())
    meanwhile(act, wakegate, "sleep", app)
    until(lambda: app.events("term"))
    crash(policyd.pid)
    client = send(app, method="POST")
    wakegate.start("policyd")
    app.until("draining", held=1)
    assert app.running() == [old]
    wakegate.touch("go")
    assert [pid_in(reply_on(client))] == app.running() != [old]
    assert_copies_took_turns(app)


def test_a_copy_that_ignored_the_signal_is_killed_by_the_next_policyd(wakegate, meanwhile):
    app = wakegate.add(app={"exit_when": "never", "forks": True}, stop_seconds=2)
    policyd, _ = wakegate.run_apart()
    pid = pid_in(app.request())
    meanwhile(act, wakegate, "sleep", app)
    until(lambda: app.events("term"))
    crash(policyd.pid)
    wakegate.start("policyd")
    app.until("asleep")
    assert not alive(pid) and not alive(app.events("child")[0]["pid"])


def test_one_lone_request_wakes_a_service_just_before_or_after_a_restart(wakegate):
    early, late = wakegate.add("early"), wakegate.add("late")
    policyd, _ = wakegate.run_apart()
    crash(policyd.pid)
    client = send(early, method="POST")
    wakegate.start("policyd")
    assert [pid_in(late.request(method="POST"))] == late.running()
    assert [pid_in(reply_on(client))] == early.running()


def test_without_policyd_a_sleeping_service_gets_503_when_the_wait_is_over(wakegate):
    app = wakegate.add(idle={"wake_seconds": 1})
    policyd, _ = wakegate.run_apart()
    crash(policyd.pid)
    refusal = app.request()
    assert refusal.status == 503 and int(refusal.headers["Retry-After"]) > 0
    assert "cannot be woken now" in refusal.headers["Proxy-Status"]


def test_a_copy_that_died_meanwhile_is_replaced_and_a_stranger_on_its_port_gets_nothing(wakegate):
    app = wakegate.add(idle={"max_requests": 1})
    policyd, _ = wakegate.run_apart()
    dead, port = pid_in(app.request()), port_of_copy(app)
    crash(policyd.pid)
    crash(dead)
    client = fill_the_queue(app)
    with stranger_on(port):
        wakegate.start("policyd")
        assert [pid_in(reply_on(client))] == app.running()


def test_the_file_is_applied_to_copies_that_ran_while_it_changed(wakegate):
    same, changed, removed = map(wakegate.add, ["same", "changed", "removed"])
    policyd, _ = wakegate.run_apart()
    before = {service: pid_in(service.request()) for service in (same, changed, removed)}
    crash(policyd.pid)
    changed.table["env"] = {"VERSION": "2"}
    del wakegate.config["services"]["removed"]
    wakegate.write()
    wakegate.start("policyd")
    until(lambda: not alive(before[changed]) and not alive(before[removed]))
    assert pid_in(same.request()) == before[same]
    changed.request().json()
    assert [start["env"].get("VERSION") for start in changed.events("start")] == [None, "2"]
    assert removed.request().status == 404


def test_kills_at_any_moment_of_constant_swaps_lose_no_write_and_leak_no_copy(wakegate, meanwhile):
    services = [wakegate.add(name, app={"exit_seconds": 0.03}) for name in ("one", "two")]
    policyd, _ = wakegate.run_apart()
    chance = random.Random(0)

    def restart_for_ever(service):
        while True:
            act(wakegate, "restart", service)

    with Writes(services[0]) as one, Writes(services[1]) as two:
        for _ in range(6):
            restarts = [meanwhile(restart_for_ever, service) for service in services]
            time.sleep(chance.uniform(0.05, 0.5))
            crash(policyd.pid)
            assert all(isinstance(r.exception(), httpx.TransportError) for r in restarts)
            policyd = wakegate.start("policyd")
            one.go_on(1)
            two.go_on(1)
    for service in services:
        act(wakegate, "sleep", service)
        assert_copies_took_turns(service)
    assert len(wakegate.processes()) == 3  # policyd, the supervisor and its worker.
