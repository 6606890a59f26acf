"""Everything dies, and strangers get the pids that the state folder knows."""

import json
import sqlite3
import subprocess
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from policyd.runtimes.process import Process
from tests.e2e.lives import port_of_copy, stranger_on
from tests.support.processes import kill_all
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("bare")
BOOT_ID = "/proc/sys/kernel/random/boot_id"
NOTES_SIGNALS = "for s in HUP INT TERM USR1 USR2 CONT; do trap 'echo $s' $s; done; echo up; read x"


def take_pid(stack, last_pid, pid):
    """By the leader of a session, as a copy is, which prints any signal that it gets."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    until(lambda: not Path(f"/proc/{pid}").exists())
    last_pid.write_text(str(pid - 1))
    stranger = stack.enter_context(subprocess.Popen(["sh", "-c", NOTES_SIGNALS], **pipes))
    assert (stranger.pid, stranger.stdout.readline()) == (pid, b"up\n")
    return stranger


@pytest.fixture
def last_pid(host, tmp_path):
    """Sets the next pid of the host's own namespace. The host's /proc/sys may not be written."""
    host.run("mount", "-t", "proc", "proc", tmp_path)
    yield tmp_path / "sys/kernel/ns_last_pid"
    host.run("umount", tmp_path)


def reboot(stack, host, wakegate, pid):
    """The worst case: the stranger has also started at the same tick of its boot as the copy."""
    (boot_id := wakegate.folder / "boot_id").write_text(str(uuid.uuid4()))
    host.run("mount", "--bind", boot_id, BOOT_ID)
    stack.callback(host.run, "umount", BOOT_ID)
    with closing(sqlite3.connect(wakegate.state / "journal.db")) as journal, journal:
        (record,) = journal.execute("SELECT record FROM copies").fetchone()
        same_tick = json.loads(record) | {"started": Process.with_pid(pid).started}
        journal.execute("UPDATE copies SET record = ?", [json.dumps(same_tick)])


@pytest.mark.parametrize("what", ["the machine", "a container"])
def test_after_a_restart_no_stranger_is_adopted_or_signalled(
    wakegate, steady, host, last_pid, what
):
    daemons = wakegate.run_apart()
    copy, port = steady.request().json()["pid"], port_of_copy(steady)
    pids = sorted(process.pid for process in wakegate.processes())
    kill_all(wakegate.processes())
    for daemon in daemons:
        daemon.wait()
    with ExitStack() as stack, stranger_on(port):
        strangers = [take_pid(stack, last_pid, pid) for pid in pids]
        if what == "the machine":
            reboot(stack, host, wakegate, copy)
        assert "no gateway" in wakegate.cli("gateway", "--upgrade", code=None).stderr
        wakegate.cli("policyd", "--stop-copies")
        run = wakegate.run()
        assert steady.request().json()["pid"] not in pids
        run.terminate()
        assert run.wait() == 0
        assert [stranger.poll() for stranger in strangers] == [None] * len(pids)
        assert [stranger.communicate()[0] for stranger in strangers] == [b""] * len(pids)
