"""A temporary folder with a file, a state folder, and the real `wakegate` running on them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import tomli_w

from tests.support.ports import free_port
from tests.support.processes import frozen, kill_all, workers_of, writing_into
from tests.support.service import CLIENT_SECONDS, Service
from tests.support.waiting import until

COMMAND = [sys.executable, "-P", "-m", "wakegate"]
FAREWELL_SECONDS = 5
_SLEEPS = {"enabled": True, "no_background_work": True, "idle_seconds": 600}


class Installation:
    def __init__(self):
        # Not pytest's tmp_path: that can be too long for a client of the API's socket.
        self.folder = Path(tempfile.mkdtemp(prefix="wakegate-test-")).resolve()
        self.file = self.folder / "wakegate.toml"
        self.state = self.folder / "state"
        self.port = free_port()
        self.config = {
            "gateway": {"http": f"127.0.0.1:{self.port}"},
            "limits": {"min_idle_seconds": 1},
            "services": {},
        }
        unwanted = ("NOTIFY_SOCKET", "STATE_DIRECTORY", "NO_COLOR", "PYTHONUNBUFFERED")
        unwanted += ("WAKEGATE_URL", "WAKEGATE_TOKEN", "WAKEGATE_CA")  # They name a real server.
        self.env = {name: value for name, value in os.environ.items() if name not in unwanted} | {
            "WAKEGATE_STATE_DIR": str(self.state),
            "XDG_STATE_HOME": str(self.folder / "xdg"),
            "TERM": "xterm",
        }
        self.api = httpx.Client(
            transport=httpx.HTTPTransport(uds=str(self.state / "api.sock"), verify=False),
            base_url="http://policyd/api/v1",
            headers={"Connection": "close"},
            timeout=CLIENT_SECONDS,
            trust_env=False,
        )
        self._log = self.folder / "daemons.log"
        self._log.touch()
        self._spawned = []

    def add(self, name="app", *, app=None, idle=None, own_port=False, **keys):
        """Declares a service; `keys` go into its table.

        Unless they name a command or an upstream, it runs the recording app with the options `app`.
        It sleeps after ten minutes, unless `idle` has other keys or is False.
        It is reached as NAME.test, or on a port of its own, as TCP always is.
        """
        tcp = keys.get("protocol") == "tcp"
        service = Service(self, name, free_port() if own_port or tcp else self.port)
        table = {"stateless": True}
        if service.port != self.port:
            table["listen"] = f"127.0.0.1:{service.port}"
        elif keys.get("kind") != "worker":
            table["hosts"] = [service.host]
        if "upstream" not in keys:
            table["command"] = service.app_command(**({"tcp": True} if tcp else {}), **app or {})
        if idle is not False:
            table["idle"] = _SLEEPS | (idle or {})
        self.config["services"][name] = table | keys
        return service

    def write(self):
        draft = self.file.with_suffix(".draft")
        draft.write_text(tomli_w.dumps(self.config))
        draft.replace(self.file)

    def touch(self, name):
        """Makes a file that the recording app may be waiting for."""
        (self.folder / name).touch()

    def run(self):
        """`wakegate run`, once it is up."""
        self.write()
        return self.start("run")

    def run_apart(self):
        """(policyd, gateway), each on its own, once they are up."""
        self.write()
        return self.start("policyd"), self.start("gateway")

    def reload(self, code=0):
        self.write()
        return self.cli("reload", code=code)

    def start(self, *arguments, **popen):
        """Spawns a daemon, and waits until it says that it is ready."""
        with _Notices(self.folder / f"notify-{len(self._spawned)}.sock") as notices:
            env = self.env | {"NOTIFY_SOCKET": notices.getsockname()}
            process = self.spawn(*arguments, env=env, **popen)
            until(lambda: notices.ready() or process.poll() is not None)
        assert process.poll() is None, self.log()
        return process

    def spawn(self, *arguments, **popen):
        """Starts `wakegate` with its output going to `log`, and does not wait."""
        with self._log.open("ab") as log:
            defaults = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL}
            defaults |= {"stdout": log, "stderr": log, "start_new_session": True}
            process = subprocess.Popen([*COMMAND, *map(str, arguments)], **defaults | popen)
        self._spawned.append(process)
        return process

    def cli(self, *arguments, code=0, **popen):
        """Runs `wakegate` to its end, and checks the exit code unless `code` is None."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.spawn(*arguments, **pipes | popen)
        output, errors = process.communicate(timeout=CLIENT_SECONDS)
        assert "Traceback" not in str(errors), errors
        assert code is None or process.returncode == code, (output, errors)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def daemon(self, verb):
        """The psutil.Process of policyd or the gateway, if one is running."""
        found = {}
        for process in self.processes():
            with suppress(psutil.Error):
                words = process.cmdline()
                is_ours = words[: len(COMMAND)] == COMMAND and "--upgrade" not in words
                if is_ours and verb in words[len(COMMAND) :][:2]:
                    found[process.pid] = process, process.ppid()
        # Until its exec, a child has the command line of its parent.
        return next((process for process, parent in found.values() if parent not in found), None)

    def workers(self):
        """The gateway's workers. The gateway's `daemon` is their supervisor."""
        return workers_of(self.daemon("gateway"))

    def frozen_gateway(self):
        """With its supervisor, which would kill a worker that is silent for long."""
        return frozen(self.daemon("gateway").pid, *(worker.pid for worker in self.workers()))

    def processes(self):
        """All that lives of this installation: daemons, copies and their children."""
        return writing_into(self.folder)

    def log(self):
        return self._log.read_text(errors="replace")

    def close(self):
        """Ends its processes, removes its folder, and gives what the daemons logged."""
        self.api.close()
        running = [process for process in self._spawned if process.poll() is None]
        for process in running:
            # policyd alone would leave its copies, and their cgroups, behind.
            process.send_signal(signal.SIGUSR1 if "policyd" in process.args else signal.SIGTERM)
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(FAREWELL_SECONDS)
        for process in self._spawned:
            with process:
                process.kill()
        until(lambda: kill_all(left := self.processes()) or not left)
        log = self.log()
        shutil.rmtree(self.folder)
        return log


class _Notices(socket.socket):
    """The manager's end of sd_notify."""

    def __init__(self, path):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.bind(str(path))

    def ready(self):
        with suppress(BlockingIOError):
            return self.recv(4096) == b"READY=1"
        return False
