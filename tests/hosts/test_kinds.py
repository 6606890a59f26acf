"""Each kind of host has what tests count on."""

import os
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from hosts.boot import CHECKOUT, PYTHON_VOLUMES
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until

VOLUMES = [f"--volume={volume}" for volume in PYTHON_VOLUMES]


def on(*kinds):
    marked = [pytest.param(kind, marks=pytest.mark.on_host(kind)) for kind in kinds]
    return pytest.mark.parametrize("kind", marked)


def fetch(address):
    def reply():
        with suppress(httpx.ConnectError):
            return httpx.get(f"http://{address}:8080", verify=False, timeout=CLIENT_SECONDS)

    return until(reply)


@on("bare", "systemd", "docker", "podman")
def test_wakegate_wakes_a_command_in_a_host(kind, wakegate):
    assert (os.geteuid(), socket.gethostname()) == (0, kind)
    app = wakegate.add()
    wakegate.run()
    assert app.request().status == 200


@pytest.mark.on_host("bare")
def test_a_host_has_its_own_firewall_and_cannot_change_the_checkout(host):
    assert host.run("ip", "route") == ""
    assert "table ip ours" in host.run("nft", "add table ip ours; list tables")
    host.run("nft", "delete table ip ours")
    assert os.statvfs(CHECKOUT).f_flag & os.ST_RDONLY


@pytest.mark.on_host("systemd")
def test_the_system_and_a_user_each_have_a_manager_on_a_bus(host):
    login = host.add_user("dev")
    question = "get-property org.freedesktop.systemd1 /org/freedesktop/systemd1"
    question += " org.freedesktop.systemd1.Manager ControlGroup"
    assert host.run("busctl", "--system", *question.split()) == 's ""'
    assert "user-manager@" in host.run("busctl", "--user", *question.split(), user="dev", env=login)
    unit = "systemd-run", "--user", "--quiet", "--pipe", sys.executable, "-c", "print(6 * 7)"
    assert host.run(*unit, user="dev", env=login, stdin=subprocess.PIPE) == "42"


@on("docker", "podman")
def test_the_web_image_answers_and_ends_on_sigterm(kind, engine):
    web = engine.cli("run", "--detach", "web:1")
    assert fetch(engine.address(web)).text == "ok\n"
    engine.cli("stop", web)
    assert engine.cli("wait", web) == "0"


@on("docker", "podman")
def test_the_python_image_runs_the_test_app_and_postgresql(kind, engine, host):
    command = sys.executable, CHECKOUT / "tests/support/app.py", "/tmp/record", "--host=0.0.0.0"
    app = engine.cli("run", "--detach", "--env=PORT=8080", *VOLUMES, "python:1", *command)
    assert fetch(engine.address(app)).json()["pid"] == 1
    address = engine.address(engine.cli("run", "--detach", *VOLUMES, "python:1"))
    query = "psql", "-h", address, "-U", "postgres", "-Atc", "select 6 * 7"
    until(lambda: host.run(*query, code=None) == "42")


@pytest.mark.on_host("docker")
def test_compose_starts_a_container_under_cpu_and_memory_limits(host, engine, tmp_path):
    service = "{image: 'web:1', container_name: web, cpus: 0.5, mem_limit: 64m}"
    (tmp_path / "compose.yaml").write_text(f"services: {{web: {service}}}")
    host.run("docker-compose", "up", "--detach", cwd=tmp_path)
    files = "cpu.max memory.max cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes"
    limits = engine.cli("exec", "-w", "/sys/fs/cgroup", "web", "cat", *files.split(), code=None)
    assert {"50000", str(64 << 20)} <= set(limits.split())


@on("docker", "podman")
@pytest.mark.parametrize(
    ("trouble", "error"),
    [("pause", TimeoutError), ("stop", (FileNotFoundError, ConnectionRefusedError))],
    ids=["pause", "stop"],
)
def test_an_engine_is_put_back_as_it_was(kind, engine, trouble, error):
    with engine.restored():
        engine.cli("network", "create", "left")
        engine.cli("run", "--detach", "--name=left", "--net=left", "--volume=left:/v", "web:1")
        engine.cli("pause", "left")
        getattr(engine, trouble)()
        with pytest.raises(error):
            engine.request("GET", "/_ping", seconds=0.2)
    for listing in ("ps --all", "network ls", "volume ls"):
        assert "left" not in engine.cli(*listing.split())
