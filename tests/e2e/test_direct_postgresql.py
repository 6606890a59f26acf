"""Follows docs/guides/postgresql.md word for word, as an ordinary user."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from hosts.boot import CHECKOUT
from tests.support.needs import require
from tests.support.processes import kill_all, writing_into
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("bare")
GUIDE = (CHECKOUT / "docs/guides/postgresql.md").read_text()
SET_UP, USE = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
PSQL = "psql -h 127.0.0.1 -U postgres"


class Developer:
    def __init__(self, host, folder):
        self._host, self.folder = host, folder
        path = f"{Path(sys.executable).parent}:/usr/bin"
        self._login = {
            "user": "postgres",
            "cwd": folder,
            "env": {"PATH": path, "HOME": str(folder)},
        }

    def run(self, script, code=0):
        return self._host.run("bash", "-ec", script, code=code, **self._login)

    def spawn(self, script, **popen):
        return self._host.spawn("bash", "-ec", script, **self._login, **popen)

    def why(self):
        return " ".join(self.run("wakegate why postgresql", code=None).split())

    @contextmanager
    def session(self, command):
        with self.spawn(f"{command} -At", stdin=subprocess.PIPE, bufsize=1) as psql:
            psql.stdin.write("select 6 * 7;\n")
            assert psql.stdout.readline() == "42\n"
            yield

    def hurry(self, **seconds):
        file = self.folder / "postgresql.toml"
        text = (CHECKOUT / "config/examples" / file.name).read_text()
        for key, value in seconds.items():
            text = re.sub(f"(?m)^{key} = .*", f"{key} = {value}", text)
        file.write_text(f"{text}\n[limits]\nmin_idle_seconds = 1\n")
        self.run("wakegate reload")


@pytest.fixture
def developer(host):
    require("psql")
    folder = Path(host.run("mktemp", "--directory", user="postgres"))
    shutil.copy(CHECKOUT / "config/examples/postgresql.toml", folder)
    developer, log = Developer(host, folder), folder / "terminal"
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        stack.callback(lambda: kill_all(writing_into(folder)) or print(log.read_text()))
        terminal = stack.enter_context(log.open("w"))
        # bash gives its process to the last command, which so gets the signal.
        first = developer.spawn(SET_UP.strip(), stdout=terminal, stderr=terminal)
        stack.enter_context(first)
        stack.callback(first.send_signal, signal.SIGTERM)
        until(lambda: first.poll() is not None or "is listening" in log.read_text(), 90)
        assert first.poll() is None
        yield developer


def test_it_wakes_keeps_its_data_and_sleeps_once_no_client_needs_it(developer):
    assert "hello" in developer.run(USE)

    with developer.session("psql -h /tmp -p 15432 -U postgres"):
        with developer.session("psql -h 127.0.0.1 -p 15432 -U postgres"):
            developer.hurry(idle_seconds=1)
            until(lambda: "2 direct connections, from 127.0.0.1:" in developer.why())
        clause = "1 direct connection, from a client of '/tmp/.s.PGSQL.15432'"
        until(lambda: clause in developer.why())
    until(lambda: "asleep" in developer.why())

    developer.hurry(idle_seconds=1, close_quiet_after=4)  # A login that stalls is quiet too.
    with developer.session(PSQL):
        until(lambda: "asleep" in developer.why())
    assert "not properly shut down" not in developer.run("wakegate logs postgresql")


def test_a_client_is_held_while_the_database_accepts_tcp_and_still_recovers(developer):
    data = developer.folder / "data"
    (data / "recovery.signal").touch()
    with (data / "postgresql.auto.conf").open("a") as settings:
        waits = "until [ -e ../recovered ]; do sleep 0.05; done; false"
        settings.write(f"hot_standby = off\nrestore_command = '{waits}'\n")

    with developer.spawn(f"{PSQL} -Atc 'select 6 * 7'", stderr=subprocess.STDOUT) as client:
        until(lambda: "system is starting up" in developer.run(f"{PSQL} -p 15432 -l", code=None))
        until(lambda: "rejecting connections" in developer.why())
        assert client.poll() is None
        (developer.folder / "recovered").touch()
        assert client.stdout.read() == "42\n"
