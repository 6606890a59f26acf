import os
import socket

import pytest
import trio

from policyd.runtimes.containers import doorway as doorways
from policyd.runtimes.containers.doorway import Doorway
from policyd.runtimes.containers.processes import Processes
from policyd.runtimes.containers.vantage import Vantage
from policyd.runtimes.containers.way import find_way
from policyd.runtimes.interface import NotReady, StartFailed

ROOTLESS = Vantage(podman=False, rootless=True, oci_runtime="runc", own=None)
WHEN_TOLD = "until [ -e /go ]; do sleep 0.02; done; exec httpd -f -p 8080"


async def test_each_start_is_located_at_its_own_address_and_not_a_published_port(yard):
    service = await yard.existing("-p=127.0.0.1::8080")
    for _ in range(2):
        copy = await yard.ready(service)
        assert await copy.locate() == (yard.engine.address("blog"), 8080)
        await copy.stop()
        assert copy.addresses == ()


@pytest.mark.parametrize(
    ("listen", "clause"),
    [("127.0.0.1:8080", "only on 127.0.0.1:8080 inside"), ("81", ":81, not on port 8080")],
)
async def test_an_app_that_listens_elsewhere_is_told_so(docker, listen, clause):
    copy = await docker.start(await docker.existing(script=f"httpd -f -p {listen}"))
    await docker.complaint(copy, clause)


async def test_network_chooses_among_several_and_leaving_it_ends_the_copy(docker, rig):
    await docker.cli("network", "create", "--internal", "--subnet=10.9.0.0/24", "inner")
    service = await docker.existing(network="inner")
    with pytest.raises(StartFailed, match="not on the network inner; its networks are: bridge"):
        await docker.prepare(service)
    await docker.cli("network", "connect", "inner", "blog")
    copy = await docker.ready(service)
    assert await copy.locate() == ("10.9.0.2", 8080) and len(copy.addresses) == 2
    await docker.cli("network", "disconnect", "inner", "blog")
    assert "lost the address 10.9.0.2" in await docker.ending(copy)


async def test_on_the_network_of_the_machine_the_listener_must_be_its_own(yard):
    service = await yard.existing("--network=host", script=WHEN_TOLD)
    copy = await yard.start(service)
    with socket.create_server(("127.0.0.1", 8080)), pytest.raises(StartFailed, match="another"):
        await copy.locate()
    await yard.cli("exec", "blog", "touch", "/go")
    assert await yard.rig.located(copy) == ("127.0.0.1", 8080) and copy.addresses == ()


async def test_one_that_uses_the_network_of_another_is_reached_there(yard):
    await yard.cli("run", "-d", "--name=vpn", "web:1", "sleep", "600")
    copy = await yard.ready(await yard.existing("--network=container:vpn"))
    assert await copy.locate() == (yard.engine.address("vpn"), 8080) and copy.addresses == ()
    await copy.stop()
    await yard.cli("rm", "blog")


async def test_a_running_container_that_cannot_be_reached_is_refused_and_left_running(docker):
    service = await docker.existing("--network=none")
    await docker.cli("start", "blog")
    with pytest.raises(StartFailed, match=r"publish its port on loopback, with -p 127.0.0.1::8080"):
        await docker.prepare(service)
    assert docker.runs()


@pytest.mark.parametrize("visible", [True, False])
async def test_a_forwarder_that_accepts_before_the_app_listens_is_not_ready(
    docker, rig, visible, monkeypatch
):
    service = await docker.existing("-p=127.0.0.1:7001:8080", script=WHEN_TOLD)
    await docker.cli("start", "blog")
    container = await rig.runtimes.engine.inspect("blog")
    way = await find_way(rig.runtimes.engine, container, service, ROOTLESS)
    processes = Processes.of(container.id, container.state.pid) if visible else None
    doorway = Doorway(way, 8080, processes)
    socket.create_connection(way.address).close()
    with monkeypatch.context() as limits:
        limits.setattr(doorways, "FORWARDER_SECONDS", 30)  # It may be slow to hang up.
        with pytest.raises(NotReady, match="nothing listens on port 8080"):
            await doorway.open()
    await docker.cli("exec", "blog", "touch", "/go")
    with trio.fail_after(30):
        while True:
            try:
                assert await doorway.open() == ("127.0.0.1", 7001)
                break
            except NotReady:
                await trio.sleep(0.01)


def test_a_pid_that_is_not_in_the_container_is_not_taken_for_it():
    assert Processes.of("ab" * 32, os.getpid()) is None
