"""policyd is killed at each step of an operation, and the next one sees it through.

Each step lasts for as long as a file is missing, the journal refuses, or the gateway is stopped.
"""

import itertools
import sqlite3
from collections import defaultdict
from contextlib import closing
from types import SimpleNamespace

import pytest

from policyd.runtimes.meter import Meter
from tests.e2e.clients import Writes, occupy, pid_in, reply_on, was_held
from tests.e2e.lives import assert_copies_took_turns, crash, phases
from tests.support.needs import lacking
from tests.support.ports import free_port
from tests.support.processes import alive
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

GATES = ("migrate", "listen", "exit")
MIGRATION = ["sh", "-c", 'echo $$ >> "migrated-$VERSION"; until [ -e migrate ]; do sleep .02; done']


class Project:
    """The recording app, whose release command, start and exit each wait for one of the GATES."""

    def __init__(self, wakegate, copies, **keys):
        self.wakegate = wakegate
        self.app = wakegate.add(
            app={"start_when": "listen", "exit_when": "exit"},
            copies=copies,
            scaling={"singleton_schedules": True},
            idle={"enabled": False, "wake_seconds": 120},
            env={"VERSION": "1"},
            drain_seconds=120,
            stop_seconds=120,
            **keys,
        )
        self.open(*GATES)
        self._keys = itertools.count()

    def run_apart(self):
        self.policyd, _ = self.wakegate.run_apart()
        return self.once_ready()

    def once_ready(self):
        until(lambda: phases(self.app) == ["ready"] * self.app.table["copies"])
        until(lambda: (self.view()["operation"] or {"finished_at": True})["finished_at"])
        self.first_copies = set(self.app.running())
        return self

    def open(self, *gates):
        for gate in gates:
            self.wakegate.touch(gate)

    def shut(self, gate):
        (self.wakegate.folder / gate).unlink()

    def view(self):
        return self.wakegate.api.get("projects/app/scaling").json()

    def ask(self, method, route, **body):
        body |= {"expected_revision": self.view()["revision"]}
        body |= {"idempotency_key": f"key-{next(self._keys)}"}
        self._asked = method, f"projects/app/{route}", body
        self._identity = self.ask_again()["id"]

    def ask_again(self):
        method, path, body = self._asked
        response = self.wakegate.api.request(method, path, json=body)
        assert response.status_code == 202, response.text
        return response.json()["operation"]

    def operation(self):
        path = f"projects/app/operations/{self._identity}"
        return self.wakegate.api.get(path).json()["operation"]

    def until(self, **fields):
        until(lambda: fields.items() <= self.operation().items())

    def outcome(self):
        """A client that saw no answer asks again, and must be told of the same operation."""
        until(lambda: self.operation()["finished_at"])
        operation = self.operation()
        assert self.ask_again() == operation
        return operation["status"], operation["message"]

    def kill_policyd(self):
        crash(self.policyd.pid)

    def start_policyd(self):
        self.policyd = self.wakegate.start("policyd")

    def replace_policyd(self):
        self.kill_policyd()
        self.start_policyd()

    def migrations(self, version):
        """The pid of each run of the release command."""
        file = self.wakegate.folder / f"migrated-{version}"
        return [*map(int, file.read_text().split())] if file.exists() else []

    def writes(self):
        def numbered(kind):
            return [event for event in self.app.events(kind) if "/write/" in event["path"]]

        return Writes(self.app, seen_by=[SimpleNamespace(events=numbered)])

    def occupy_every_copy(self):
        """Gives the sockets of writes that stay open until the file `answer` exists."""
        clients = []

        def all_are_occupied():
            clients.append(occupy(self.app, f"answer&number={len(clients)}"))
            waiting = (e for e in self.app.events("request") if "wait_for" in e["path"])
            return {event["pid"] for event in waiting} == self.first_copies

        until(all_are_occupied)
        return clients

    def assert_pool(self, copies, version="1"):
        """Those copies are ready, and nothing else lives but the daemons."""
        wakegate, view = self.wakegate, self.view()
        living = [start for start in self.app.events("start") if alive(start["pid"])]
        assert sorted(map(place_of, living)) == [(version, index) for index in range(copies)]
        assert [replica["ready"] for replica in view["replicas"]] == [True] * copies
        assert view["desired_copies"] == view["applied_copies"] == copies
        daemons = [*map(wakegate.daemon, ("run", "policyd", "gateway")), *wakegate.workers()]
        others = {process.pid for process in wakegate.processes() if process not in daemons}
        assert others == {start["pid"] for start in living}

    def assert_no_copy_was_doubled(self):
        exits = {event["pid"]: event["at"] for event in self.app.events("exit")}
        by_place = defaultdict(list)
        for start in self.app.events("start"):
            by_place[place_of(start)].append(start)
        for starts in by_place.values():
            assert all(exits[a["pid"]] < b["at"] for a, b in itertools.pairwise(starts))


