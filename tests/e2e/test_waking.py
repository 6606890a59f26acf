"""Traffic is held until a copy can truly serve it."""

import os
import socket
import sys
import time

import pytest

from tests.e2e.clients import hold, paths_seen, pid_in, reply_on, send, was_held
from tests.e2e.lives import APPS, act, assert_copies_took_turns, port_of_copy, stranger_on
from tests.support.needs import lacking, require
from tests.support.ports import free_port
from tests.support.waiting import until


def test_a_crowd_shares_one_start_and_only_it_is_told_of_the_wait(wakegate):
    app = wakegate.add(app={"start_when": "go"})
    wakegate.run()
    clients = [send(app, f"/{number}", "POST") for number in range(50)]
    app.until("waking", held=50)
    wakegate.touch("go")
    replies = [reply_on(client) for client in clients]
    assert [reply.json()["path"] for reply in replies] == [f"/{n}" for n in range(50)]
    assert all(map(was_held, replies)) and not was_held(app.request())
    assert len(app.events("start")) == 1


def test_a_request_that_comes_while_the_copy_exits_is_served_by_the_next(wakegate):
    app = wakegate.add(app={"exit_when": "go"}, idle={"idle_seconds": 1}, stop_seconds=60)
    wakegate.run()
    leaving = pid_in(app.request("/first"))
    until(lambda: app.events("term"))
    client = hold(app, "/second")
    time.sleep(0.5)  # Time in which to start a second copy by mistake.
    assert app.running() == [leaving]
    wakegate.touch("go")
    assert pid_in(reply_on(client)) != leaving
    assert paths_seen(app) == ["/first", "/second"]
    assert_copies_took_turns(app)


def test_after_a_start_longer_than_the_idle_time_sleep_comes_an_idle_time_after_the_reply(wakegate):
    app = wakegate.add(app={"start_seconds": 1.3}, idle={"idle_seconds": 1})
    wakegate.run()
    pid = pid_in(app.request())
    (term,) = until(lambda: app.events("term"))
    (request,) = app.events("request")
    assert term["pid"] == pid and term["at"] - request["at"] >= 1


def test_a_start_goes_on_after_its_waiter_has_been_turned_away(wakegate):
    app = wakegate.add(app={"start_when": "go"}, idle={"wake_seconds": 1})
    wakegate.run()
    asked = time.monotonic()
    refusal = app.request("/too-early", "POST")
    assert time.monotonic() - asked >= 0.99  # The gateway's timers are in whole milliseconds.
    assert refusal.status == 503 and int(refusal.headers["Retry-After"]) > 0
    wakegate.touch("go")
    app.until("awake")
    assert [pid_in(app.request("/retry"))] == [start["pid"] for start in app.events("start")]
    assert paths_seen(app) == ["/retry"]


def test_a_forwarder_that_accepts_before_the_app_listens_is_not_ready(wakegate):
    app = wakegate.add()
    forwarder = [sys.executable, str(APPS / "forwarder.py"), str(free_port())]
    app.table["command"] = forwarder + app.app_command(start_when="go")
    wakegate.run()
    client = hold(app)
    until(lambda: wakegate.api.get("services/app/logs").text.count("hung up") >= 3)
    app.until("waking", held=1)
    wakegate.touch("go")
    assert [pid_in(reply_on(client))] == app.running()


def test_early_bytes_and_a_half_close_are_held_until_the_command_probe_passes(wakegate):
    db = wakegate.add(protocol="tcp", ready={"command": ["test", "-e", "recovered"]})
    wakegate.run()
    with db.socket() as client, client.makefile("rb") as answer:
        client.sendall(b"log in")
        client.shutdown(socket.SHUT_WR)
        until(lambda: "command exited 1" in db.status()["why"])  # So its port is open.
        db.until("waking", held=1)
        assert not db.events("data")
        wakegate.touch("recovered")
        assert answer.read() == b"%d\nlog in" % db.running()[0]


