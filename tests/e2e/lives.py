"""Acting on the daemons and the copies from outside, and judging how the copies lived."""

import itertools
import os
import selectors
import shlex
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from protocols.kernel import pidfd_open, pidfd_send_signal
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

APPS = Path(__file__).with_name("apps")


def crash(pid):
    """Returns once its last thread has ended, and so its sockets and locks are closed."""
    with os.fdopen(pidfd_open(pid)) as process, selectors.DefaultSelector() as selector:
        selector.register(process, selectors.EVENT_READ)
        pidfd_send_signal(process.fileno(), signal.SIGKILL)
        assert selector.select(CLIENT_SECONDS)


@contextmanager
def stranger_on(port):
    """Listens as another program would, and checks that nobody so much as connects."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        yield
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()[0].close()


def hooks_for(command, before=""):
    """The start hook leaves the command in the background."""
    scripts = {
        "start": f"{before}\n{shlex.join(command)} & echo $! > pid",
        "stop": "kill $(cat pid)",
        # Not by its command line, which is empty for a moment of its exec.
        "running": "grep -qs '^State:.[^ZX]' /proc/$(cat pid)/status || exit 1",
    }
    return {hook: ["sh", "-c", script] for hook, script in scripts.items()}


def act(wakegate, verb, service):
    """As `wakegate VERB NAME`, with no interpreter to start."""
    response = wakegate.api.post(f"services/{service.name}/{verb}")
    assert response.status_code == 200, response.text


def phases(service):
    return [copy["phase"] for copy in service.status()["copies"]]


def port_of_copy(service):
    (copy,) = service.status()["copies"]
    return int(copy["address"].rpartition(":")[2])


def assert_copies_took_turns(service):
    """Each copy of the recording app had exited before the next one started."""
    exits = {event["pid"]: event["at"] for event in service.events("exit")}
    for earlier, later in itertools.pairwise(service.events("start")):
        assert exits[earlier["pid"]] < later["at"]


def cold_and_after_a_sleep(wakegate, service):
    """Yields twice, each time with the service asleep and nothing running but the daemons.

    The second time comes when its own idle time has put it to sleep.
    """
    run = wakegate.daemon("run")
    daemons = {run, wakegate.daemon("policyd"), wakegate.daemon("gateway"), *wakegate.workers()}
    for sleeps in range(2):
        service.until("asleep")
        assert set(wakegate.processes()) == daemons
        yield sleeps
        woken = f"{service.name} is awake"
        until(lambda: wakegate.log().count(woken) > sleeps)  # noqa: B023
    assert "warning" not in wakegate.log()