def place_of(start):
    return start["env"]["VERSION"], int(start["env"]["WAKEGATE_REPLICA_INDEX"])


# Each of these makes the request, replaces policyd at one step, and lets the operation go on.


def while_pending(project, ask):
    """Nothing of the app's is awaited this early, so the journal is made to refuse what follows."""
    with closing(sqlite3.connect(project.wakegate.state / "journal.db")) as journal:
        journal.execute(
            "CREATE TRIGGER hold BEFORE UPDATE ON operations BEGIN SELECT RAISE(ABORT, 'held'); END"
        )
        ask()
        assert project.operation()["status"] == "pending"
        project.kill_policyd()
        journal.execute("DROP TRIGGER hold")
    project.start_policyd()


def while_new_copies_start(project, ask):
    project.shut("listen")
    ask()
    until(lambda: set(project.app.running()) - project.first_copies)
    project.replace_policyd()
    assert not project.operation()["finished_at"]
    project.open("listen")


def before_the_gateway_knows(project, ask):
    """The new copies are ready, and a release has just switched."""
    project.shut("listen")
    ask()
    until(lambda: set(project.app.running()) - project.first_copies)
    with project.wakegate.frozen_gateway():
        project.open("listen")
        if project.operation()["kind"] == "release":
            project.until(step="drain")
        until(lambda: phases(project.app).count("ready") == project.view()["desired_copies"])
        assert not project.operation()["finished_at"]
        project.kill_policyd()
    project.start_policyd()


def while_old_copies_drain(project, ask):
    clients = project.occupy_every_copy()
    ask()
    until(lambda: "draining" in phases(project.app))
    project.replace_policyd()
    until(lambda: project.app.status()["in_flight"] >= len(clients))  # The gateway is back.
    assert "draining" in phases(project.app) and not project.operation()["finished_at"]
    assert not project.app.events("term")
    project.open("answer")
    assert {pid_in(reply_on(client)) for client in clients} == project.first_copies


def while_old_copies_stop(project, ask):
    project.shut("exit")
    ask()
    until(lambda: project.app.events("term"))
    project.replace_policyd()
    assert not project.operation()["finished_at"]
    project.open("exit")


def see_through(project, kill, method, route, **body):
    """Under steady writes, which it gives back."""
    with project.writes() as writes:
        writes.go_on(1)
        kill(project, lambda: project.ask(method, route, **body))
        assert project.outcome() == ("succeeded", "")
        writes.go_on()
    return writes


@pytest.mark.parametrize(
    ("before", "after", "kill"),
    [
        (1, 3, while_pending),
        (1, 3, while_new_copies_start),
        (1, 3, before_the_gateway_knows),
        (3, 1, while_old_copies_drain),
        (3, 1, while_old_copies_stop),
    ],
)
def test_a_scaling_is_finished_with_no_copy_started_twice(wakegate, before, after, kill):
    project = Project(wakegate, before).run_apart()
    writes = see_through(project, kill, "PUT", "scaling", copies=after)
    project.assert_pool(after)
    assert len(project.app.events("start")) == 3
    assert not any(map(was_held, writes.replies))


def resized(wakegate, kill, cpu_millicores):
    """Two copies, from 64 to 96 MiB, and from no limit on CPU to that one."""
    project = Project(wakegate, 2, memory_mb=64).run_apart()
    if "not enforced" in (limits := project.view()["replicas"][0]["runtime"]["limits"]):
        lacking(f"it needs a writable cgroup: {limits}")
    sizes = {"current_memory_mb": 64, "memory_mb": 96}
    sizes |= {"current_cpu_millicores": None, "cpu_millicores": cpu_millicores}
    see_through(project, kill, "POST", "resize", acknowledge_disruption=True, **sizes)
    project.assert_pool(2)
    for pid in project.app.running():
        assert Meter(pid, "wakegate-").limits() == (96, cpu_millicores)
    return project


def test_a_resize_in_place_is_finished_with_the_same_copies(wakegate):
    project = resized(wakegate, while_pending, cpu_millicores=None)
    assert set(project.app.running()) == project.first_copies


@pytest.mark.parametrize("kill", [while_new_copies_start, while_old_copies_drain])
def test_a_resize_that_needs_new_copies_replaces_each_once(wakegate, kill):
    project = resized(wakegate, kill, cpu_millicores=300)
    assert len(project.app.events("start")) == 4


