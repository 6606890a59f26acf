"""The Docker or Podman of a host."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any

from hosts.host import PATIENCE_SECONDS, Host, HostError, wait_for

SOCKETS = {"docker": "/run/docker.sock", "podman": "/run/podman/podman.sock"}
_DAEMONS = {
    "docker": "dockerd --exec-opt native.cgroupdriver=cgroupfs --storage-driver overlay2",
    "podman": f"podman system service --time 0 unix://{SOCKETS['podman']}",
}
_PID, _LOG = "/run/engine.pid", "/var/log/engine.log"
_SECOND_LOOKS = (0, 0.05, 0.25, 1, 4)
"""The pause before each try. Podman answers 500 while a container is ending or being removed."""


class Engine:
    def __init__(self, host: Host) -> None:
        self._host, self.kind, self.socket = host, host.kind, SOCKETS[host.kind]

    def cli(self, *words: object, **options: Any) -> str:
        """Runs `docker` or `podman`, with the options of `Host.run`."""
        return self._host.run(self.kind, *words, **options)

    def get(self, path: str) -> Any:
        """The JSON at a path of its API."""
        for pause in _SECOND_LOOKS:
            time.sleep(pause)
            status, body = self.request("GET", path)
            if status != 500:
                break
        if status != 200:
            raise HostError(f"{self.kind} answered GET {path} with {status}: {body!r}")
        return json.loads(body)

    def request(
        self, method: str, path: str, seconds: float = PATIENCE_SECONDS
    ) -> tuple[int, bytes]:
        connection = HTTPConnection("engine")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(seconds)
            connection.sock.connect(str(self._host.path(self.socket)))
            connection.request(method, path)
            with connection.getresponse() as response:
                return response.status, response.read()

    def address(self, container: str) -> str:
        facts = self.get(f"/containers/{container}/json")
        return str(next(iter(facts["NetworkSettings"]["Networks"].values()))["IPAddress"])

    def log(self) -> str:
        return self._host.path(_LOG).read_text(errors="replace")

    def start(self) -> None:
        """Returns once the daemon answers."""
        self._host.path(self.socket).parent.mkdir(exist_ok=True)
        self._host.run("sh", "-c", f"setsid {_DAEMONS[self.kind]} >>{_LOG} 2>&1 & echo $! >{_PID}")
        wait_for(self._answers, f"{self.kind} to answer")

    def stop(self) -> None:
        """Docker stops its containers too. Podman's go on running."""
        self._signal("TERM")
        self.resume()
        wait_for(lambda: not self._alive(), f"{self.kind} to stop")

    def pause(self) -> None:
        """The daemon hangs: its socket takes connections, and nothing answers."""
        self._signal("STOP")
        wait_for(self._is_stopped, f"every thread of {self.kind} to stop")

    def resume(self) -> None:
        self._signal("CONT")

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Afterwards the daemon answers, and new containers, networks and volumes are gone."""
        before = self._inventory()
        try:
            yield
        finally:
            self.resume() if self._alive() else self.start()
            wait_for(lambda: not self._remove_all_but(before), "what was left over to be removed")

    def _remove_all_but(self, kept: set[str]) -> set[str]:
        """Gives what it found. The engine may refuse for now, or be making another container."""
        found = self._inventory() - kept
        for path in sorted(found):  # Containers sort first.
            if path.startswith("/containers"):
                # Podman would wait for it to stop. Either request may not apply.
                self.request("POST", f"{path}/unpause")
                self.request("POST", f"{path}/kill")
            self.request("DELETE", f"{path}?force=true")
        return found

    def _inventory(self) -> set[str]:
        return {
            *(f"/containers/{each['Id']}" for each in self.get("/containers/json?all=true")),
            *(f"/networks/{each['Name']}" for each in self.get("/networks")),
            *(f"/volumes/{each['Name']}" for each in self.get("/volumes")["Volumes"] or ()),
        }

    def _pid(self) -> int:
        return int(self._host.path(_PID).read_text())

    def _alive(self) -> bool:
        return self._host.path(f"/proc/{self._pid()}").exists()

    def _is_stopped(self) -> bool:
        try:
            threads = self._host.path(f"/proc/{self._pid()}/task").iterdir()
            return all("State:\tT" in (thread / "status").read_text() for thread in threads)
        except (FileNotFoundError, ProcessLookupError):  # One has just ended.
            return False

    def _signal(self, name: str) -> None:
        self._host.run("sh", "-c", f"kill -{name} {self._pid()}", code=None)

    def _answers(self) -> bool:
        if not self._alive():
            raise HostError(f"{self.kind} did not start:\n{self.log()[-4000:]}")
        try:
            return self.request("GET", "/_ping")[0] == 200
        except (FileNotFoundError, ConnectionError):
            return False
