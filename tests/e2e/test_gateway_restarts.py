"""Gateways that die, come back, or are out of policyd's sight."""

import time

import pytest

from tests.e2e.clients import fill_the_queue, occupy, paths_seen, pid_in, reply_on, send, was_held
from tests.e2e.lives import act, crash
from tests.support.ports import accepts
from tests.support.waiting import until

AWAY = "a gateway is alive but not connected"


@pytest.mark.parametrize("order", [("policyd", "gateway"), ("gateway", "policyd")], ids="-".join)
def test_the_daemons_start_in_either_order_at_first_and_after_both_were_killed(wakegate, order):
    app = wakegate.add()
    wakegate.write()

    def start_both():
        first = wakegate.spawn(order[0])
        until(lambda: holds_its_lock(wakegate, order[0]))
        second = wakegate.start(order[1])
        until(lambda: accepts(app.port))
        return first, second

    daemons = start_both()
    pid = pid_in(app.request())
    for daemon in daemons:
        crash(daemon.pid)
    start_both()
    assert pid_in(app.request()) == pid
    act(wakegate, "sleep", app)
    assert not app.running()


def holds_its_lock(wakegate, verb):
    daemon = wakegate.daemon(verb)
    return daemon and any(file.path.endswith(".lock") for file in daemon.open_files())


def test_a_restarted_gateway_reopens_its_ports_but_sends_nothing_until_policyd_vouches(wakegate):
    web = wakegate.add("web", idle={"max_requests": 1})
    tcp = wakegate.add("tcp", protocol="tcp")
    daemons = wakegate.run_apart()
    pid = pid_in(web.request("/before"))
    act(wakegate, "wake", tcp)
    for daemon in daemons:
        crash(daemon.pid)
    wakegate.spawn("gateway")
    until(lambda: wakegate.log().count("gateway listening on") == 4)
    with tcp.socket() as connection, connection.makefile("rb") as answer:
        connection.sendall(b"early\n")
        client = fill_the_queue(web)
        time.sleep(0.3)  # Time in which to pass them on by mistake.
        assert paths_seen(web) == ["/before"] and not tcp.events("data")
        wakegate.start("policyd")
        reply = reply_on(client)
        assert pid_in(reply) == pid and was_held(reply)
        assert [int(answer.readline())] == tcp.running() and answer.readline() == b"early\n"


@pytest.mark.parametrize("then", ["returns", "dies"])
def test_a_gateway_that_is_away_blocks_sleep_until_it(wakegate, then):
    app = wakegate.add(idle={"idle_seconds": 1})
    policyd, gateway = wakegate.run_apart()
    with occupy(app, "answer") as client:
        with wakegate.frozen_gateway():
            crash(policyd.pid)
            wakegate.start("policyd")
            app.until("awake")
            time.sleep(1.3)
            assert AWAY in app.status()["why"] and not app.events("term")
            if then == "dies":
                crash(gateway.pid)
        wakegate.touch("answer")
        if then == "returns":
            reply_on(client).json()
        app.until("asleep")
    assert not app.running()


def test_a_gateway_that_is_away_blocks_a_drain_past_its_deadline(wakegate, meanwhile):
    app = wakegate.add(drain_seconds=0.1)
    policyd, _ = wakegate.run_apart()
    app.request().json()
    with wakegate.frozen_gateway():
        crash(policyd.pid)
        wakegate.start("policyd")
        stop = meanwhile(act, wakegate, "stop", app)
        app.until("draining")
        time.sleep(0.5)
        assert AWAY in app.status()["why"] and not app.events("term")
    stop.result()
    assert not app.running()


def test_what_a_dead_gateway_had_open_or_held_keeps_nothing_awake(wakegate):
    app = wakegate.add(idle={"idle_seconds": 1}, max_concurrency=1)
    _, gateway = wakegate.run_apart()
    with occupy(app, "never"), send(app):
        app.until(in_flight=1, held=1)
        crash(gateway.pid)
        app.until("asleep", in_flight=0, held=0)
    wakegate.start("gateway")
    assert app.request().status == 200
