"""Copies that do not start, die, or fall ill."""

import math
import time

from tests.e2e.clients import hold, paths_seen, pid_in, reply_on
from tests.e2e.lives import crash, phases
from tests.support.waiting import until


def test_a_failed_start_fails_its_waiters_without_their_waiting_it_out(wakegate):
    failing = {"start_when": "go", "start_fails": 3}
    web = wakegate.add("web", app=failing, idle={"wake_seconds": 120})
    tcp = wakegate.add("tcp", app=failing, idle={"wake_seconds": 120}, protocol="tcp")
    wakegate.run()
    clients = [hold(web, behind=others) for others in range(3)]
    with tcp.socket() as connection:
        tcp.until(held=1)
        wakegate.touch("go")
        assert connection.recv(1) == b""
    for refusal in map(reply_on, clients):
        assert (refusal.status, refusal.headers["Cache-Control"]) == (503, "no-store")
        assert "failed to start" in refusal.headers["Proxy-Status"]
        assert "cannot start today" not in f"{refusal.headers}{refusal.body}"
    assert "exited with code 3: cannot start today" in web.until("failed")["why"]


def test_failed_starts_back_off_and_retry_after_tells_the_time_left(wakegate):
    app = wakegate.add(app={"start_fails": 3})
    wakegate.run()
    refusals = []

    def knock():
        asked, refusal = time.monotonic(), app.request()
        assert refusal.status == 503
        hint, starts = int(refusal.headers["Retry-After"]), len(app.events("start"))
        refusals.append((starts, asked, hint, time.monotonic()))
        return starts

    until(lambda: knock() == 3)
    began = [start["at"] for start in app.events("start")]
    assert began[1] - began[0] >= 1 and began[2] - began[1] >= 2
    failed_by = {}
    for starts, asked, hint, answered in refusals:
        # The start failed at some moment between its beginning and the first refusal after it.
        pause = 2 ** (starts - 1)
        earliest, latest = began[starts - 1] + pause, failed_by.setdefault(starts, answered) + pause
        assert earliest - answered <= hint <= min(math.ceil(latest - asked), pause)


def test_a_client_that_obeys_retry_after_finds_a_mended_app(wakegate):
    app = wakegate.add()
    app.table["command"] = ["sh", "-c", 'test -e mended && exec "$@"', "sh", *app.app_command()]
    wakegate.run()
    refusal = app.request()
    assert refusal.status == 503
    wakegate.touch("mended")
    time.sleep(int(refusal.headers["Retry-After"]))
    assert [pid_in(app.request())] == app.running()


def test_a_copy_that_is_not_ready_in_start_seconds_has_failed_and_is_stopped(wakegate):
    app = wakegate.add(app={"start_when": "never"}, start_seconds=1)
    wakegate.run()
    assert "failed to start" in app.request().headers["Proxy-Status"]
    assert "was not ready within 1 s" in app.until("failed", copies=[])["why"]
    assert not app.running()


def test_a_sleeping_service_whose_copy_dies_is_asleep_and_its_children_are_gone(wakegate):
    app = wakegate.add(app={"forks": True}, stop_seconds=0.2)
    wakegate.run()
    before = set(wakegate.processes())
    pid = pid_in(app.request())
    until(lambda: app.events("child"))
    crash(pid)
    app.until("asleep")
    assert set(wakegate.processes()) == before
    assert pid_in(app.request()) != pid


def test_a_write_sent_the_moment_its_copy_has_died_is_served_by_the_next(wakegate):
    app = wakegate.add()
    wakegate.run()
    writes = [f"/{number}" for number in range(8)]
    for path in writes:
        crash(pid_in(app.request(path, "POST")))
    assert paths_seen(app) == writes


def test_a_write_that_kills_its_copy_gets_502_and_is_not_sent_again(wakegate):
    app = wakegate.add(idle=False)
    wakegate.run()
    first = pid_in(app.request("/warm"))
    assert app.request("/?exit=1", "POST").status == 502
    until(lambda: app.running() not in ([], [first]))  # It never sleeps, so it needs no traffic.
    app.request("/after").json()
    assert paths_seen(app) == ["/warm", "/?exit=1", "/after"]


def test_a_copy_that_fails_its_probe_gets_nothing_until_it_passes_again(wakegate):
    wakegate.touch("well")
    probe = {"http": "/healthz", "period": 0.05}
    app = wakegate.add(app={"healthy_when": "well"}, ready=probe)
    wakegate.run()
    pid = pid_in(app.request("/well"))
    (wakegate.folder / "well").unlink()
    until(lambda: phases(app) == ["checking"])
    client = hold(app, "/ill")
    assert paths_seen(app) == ["/well"]
    wakegate.touch("well")
    assert pid_in(reply_on(client)) == pid
