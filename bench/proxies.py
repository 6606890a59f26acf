"""Wakegate and HAProxy, set up to do the same job for one app.

The app is a command that listens on $PORT. Each proxy comes with a new instance of it.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import tomli_w
import trustme

from bench import cores
from bench.client import HOST
from bench.programs import LOOPBACK, WAKEGATE, free_port, output_of, scratch, serving

Services = Mapping[str, Mapping[str, object]]
"""Their tables in the file, by name."""

HAPROXY_CONFIG = """\
global
    nbthread 1
    # Idle connections to the app may take a fifth of the descriptors, so leave plenty.
    maxconn 1500

defaults
    mode http
    option http-keep-alive
    timeout connect 5s
    timeout http-request 30s
    timeout client 10m
    timeout server 10m

frontend edge
    bind {loopback}:{port}
    bind {loopback}:{tls_port} ssl crt {certificate} alpn h2,http/1.1
    use_backend app if {{ req.hdr(host),field(1,:) -i {host} }}

backend app
    http-reuse always
    http-request del-header X-Forwarded-For
    option forwardfor
    http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]
    http-request set-header X-Forwarded-Host %[req.hdr(host)]
    server app {loopback}:{app_port} proto {app_protocol}
"""


@dataclass
class Proxy:
    port: int
    tls_port: int
    pids: list[int]
    """All of its processes, and none of the app's."""
    relay_pids: list[int]
    """Those that carry the traffic."""


@dataclass
class Wakegate(Proxy):
    command: list[str]
    file: Path

    def do(self, *arguments: str) -> str:
        return output_of([*self.command, *arguments])

    def put_to_sleep(self) -> None:
        self.do("sleep", "app")

    def reload_with(self, services: Services) -> None:
        tables = tomllib.loads(self.file.read_text()) | {"services": services}
        self.file.write_text(tomli_w.dumps(tables))
        self.do("reload")

    def reload_keys(self, **tables: Mapping[str, object]) -> None:
        """The other keys of these tables stay."""
        file = tomllib.loads(self.file.read_text())
        file |= {name: {**file.get(name, {}), **keys} for name, keys in tables.items()}
        self.file.write_text(tomli_w.dumps(file))
        self.do("reload")


def wakegate(
    app: Sequence[str], core: int | None = None, grpc: bool = False
) -> AbstractContextManager[Wakegate]:
    """With default settings, and the app asleep."""
    return wakegate_for({"command": app, "protocol": "grpc" if grpc else "http"}, core)


@contextmanager
def wakegate_for(
    runtime: Mapping[str, object],
    core: int | None = None,
    mode: str = "stop",
    beside: Services | None = None,
) -> Iterator[Wakegate]:
    """`runtime` has the keys that say what runs the app."""
    with scratch() as folder:
        certificate = _certificate(folder)
        service = {
            **runtime,
            "hosts": [HOST],
            "tls": {"cert": certificate, "key": certificate},
            "redirect": False,
            "stateless": True,
            "idle": {"enabled": True, "no_background_work": True, "mode": mode},
        }
        with wakegate_with({"app": service, **(beside or {})}, folder, core) as running:
            yield running


@contextmanager
def wakegate_for_tcp(upstream: str, direct: bool) -> Iterator[Wakegate]:
    """Its `port` is the service's, on every address."""
    port = free_port()
    service = {"listen": f":{port}", "protocol": "tcp", "upstream": [upstream], "direct": direct}
    with scratch() as folder, wakegate_with({"app": service}, folder) as running:
        yield replace(running, port=port)


@contextmanager
def wakegate_with(services: Services, folder: Path, core: int | None = None) -> Iterator[Wakegate]:
    port, tls_port = free_port(), free_port()
    ports = {"http": f"{LOOPBACK}:{port}", "https": f"{LOOPBACK}:{tls_port}"}
    file = folder / "wakegate.toml"
    file.write_text(tomli_w.dumps({"gateway": ports, "services": services}))
    command = [WAKEGATE, f"--state-dir={folder / 'state'}"]
    with serving(cores.on(core, [*command, "run", f"--config={file}"]), tls_port) as supervisor:
        # policyd's children are left out: they are copies, and commands that soon end.
        policyd, gateway = sorted(
            supervisor.children(), key=lambda each: "gateway" in each.cmdline()
        )
        relays = [process.pid for process in (gateway, *gateway.children(recursive=True))]
        pids = [supervisor.pid, policyd.pid, *relays]
        yield Wakegate(port, tls_port, pids, relays, command, file)


@contextmanager
def haproxy(app: Sequence[str], core: int | None = None, grpc: bool = False) -> Iterator[Proxy]:
    app_port = free_port()
    with scratch() as folder, serving(app, app_port):
        port, tls_port, file = free_port(), free_port(), folder / "haproxy.cfg"
        file.write_text(
            HAPROXY_CONFIG.format(
                loopback=LOOPBACK,
                port=port,
                tls_port=tls_port,
                certificate=_certificate(folder),
                host=HOST,
                app_port=app_port,
                app_protocol="h2" if grpc else "h1",
            )
        )
        with serving(cores.on(core, ["haproxy", "-db", "-f", str(file)]), port) as process:
            yield Proxy(port, tls_port, [process.pid], [process.pid])


def _certificate(folder: Path) -> str:
    """A file with a P-256 key and its certificate."""
    path = str(folder / "certificate.pem")
    trustme.CA().issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(path)
    return path


class Start(Protocol):
    def __call__(
        self, app: Sequence[str], core: int | None = None, grpc: bool = False
    ) -> AbstractContextManager[Proxy]: ...


PROXIES: dict[str, Start] = {"Wakegate": wakegate, "HAProxy": haproxy}
