"""Wakegate and its peers, each set up to do the same work for a new instance of an app."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from bench import cores, proxies
from bench.peers import caddy, haproxy, nginx, relays
from bench.peers.site import Site
from bench.programs import LOOPBACK, WAKEGATE, await_listener, free_port, scratch, serving
from bench.proxies import Proxy
from bench.works import Work

Start = Callable[[Sequence[str], Work], AbstractContextManager[Proxy]]
"""From the app's command. The proxy has the measured core, and the app the other."""


@dataclass(frozen=True)
class Peer:
    title: str
    start: Start
    programs: Sequence[str] = ()
    can_do: Callable[[Work], bool] = lambda work: True
    reads_http: bool = True
    rests_seconds: float = 0
    """After the first requests, and before anything is measured."""


@contextmanager
def _wakegate(program: str, app: Sequence[str], work: Work) -> Iterator[Proxy]:
    runtime = {"command": cores.on(cores.other(), app), "protocol": work.app_protocol}
    with _wakegate_for(program, runtime, work) as running:
        cores.pin(running.pids, cores.MEASURED)  # Only now, as it starts sooner on two cores.
        yield running


@contextmanager
def _wakegate_for(
    program: str, runtime: Mapping[str, Sequence[str]], work: Work
) -> Iterator[Proxy]:
    if not work.tcp:
        with proxies.wakegate_for(runtime, program=program) as running:
            yield replace(running, port=running.tls_port) if work.traffic.tls else running
        return
    port = free_port()
    service = {**runtime, "listen": f"{LOOPBACK}:{port}", **proxies.sleepy()}
    with scratch() as folder, proxies.wakegate_with({"app": service}, folder, program) as running:
        await_listener(port)
        yield replace(running, port=port)


@contextmanager
def _direct(app: Sequence[str], work: Work) -> Iterator[Proxy]:
    with serving(cores.on(cores.other(), app), port := free_port()):
        yield Proxy(port, [], [])


@contextmanager
def _peer(command: Callable[[Site], list[str]], app: Sequence[str], work: Work) -> Iterator[Proxy]:
    with scratch() as folder, _direct(app, work) as behind:
        site = Site(work, folder, free_port(), behind.port)
        with serving(cores.on(cores.MEASURED, command(site)), site.port) as process:
            yield Proxy(site.port, [process.pid], [process.pid])


def wakegate(title: str = "Wakegate", program: str = WAKEGATE) -> Peer:
    # policyd takes a few milliseconds to store a wake, which so short a round would show.
    return Peer(title, partial(_wakegate, program), rests_seconds=1)


def _is_plain(work: Work) -> bool:
    return not work.traffic.tls


PEERS = {
    "haproxy": Peer("HAProxy", partial(_peer, haproxy.command), ["haproxy"]),
    "nginx": Peer("nginx", partial(_peer, nginx.command), ["nginx"]),
    "caddy": Peer("Caddy", partial(_peer, caddy.command), ["caddy"], lambda work: not work.tcp),
    "socket-proxyd": Peer(
        "systemd-socket-proxyd",
        partial(_peer, relays.socket_proxyd),
        ["systemd-socket-proxyd"],
        lambda work: work.tcp,
        reads_http=False,
    ),
    "relay": Peer("bare relay", partial(_peer, relays.bare), (), _is_plain, reads_http=False),
    "direct": Peer("direct", _direct, (), _is_plain, reads_http=False),
}
