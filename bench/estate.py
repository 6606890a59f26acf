"""An installation with one app and any number of previews, which can be started many times."""

import json
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from bench import client, proxies
from bench.apps import instant
from bench.counters import await_rest
from bench.failure import Failure
from bench.programs import ENVIRONMENT, PATIENCE_SECONDS, WAKEGATE
from hosts.engine import Engine
from hosts.host import here
from policyd.docker import OWNER_LABEL
from wakegate import failures
from wakegate.client import Client
from wakegate.endpoints import Local

UPS_AT_ONCE = 4


class CatchingUp(NamedTuple):
    first_wake_ms: float
    seconds: float


class Estate:
    def __init__(self, folder: Path, app: Sequence[str]) -> None:
        self.count = 0
        self._folder, self._state = folder, proxies.state_in(folder)
        self._call = partial(proxies.call_api, self._state)
        image = {"image": instant.IMAGE, "port": instant.IMAGE_PORT}
        previews = {"host": host_of("{name}")}
        self._services = {
            "app": {"command": app, "hosts": [client.HOST], **proxies.sleepy()},
            "blog": {
                "hosts": ["blog.example.com"],
                "previews": previews,
                **image,
                **proxies.sleepy(),
            },
        }

    @contextmanager
    def restarted(self) -> Iterator[tuple[proxies.Wakegate, CatchingUp]]:
        """Runs it, wakes a preview at once, and waits until it is at rest."""
        with self.running() as wakegate:
            began = time.monotonic()
            first_wake_ms = self.wake_ms(wakegate, self.count // 2)
            self.settle(wakegate)
            yield wakegate, CatchingUp(first_wake_ms, time.monotonic() - began)

    def running(self) -> AbstractContextManager[proxies.Wakegate]:
        return proxies.wakegate_with(self._services, self._folder)

    def bring_up(self, count: int) -> None:
        """Through the API. Each is started, passes its probe, and is put to sleep."""
        with ThreadPoolExecutor(UPS_AT_ONCE) as pool:
            list(pool.map(self._up, range(self.count, count)))
        self.count = count

    def multiply(self, count: int) -> None:
        """While it is stopped: stores the first preview under more names."""
        with closing(sqlite3.connect(self._state.journal)) as database, database:
            query = "SELECT record FROM projects WHERE name = ?"
            record = json.loads(database.execute(query, [f"blog.{name_of(0)}"]).fetchone()[0])
            for name in map(name_of, range(self.count, count)):
                record["preview"]["name"] = name
                row = f"blog.{name}", json.dumps(record)
                database.execute("INSERT INTO projects VALUES (?, ?)", row)
        self.count = count

    def start_seconds(self) -> float:
        """While it is stopped: from policyd's spawn until its API tells of a preview."""
        options = f"--state-dir={self._state.path}", "policyd"
        command = [WAKEGATE, *options, f"--config={self._folder / 'wakegate.toml'}"]
        began = time.monotonic()
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as policyd:
            try:
                while policyd.poll() is None and time.monotonic() < began + PATIENCE_SECONDS:
                    with suppress(failures.Unreachable, failures.NoAnswer):
                        Client(Local(self._state)).status(f"blog.{name_of(self.count - 1)}")
                        return time.monotonic() - began
                    time.sleep(0.01)
            finally:
                policyd.terminate()
        raise Failure(f"policyd did not start with {self.count} previews")

    def wake_ms(self, wakegate: proxies.Wakegate, number: int) -> float:
        """A cold request to a preview, which is then put to sleep again."""
        began = time.monotonic()
        page = client.get(wakegate.port, "/", {"Host": host_of(name_of(number))})
        took = 1000 * (time.monotonic() - began)
        if page != instant.PAGE:
            raise Failure(f"a preview answered {page[:100]!r}")
        self._sleep(number)
        return took

    def settle(self, wakegate: proxies.Wakegate) -> None:
        """Waits until policyd has had each preview's container from the engine."""
        await_rest(wakegate.pids, self._has_containers)

    def check_asleep(self) -> None:
        previews = self._call("GET", "projects/blog/previews")["previews"]
        others = [each for each in previews if each["state"] != "asleep"]
        if others or len(previews) != self.count:
            raise Failure(f"{len(previews)} of {self.count} previews; not asleep: {others[:3]}")

    def _has_containers(self) -> bool:
        """policyd also rests while the engine makes one. The project itself has one too."""
        host = here()
        assert host
        installation = json.loads((self._state.path / "images.json").read_bytes())["installation"]
        filters = quote(json.dumps({"label": [f"{OWNER_LABEL}={installation}"]}))
        return len(Engine(host).get(f"/containers/json?all=1&filters={filters}")) > self.count

    def _up(self, number: int) -> None:
        path = f"projects/blog/previews/{name_of(number)}"
        operation = self._call("PUT", path, {"image": instant.IMAGE})["operation"]
        while not operation["finished_at"]:
            awaited = f"{path}/operations/{operation['id']}?wait=5"
            operation = self._call("GET", awaited)["operation"]
        if operation["status"] != "succeeded":
            raise Failure(f"preview {name_of(number)} did not come up: {operation['message']}")
        self._sleep(number)

    def _sleep(self, number: int) -> None:
        self._call("POST", f"services/blog.{name_of(number)}/sleep")


def name_of(number: int) -> str:
    return f"pr-{number}"


def host_of(name: str) -> str:
    return f"{name}.blog.example.com"
