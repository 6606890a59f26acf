"""Sleep comes when nothing is open, loses nothing, and takes the whole process tree."""

import random
import socket
import time

from tests.e2e.clients import occupy, paths_seen, pid_in, reply_on, send, was_held
from tests.e2e.lives import act, assert_copies_took_turns, phases
from tests.support.processes import alive
from tests.support.waiting import until

DROWSY = {"idle_seconds": 1}


def test_hundreds_of_writes_right_around_the_idle_time_are_each_seen_once(wakegate):
    idle, writes = 0.02, [f"/{number}" for number in range(300)]
    app = wakegate.add(own_port=True)
    flags = [f"--listen=127.0.0.1:{app.port}", f"--idle={idle}s"]
    wakegate.start("run", *flags, "--", *app.app_command())
    chance, pause, pid = random.Random(0), idle, None
    with app.connection() as kept:
        for path in writes:
            reply = app.request(path, "POST", b"data", over=chance.choice([kept, None]))
            # The pause homes in on the moment of sleep, wherever this machine's load puts it.
            pause *= 1.05 if pid_in(reply) == pid else 0.85
            pid = pid_in(reply)
            time.sleep(pause + chance.uniform(0, 0.002))
    assert paths_seen(app) == writes
    assert 30 < len(app.events("start")) < 270
    assert_copies_took_turns(app)


def test_a_request_that_races_a_seal_puts_off_the_sleep(wakegate, meanwhile):
    app, racing = wakegate.add(), "/?wait_for=answer"
    wakegate.run()
    with app.connection() as kept:
        pid = pid_in(app.request("/before", over=kept))
        app.until(in_flight=0, held=0)
        with wakegate.frozen_gateway():
            send(app, racing, "POST", over=kept.sock)
            sleep = meanwhile(act, wakegate, "sleep", app)
            until(lambda: phases(app) == ["sealing"])
        app.until("awake", in_flight=1)
        wakegate.touch("answer")
        assert pid_in(reply_on(kept.sock)) == pid
    sleep.result()
    assert paths_seen(app) == ["/before", racing] and not app.running()


def test_an_open_request_and_a_silent_tcp_connection_keep_their_services_awake(wakegate):
    web, tcp = wakegate.add("web", idle=DROWSY), wakegate.add("tcp", protocol="tcp", idle=DROWSY)
    wakegate.run()
    with occupy(web, "answer") as request, tcp.socket() as connection:
        assert [int(connection.recv(100))] == tcp.running()
        time.sleep(1.5)
        ended = time.monotonic()
        wakegate.touch("answer")
        reply_on(request).json()
    for service in (web, tcp):
        service.until("asleep")
        (term,) = service.events("term")
        assert term["at"] - ended >= 1


def test_an_idle_client_connection_stays_open_through_a_sleep_and_ends_it(wakegate):
    app = wakegate.add(idle=DROWSY)
    wakegate.run()
    with app.connection() as kept:
        first = pid_in(app.request(over=kept))
        kept.auto_open = False
        app.until("asleep")
        time.sleep(1)
        reply = app.request(method="POST", over=kept)
        assert pid_in(reply) != first and was_held(reply)


def test_probes_and_status_neither_keep_a_service_awake_nor_wake_it(wakegate):
    app = wakegate.add(idle=DROWSY, ready={"http": "/?print=probed%0A", "period": 0.05})
    wakegate.run()
    app.request().json()
    app.until("asleep")  # This asks for the status all the while.
    assert wakegate.cli("logs", "app").stdout.count("probed") > 1
    for words in (["status"], ["status", "app"], ["why", "app"]):
        assert "asleep" in wakegate.cli(*words).stdout
    assert len(app.events("start")) == 1 and not app.running()


def test_requests_that_reach_no_service_wake_nothing(wakegate):
    app = wakegate.add()
    wakegate.run()
    assert app.request(headers={"Host": "elsewhere.test"}).status == 404
    assert (
        app.request(headers={"Content-Length": "1", "Transfer-Encoding": "chunked"}).status == 400
    )
    with app.socket() as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: app.test\r\n")
        client.shutdown(socket.SHUT_WR)
        client.recv(4096)
    time.sleep(0.3)  # Time in which to start it by mistake.
    assert app.status()["state"] == "asleep" and "waking" not in wakegate.log()


def test_an_app_that_forks_and_ignores_sigterm_is_wholly_gone_after_stop_seconds(wakegate):
    app = wakegate.add(app={"forks": True, "exit_when": "mercy"}, stop_seconds=1)
    wakegate.run()
    pid = pid_in(app.request())
    (child,) = until(lambda: app.events("child"))
    asked = time.monotonic()
    act(wakegate, "sleep", app)
    assert time.monotonic() - asked >= 1
    assert not alive(pid) and not alive(child["pid"])
    assert pid_in(app.request()) != pid
    wakegate.touch("mercy")
