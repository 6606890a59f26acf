"""A direct route to a Docker container, used from a namespace that stands for another machine."""

import re
import sys
from contextlib import suppress

import pytest

from hosts.boot import CHECKOUT, PYTHON_VOLUMES
from tests.policyd.direct.network import Network
from tests.support.service import APP
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("docker")
VOLUMES = [f"--volume={volume}" for volume in PYTHON_VOLUMES]
US = "10.2.0.1"


class Scene:
    def __init__(self, wakegate, engine, network):
        self.wakegate, self.engine, self.network = wakegate, engine, network
        self.outside = network.node(2)
        keys = {"container": "db", "port": 8080, "direct": True, "protocol": "tcp"}
        self.db = wakegate.add("db", idle={"enabled": False, "idle_seconds": 1}, **keys)
        self.db.table["listen"] = f":{self.db.port}"
        del self.db.table["command"]

    def start(self, published=True):
        options = ["--publish=127.0.0.1::8080"] if published else []
        command = sys.executable, APP, "/tmp/record", "--tcp", "--host=0.0.0.0"
        options += ["--name=db", "--env=PORT=8080", *VOLUMES]
        self.engine.cli("create", *options, "python:1", *command)
        self.policyd, _ = self.wakegate.run_apart()
        self.db.until("awake")
        until(self.has_rule)

    def ruleset(self):
        return self.network.us.nft("list ruleset")

    def handle_of_rules(self):
        """The kernel's number for our table, which is new at each change. None with no route."""
        listing = self.network.us.run("nft", "--handle", "list", "ruleset", "inet")
        found = re.search(r"wakegate_\w+ \{ # handle (\d+).* dnat ip to", listing, re.DOTALL)
        return found and found[1]

    def has_rule(self):
        return self.handle_of_rules() is not None

    def connect(self, origin=None):
        client = (origin or self.outside).connect(US, self.db.port)
        assert client.recv(2) == b"1\n"
        return client

    def sleep(self, enabled):
        self.db.table["idle"]["enabled"] = enabled
        self.wakegate.reload()

    def is_running(self):
        return self.engine.get("/containers/db/json")["State"]["Running"]


@pytest.fixture
def scene(engine, wakegate):
    with Network() as network:
        yield Scene(wakegate, engine, network)


def echoes(client):
    client.sendall(b"?")
    return client.recv(1) == b"?"


def test_it_passes_the_gateway_by_and_keeps_the_access_rules(scene):
    stranger = scene.network.node(2, 200)
    scene.db.table["access"] = {"allow": ["10.2.0.0/25"]}
    scene.start()
    with scene.wakegate.frozen_gateway():
        assert echoes(scene.connect())
        assert echoes(scene.connect(scene.network.us))
    with suppress(ConnectionResetError):
        assert stranger.connect(US, scene.db.port).recv(1) == b""
    assert scene.db.status()["warnings"] == []


def test_its_connections_end_before_the_first_sleep_and_it_returns_when_sleep_is_off(scene):
    scene.start()
    routed = scene.connect()
    scene.sleep(True)
    until(lambda: "its direct route left it 1 connection" in scene.db.status()["why"])
    assert not scene.has_rule()
    assert echoes(routed)
    routed.close()
    scene.db.until("asleep")
    until(lambda: "wakegate" not in scene.ruleset())
    held = scene.connect()
    scene.sleep(False)
    until(scene.has_rule)
    assert echoes(held)
    with scene.wakegate.frozen_gateway():
        assert echoes(scene.connect())


def test_a_drain_waits_for_its_connections_and_cuts_them_at_the_deadline(scene, meanwhile):
    scene.db.table["drain_seconds"] = 600
    scene.start()
    routed = scene.connect()
    stopping = meanwhile(scene.wakegate.cli, "stop", "db")
    scene.db.until("draining")
    until(lambda: not scene.has_rule())
    assert echoes(routed)
    scene.db.table["drain_seconds"] = 1
    scene.wakegate.reload()
    with pytest.raises(ConnectionResetError):
        routed.recv(1)
    stopping.result()
    assert not scene.is_running()


def test_it_outlasts_a_kill_of_policyd_and_no_rule_is_left_for_a_dead_copy(scene):
    scene.network.firewall("filter hook input", "tcp dport 9 drop")
    theirs = scene.network.us.nft("list table inet theirs")
    scene.start()
    routed = scene.connect()
    scene.policyd.kill()
    scene.policyd.wait()
    with scene.wakegate.frozen_gateway():
        assert echoes(scene.connect())
    old = scene.handle_of_rules()
    policyd = scene.wakegate.start("policyd")
    until(lambda: scene.handle_of_rules() not in (old, None))
    assert echoes(routed)

    policyd.kill()
    policyd.wait()
    scene.engine.cli("kill", "db")
    assert scene.has_rule()
    scene.db.table["direct"], scene.db.table["idle"]["enabled"] = False, True
    scene.wakegate.write()
    scene.wakegate.start("policyd")
    until(lambda: not scene.has_rule())
    assert echoes(scene.connect())
    assert scene.network.us.nft("list table inet theirs") == theirs


def test_what_docker_drops_is_served_by_the_gateway_and_the_manual_has_the_mend(scene, host):
    host.run("iptables", "-P", "FORWARD", "DROP")  # As Docker does if it turns forwarding on.
    scene.start(published=False)
    with scene.connect() as client:
        assert echoes(client)
    until(lambda: "DOCKER-USER" in str(scene.db.status()["warnings"]))

    manual = (CHECKOUT / "docs/direct.md").read_text().replace("5432", str(scene.db.port))
    (mend,) = re.findall("^iptables .*", manual, re.MULTILINE)
    host.run(*mend.split())
    scene.network.callback(host.run, *mend.replace(" -I ", " -D ").split())
    scene.wakegate.cli("restart", "db")
    until(scene.has_rule)
    with scene.wakegate.frozen_gateway():
        assert echoes(scene.connect())
