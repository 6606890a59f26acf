"""The state folder is on a small disk of its own, which something else fills."""

import os
from contextlib import closing, suppress

import pytest

from policyd.store import StoreError
from policyd.store.warden import open_sound
from tests.e2e.api import make_token
from tests.e2e.lives import act, crash
from tests.faults.watching import logged, problems, undisturbed
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("bare")


class Disk:
    def __init__(self, state):
        self._filler, self.reserve = state / "filler", state / "journal.reserve"

    def fill(self):
        with suppress(OSError), self._filler.open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(65536))

    def free(self, size):
        os.truncate(self._filler, self._filler.stat().st_size - size)

    def empty(self):
        self._filler.unlink()


@pytest.fixture
def disk(wakegate, host):
    wakegate.state.mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", wakegate.state)
    yield Disk(wakegate.state)
    host.run("umount", "--lazy", wakegate.state)


def test_services_go_on_waking_and_stopping_and_status_tells_of_it(wakegate, steady, disk):
    app = wakegate.add()
    policyd, _ = wakegate.run_apart()
    with undisturbed(steady):
        until((wakegate.state / "journal.snapshot").exists)
        for _ in range(12):  # More than the reserve has shares.
            disk.fill()
            app.request().json()
            act(wakegate, "sleep", app)
        act(wakegate, "stop", app)
        until(lambda: "is full" in problems(wakegate))
        crash(policyd.pid)
        disk.fill()
        wakegate.start("policyd")
        assert app.status()["state"] == "stopped"
        disk.empty()
        until(lambda: not problems(wakegate))
    assert disk.reserve.stat().st_size == 2**20 and not list(wakegate.state.glob("damaged-*"))


def test_both_daemons_start_on_a_full_disk(wakegate, steady, disk):
    run = wakegate.run()
    until(disk.reserve.exists)
    run.terminate()
    run.wait()
    for lock in wakegate.state.rglob("*.lock"):
        lock.unlink()
    disk.fill()
    wakegate.run()
    steady.request().json()
    assert f"the disk of {wakegate.state} is full" in wakegate.cli("status").stderr


def test_with_the_reserve_spent_a_wake_fails_at_once_until_there_is_room(wakegate, steady, disk):
    app = wakegate.add()
    wakegate.run()
    with undisturbed(steady):
        until((wakegate.state / "journal.snapshot").exists)
        disk.fill()
        os.truncate(disk.reserve, 0)
        disk.fill()
        token = {"name": "x" * 60, "role": "operator"}
        until(lambda: "disk is full" in wakegate.api.post("tokens", json=token).text)
        refusal = until(lambda: (reply := app.request()).status == 503 and reply)
        assert int(refusal.headers["Retry-After"]) > 0 and "disk is full" in app.status()["why"]
        wakegate.add("added")
        disk.fill()
        wakegate.reload()
        logged(wakegate, "cannot save the routes for now: No space left on device")
        disk.empty()
        until(lambda: b"added.test" in (wakegate.state / "gateway/routes.json").read_bytes())
        until(lambda: app.request().status == 200)
        make_token(wakegate, "owner")
        until(lambda: not problems(wakegate))


def test_wherever_a_repair_runs_out_of_room_nothing_is_lost(wakegate, disk):
    path = wakegate.state / "journal.db"
    with closing(open_sound(path)) as journal:
        journal.save_discovered("{}")
        journal.run("INSERT INTO projects VALUES ('spoilt', '[]')")
    disk.fill()
    while not list(wakegate.state.glob("damaged-*")):
        disk.free(32768)
        with suppress(StoreError):
            open_sound(path).close()
    disk.empty()
    with closing(open_sound(path)) as journal:
        assert journal.discovered() == "{}" and journal.run("SELECT * FROM projects") == []


def test_a_first_start_on_a_full_disk_fails_in_one_line(wakegate, steady, disk):
    wakegate.write()
    disk.fill()
    (line,) = wakegate.cli("run", code=1).stderr.splitlines()
    assert f"the disk of {wakegate.state} is full" in line
    disk.empty()
    wakegate.run()
    steady.request().json()