def test_a_stranger_on_the_last_copys_port_gets_nothing_even_from_an_old_connection(wakegate):
    app = wakegate.add()
    wakegate.run()
    with app.connection() as old:
        first = pid_in(app.request(over=old))
        port = port_of_copy(app)
        act(wakegate, "sleep", app)
        with stranger_on(port):
            assert first != pid_in(app.request(over=old)) == pid_in(app.request())


@pytest.mark.parametrize("stranger_comes", ["before the start", "during the start"])
def test_a_stranger_on_a_fixed_port_fails_the_start_and_gets_nothing(wakegate, stranger_comes):
    port = free_port()
    app = wakegate.add(app={"start_when": "go"}, port=port)
    wakegate.run()
    with app.socket() as client:
        if stranger_comes == "during the start":
            send(app, over=client)
            until(app.running)
        with stranger_on(port):
            if stranger_comes == "before the start":
                send(app, over=client)
            assert reply_on(client).status == 503
            assert f"port {port}: another program listens" in app.until("failed", copies=[])["why"]
    assert not app.running()
    wakegate.touch("go")
    until(lambda: app.request().status == 200)


def test_time_spent_held_counts_against_no_other_limit(wakegate):
    wakegate.config["gateway"] |= {"head_seconds": 1, "keepalive_seconds": 1}
    app = wakegate.add(app={"start_when": "go"}, idle={"wake_seconds": 4, "idle_seconds": 1})
    wakegate.run()
    client = hold(app, "/?wait_for=answer")
    wait_is_over = time.monotonic() + 4
    time.sleep(1.2)
    wakegate.touch("go")
    until(lambda: time.monotonic() > wait_is_over + 0.2)
    wakegate.touch("answer")
    assert pid_in(reply_on(client)) == app.events("start")[0]["pid"]


def test_500_held_requests_all_succeed_at_an_app_that_takes_10_at_a_time(wakegate):
    app = wakegate.add(
        command=[require("node"), str(APPS / "server.cjs")],
        ready={"command": ["test", "-e", "go"]},
        max_concurrency=10,
        idle={"max_requests": 500},
    )
    wakegate.run()
    clients = [send(app, "/batch", "POST") for _ in range(500)]
    app.until("waking", held=500)
    wakegate.touch("go")
    assert [reply_on(client).status for client in clients] == [200] * 500


def test_one_services_full_queue_is_nothing_to_the_others(wakegate):
    full = wakegate.add("full", app={"start_when": "go"}, idle={"max_requests": 3})
    other = wakegate.add("other", idle={"max_requests": 3})
    wakegate.run()
    clients = [hold(full, "/held", behind=others) for others in range(3)]
    refusal = full.request("/excess")
    assert refusal.status == 503 and "connection_limit_reached" in refusal.headers["Proxy-Status"]
    assert [other.request().status for _ in range(5)] == [200] * 5
    wakegate.touch("go")
    assert [reply_on(client).status for client in clients] == [200] * 3
    assert paths_seen(full) == ["/held"] * 3


def test_a_copy_may_listen_on_ipv6_loopback(wakegate):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        lacking("there is no IPv6 loopback")
    app = wakegate.add(app={"host": "::1"})
    wakegate.run()
    assert [pid_in(app.request())] == app.running()
    assert app.status()["copies"][0]["address"].startswith("[::1]:")


def test_a_copy_gets_its_own_variables_and_none_of_policyds(wakegate):
    wakegate.env["SECRET"] = "for policyd alone"
    app = wakegate.add(env={"MODE": "prod"})
    wakegate.run()
    app.request().json()
    env = app.events("start")[0]["env"]
    assert (env["MODE"], env["PATH"]) == ("prod", os.environ["PATH"])
    assert not env.keys() & {"SECRET", "WAKEGATE_STATE_DIR", "NOTIFY_SOCKET"}
