"""A daemon may open nothing more."""

import resource
import socket
from contextlib import contextmanager

import psutil

from tests.e2e.api import ok
from tests.e2e.clients import reply_on, send
from tests.e2e.lives import crash
from tests.faults.watching import logged, undisturbed
from tests.support.waiting import until


@contextmanager
def without_descriptors(pid):
    process = psutil.Process(pid)
    soft, hard = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (3, hard))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_policyd_ends_no_copy_for_it_and_catches_up_afterwards(wakegate, steady):
    steady.table["ready"] = {"http": "/", "period": 0.1, "failures": 3}
    asleep = wakegate.add("asleep")
    idle, dying = wakegate.add("idle", idle={"idle_seconds": 1}), wakegate.add("dying", idle=False)
    policyd, _ = wakegate.run_apart()
    with undisturbed(steady), socket.socket(socket.AF_UNIX) as command:
        dead = dying.request().json()["pid"]
        busy = send(idle, "/?wait_for=answer")
        idle.until("awake", in_flight=1)
        with without_descriptors(policyd.pid):
            command.connect(str(wakegate.state / "api.sock"))
            command.sendall(b"GET /api/v1/services HTTP/1.0\r\n\r\n")
            wakegate.touch("answer")
            reply_on(busy).json()
            crash(dead)
            assert asleep.request().status == 503
            # By then some ten probes could not be made.
            logged(wakegate, "idle is awake: it is idle, and sleeps unless")
            assert wakegate.log().count("no file descriptor is left (the limit is 3)") == 1
        assert reply_on(command).status == 200
        until(lambda: asleep.request().status == 200)
        assert dying.request().json()["pid"] != dead
        idle.until("asleep")
        assert not idle.running()
    assert "Too many open files" in wakegate.log() and policyd.poll() is None


def test_the_gateway_serves_its_open_connections_and_new_ones_wait(wakegate, steady):
    wakegate.run_apart()
    (worker,) = wakegate.workers()
    with steady.connection() as kept:
        steady.request(over=kept).json()
        with without_descriptors(worker.pid):
            waiting = send(steady)
            while "cannot accept connections for now: Too many open files" not in wakegate.log():
                steady.request(over=kept).json()
            steady.request(over=kept).json()
            ok(wakegate.api.post("reload"))
    reply_on(waiting).json()
    assert wakegate.workers() == [worker] and len(steady.events("start")) == 1
