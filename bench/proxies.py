"""Running Wakegate for an app, which is a command that listens on $PORT."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w
import trustme

from bench.client import HOST
from bench.failure import Failure
from bench.programs import LOOPBACK, WAKEGATE, free_port, output_of, scratch, serving
from wakegate import failures
from wakegate.client import Client
from wakegate.endpoints import Local
from wakegate.state import StateFolder

Tables = Mapping[str, Mapping[str, object]]
"""Of the file, by name."""


@dataclass
class Proxy:
    port: int
    pids: list[int]
    """All of its processes, and none of the app's."""
    relay_pids: list[int]
    """Those that carry the traffic."""


@dataclass
class Wakegate(Proxy):
    tls_port: int
    command: list[str]
    file: Path
    state: StateFolder
    log: Path

    @property
    def supervisor_pid(self) -> int:
        return self.pids[0]

    @property
    def policyd_pid(self) -> int:
        return self.pids[1]

    def do(self, *arguments: str) -> str:
        return output_of([*self.command, *arguments])

    def put_to_sleep(self, service: str = "app") -> None:
        """Through the API, as a command would take longer than the wake."""
        call_api(self.state, "POST", f"services/{service}/sleep")

    def reload_with(self, services: Tables) -> None:
        tables = tomllib.loads(self.file.read_text()) | {"services": services}
        self.file.write_text(tomli_w.dumps(tables))
        self.do("reload")

    def reload_keys(self, **tables: Mapping[str, object]) -> None:
        """The other keys of these tables stay."""
        file = tomllib.loads(self.file.read_text())
        file |= {name: {**file.get(name, {}), **keys} for name, keys in tables.items()}
        self.file.write_text(tomli_w.dumps(file))
        self.do("reload")


def state_in(folder: Path) -> StateFolder:
    return StateFolder(folder / "state")


def call_api(
    state: StateFolder, method: str, path: str, body: dict[str, Any] | None = None
) -> dict[str, Any]:
    """It waits however long that takes."""
    try:
        return Client(Local(state)).call(method, path, tick=lambda: None, body=body)
    except failures.Failure as failure:
        raise Failure(f"{method} {path}: {failure}") from None


def wakegate(app: Sequence[str]) -> AbstractContextManager[Wakegate]:
    """With default settings, and the app asleep."""
    return wakegate_for({"command": app})


def sleepy(**idle: object) -> dict[str, object]:
    """The keys that let a service sleep."""
    return {"stateless": True, "idle": {"enabled": True, "no_background_work": True, **idle}}


def sleepers(count: int) -> dict[str, Mapping[str, object]]:
    """Services that are never woken."""
    names = (f"other{number}" for number in range(count))
    return {name: {"command": ["false"], "hosts": [f"{name}.test"], **sleepy()} for name in names}


@contextmanager
def wakegate_for(
    runtime: Mapping[str, object],
    mode: str = "stop",
    beside: Tables | None = None,
    program: str = WAKEGATE,
) -> Iterator[Wakegate]:
    """`runtime` has the keys that say what runs the app."""
    with scratch() as folder:
        certificate = certificate_in(folder)
        tls = {"cert": certificate, "key": certificate}
        service = {"hosts": [HOST], "tls": tls, "redirect": False, **sleepy(mode=mode), **runtime}
        with wakegate_with({"app": service, **(beside or {})}, folder, program) as running:
            yield running


@contextmanager
def wakegate_for_tcp(upstream: str, direct: bool) -> Iterator[Wakegate]:
    """Its `port` is the service's, on every address."""
    port = free_port()
    service = {"listen": f":{port}", "protocol": "tcp", "upstream": [upstream], "direct": direct}
    with scratch() as folder, wakegate_with({"app": service}, folder) as running:
        yield replace(running, port=port)


@contextmanager
def wakegate_with(
    services: Tables, folder: Path, program: str = WAKEGATE, tables: Tables | None = None
) -> Iterator[Wakegate]:
    """`tables` are the file's others."""
    port, tls_port = free_port(), free_port()
    ports = {"http": f"{LOOPBACK}:{port}", "https": f"{LOOPBACK}:{tls_port}"}
    file, log = folder / "wakegate.toml", folder / "wakegate.log"
    tables = tables or {}
    edge = {**ports, **tables.get("gateway", {})}
    file.write_text(tomli_w.dumps({**tables, "gateway": edge, "services": services}))
    state = state_in(folder)
    command = [program, f"--state-dir={state.path}"]
    with serving([*command, "run", f"--config={file}"], tls_port, log) as supervisor:
        # policyd's children are left out: they are copies, and commands that soon end.
        policyd, gateway = sorted(
            supervisor.children(), key=lambda each: "gateway" in each.cmdline()
        )
        relays = [process.pid for process in (gateway, *gateway.children(recursive=True))]
        pids = [supervisor.pid, policyd.pid, *relays]
        yield Wakegate(port, pids, relays, tls_port, command, file, state, log)


def certificate_in(folder: Path) -> str:
    """A file with a P-256 key and its certificate."""
    path = str(folder / "certificate.pem")
    trustme.CA().issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(path)
    return path
