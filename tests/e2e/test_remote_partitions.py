"""Two gateways on two hosts. The copy is on policyd's, at an address that both can reach."""

import http.client
import shutil
import socket
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import psutil
import pytest

from hosts.host import Host
from hosts.lan import HOME, lan, neighbour
from tests.e2e.remote import add_hooked, joining, open_control, workers, write_identity
from tests.gateway.peers import Peer, request
from tests.support.installation import COMMAND
from tests.support.ports import free_port
from tests.support.processes import frozen
from tests.support.service import CLIENT_SECONDS, Service
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("bare")


@dataclass
class Edge:
    host: Host
    address: str
    process: psutil.Process
    app: Service
    control_port: int
    copy_port: int

    def connection(self):
        return closing(http.client.HTTPConnection(self.address, self.app.port, CLIENT_SECONDS))

    def client(self):
        return closing(Peer(socket.create_connection((self.address, self.app.port))))

    @contextmanager
    def cut_from(self, port):
        hook = "type filter hook {0} priority 0; tcp {1} {2} drop;"
        chains = (
            f"chain {way} {{ {hook.format(way, field, port)} }}\n"
            for way, field in (("output", "dport"), ("input", "sport"))
        )
        self.host.run("nft", f"table inet cut {{\n{''.join(chains)}}}")
        yield
        self.host.run("nft", "delete table inet cut")

    def suspended(self):
        """But for nsenter, which would stop with its child."""
        processes = [p for p in self.process.children(recursive=True) if "python" in p.cmdline()[0]]
        return frozen(*(process.pid for process in processes))


@pytest.fixture
def network(host):
    with lan(host), neighbour(host, "bare") as other:
        yield other


@pytest.fixture
def edge(network, wakegate):
    other, port = network.host, free_port()
    app = add_hooked(wakegate, HOME, port, drain_seconds=0)
    app.table["idle"]["wake_seconds"] = 120
    wakegate.config["gateway"]["http"] = [f":{wakegate.port}", f"{HOME}:{free_port()}"]
    address = open_control(wakegate, HOME, lease=2)
    wakegate.run_apart()
    files = write_identity(wakegate.folder, "edge", "edge.test")
    other.path(wakegate.folder).mkdir(parents=True)
    for path in files.values():
        shutil.copy(path, other.path(path))
    with (wakegate.folder / "daemons.log").open("a") as log:
        command = *COMMAND, *joining(address, files), "--state-dir", "/tmp/edge"
        with other.spawn(*command, stdout=log, stderr=log) as process:
            root = psutil.Process(process.pid)
            try:
                # One of the addresses is not that machine's, which keeps nothing else from working.
                warning = f"the gateway at {network.address} cannot listen on {HOME}:"
                until(lambda: warning in wakegate.api.get("services").text)
                yield Edge(other, network.address, root, app, int(address.split(":")[1]), port)
            finally:
                for each in [*root.children(recursive=True)[:1], root]:
                    each.kill()


def test_a_gateway_that_is_cut_off_holds_after_its_lease_and_serves_when_it_is_back(wakegate, edge):
    app = edge.app
    with edge.connection() as kept, edge.client() as client:
        first = app.request(over=kept).json()["pid"]
        assert app.request().json()["pid"] == first
        app.table["idle"]["idle_seconds"] = 1
        with edge.cut_from(edge.control_port):
            wakegate.reload()
            app.until("asleep")
            assert not workers(wakegate)
            with socket.create_server((HOME, edge.copy_port)) as stranger:
                client.send(request("GET /held"))
                until(lambda: "traffic for managed copies is held" in wakegate.log())
                app.table["idle"]["idle_seconds"] = 600
                wakegate.reload()
                stranger.setblocking(False)
                with pytest.raises(BlockingIOError):
                    stranger.accept()
            second = app.request().json()["pid"]  # The local gateway is none the worse.
            assert second != first and client.is_silent()
        assert client.message().status == 200
        assert app.request(over=kept).json()["pid"] == second


def test_a_suspended_gateway_sends_nothing_to_whoever_has_the_address_when_it_wakes(wakegate, edge):
    app = edge.app
    wakegate.cli("wake", "app")
    with edge.client() as connecting, edge.client() as kept, socket.socket() as stranger:
        with ExitStack() as pause:
            with edge.cut_from(edge.copy_port):
                connecting.send(request("POST /", body=b"secret"))
                app.until(in_flight=1)
                pause.enter_context(edge.suspended())
            wakegate.cli("stop", "app")
            stranger.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            stranger.bind((HOME, edge.copy_port))
            stranger.listen()
            kept.send(request())
        assert connecting.message().status == kept.message().status == 503
        assert not app.events("request")
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                with stranger.accept()[0] as visit:
                    assert visit.recv(1) == b""