def releasable(wakegate, fixed_port=False):
    keys = {"copies": 1, "port": free_port()} if fixed_port else {"copies": 2}
    return Project(wakegate, release_command=MIGRATION, **keys)


@pytest.mark.parametrize("fixed_port", [False, True], ids=["overlapping", "fixed_port"])
@pytest.mark.parametrize(
    "kill",
    [
        while_pending,
        while_new_copies_start,
        before_the_gateway_knows,
        while_old_copies_drain,
        while_old_copies_stop,
    ],
)
def test_a_release_is_finished_and_its_command_is_run_once(wakegate, kill, fixed_port):
    project = releasable(wakegate, fixed_port).run_apart()
    writes = see_through(project, kill, "POST", "releases", env={"VERSION": "2"})
    project.assert_pool(len(project.first_copies), version="2")
    project.assert_no_copy_was_doubled()
    assert len(project.migrations("1")) == len(project.migrations("2")) == 1
    if fixed_port:
        assert_copies_took_turns(project.app)
    else:
        assert not any(map(was_held, writes.replies))


@pytest.mark.parametrize(
    ("fixed_port", "outlasts"),
    [(False, True), (True, True), (False, False)],
    ids=["overlapping", "fixed_port", "ended_without_policyd"],
)
def test_a_release_command_of_unknown_outcome_is_not_run_again_until_someone_asks(
    wakegate, fixed_port, outlasts
):
    project = releasable(wakegate, fixed_port).run_apart()
    copies = len(project.first_copies)
    with project.writes() as writes:
        project.shut("migrate")
        project.ask("POST", "releases", env={"VERSION": "2"})
        (command,) = until(lambda: project.migrations("2"))
        project.kill_policyd()
        if outlasts:
            project.start_policyd()
            project.until(status="unknown")
            assert "is unknown" in wakegate.cli("deploy", "app", code=1).stderr
            assert alive(command)
            project.open("migrate")
        else:
            project.open("migrate")
            until(lambda: not alive(command))
            project.start_policyd()
        status, message = project.outcome()
        assert status == "failed" and "outcome is not known" in message
        project.once_ready().assert_pool(copies, version="1")
        assert len(project.app.events("start")) == copies and project.migrations("2") == [command]

        project.ask("POST", "releases", env={"VERSION": "2"})
        assert project.outcome() == ("succeeded", "")
        writes.go_on()
    project.assert_pool(copies, version="2")
    assert len(project.migrations("2")) == 2


def test_nor_is_that_of_a_changed_file_however_often_policyd_starts(wakegate):
    project = releasable(wakegate).run_apart()
    project.shut("migrate")
    project.app.table["env"] = {"VERSION": "2"}
    wakegate.write()
    wakegate.spawn("reload")
    (command,) = until(lambda: project.migrations("2"))
    with project.writes() as writes:
        project.replace_policyd()
        project.replace_policyd()
        project.open("migrate")
        until(lambda: project.view()["operation"]["status"] == "failed")
        project.replace_policyd()
        project.once_ready().assert_pool(2, version="1")
        writes.go_on()
    assert project.migrations("2") == [command] and len(project.app.events("start")) == 2


def stop_and_find_nothing_left(wakegate, run):
    run.terminate()
    assert run.wait(CLIENT_SECONDS) == 0
    assert not wakegate.processes()


@pytest.mark.parametrize("fixed_port", [False, True], ids=["overlapping", "fixed_port"])
def test_run_stopped_amid_a_release_leaves_no_process_and_the_next_finishes_it(
    wakegate, fixed_port
):
    project, run = releasable(wakegate, fixed_port), wakegate.run()
    project.once_ready().shut("listen")
    project.ask("POST", "releases", env={"VERSION": "2"})
    until(lambda: set(project.app.running()) - project.first_copies)
    stop_and_find_nothing_left(wakegate, run)
    project.open("listen")
    wakegate.run()
    assert project.outcome() == ("succeeded", "")
    project.assert_pool(len(project.first_copies), version="2")
    assert pid_in(project.app.request()) in project.app.running()
    assert len(project.migrations("2")) == 1


def test_run_stopped_amid_a_release_command_leaves_no_process_and_the_next_does_not_repeat_it(
    wakegate,
):
    project = releasable(wakegate)
    project.app.table["stop_seconds"] = 1  # What the command is given to finish in.
    run = wakegate.run()
    project.once_ready().shut("migrate")
    project.ask("POST", "releases", env={"VERSION": "2"})
    (command,) = until(lambda: project.migrations("2"))
    stop_and_find_nothing_left(wakegate, run)
    wakegate.run()
    assert project.outcome()[0] == "failed"
    project.once_ready().assert_pool(2, version="1")
    assert project.migrations("2") == [command]
