import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from policyd.runtimes.interface import StartFailed
from policyd.runtimes.ports import ENOUGH, PREFERRED, Ports, ephemeral_range, outside
from tests.support.ports import free_port


@pytest.mark.parametrize(
    "ephemeral", [range(32768, 61000), range(1024, 61000), range(10000, 65536), range(25000, 65536)]
)
def test_ports_lie_outside_the_ephemeral_range(ephemeral):
    ports = outside(ephemeral)
    assert len(ports) >= ENOUGH and not set(ports) & set(ephemeral)


def test_there_are_ports_even_if_all_are_ephemeral():
    assert outside(range(1024, 65536)) == PREFERRED


def test_a_released_port_is_not_the_next_to_be_given():
    ports, given = Ports(outside(ephemeral_range())), set()
    for _ in range(200):
        given.add(ports.take("copy"))
        ports.release("copy")
    assert len(given) == 200


def test_a_port_is_given_only_while_nobody_listens_on_it_or_holds_it(server):
    port = server.getsockname()[1]
    ports = Ports(range(port, port + 1))
    with pytest.raises(StartFailed, match="no free port"):
        ports.take("one")
    server.close()
    assert ports.take("one") == port
    with pytest.raises(StartFailed, match="no free port"):
        ports.take("other")
    ports.release("one")
    assert ports.take("other") == port
    ports.release("other")


def test_two_installations_never_give_out_the_same_port():
    port = free_port()
    ours, theirs = Ports(range(port, port + 1)), Ports(range(port, port + 1))
    assert ours.take("slow to listen") == port
    with pytest.raises(StartFailed, match="no free port"):
        theirs.take("copy")
    ours.release("slow to listen")
    assert theirs.take("copy") == port
    theirs.release("copy")


def test_an_installation_that_looks_for_a_port_never_keeps_anothers_copy_from_listening():
    port = free_port()
    ours, theirs = Ports(range(port, port + 1)), Ports(range(port, port + 1))
    ours.take("about to listen")

    def look():
        for _ in range(5000):
            with pytest.raises(StartFailed):
                theirs.take("copy")

    with ThreadPoolExecutor() as threads:
        looking = threads.submit(look)
        while not looking.done():
            socket.create_server(("127.0.0.1", port)).close()
    looking.result()
    ours.release("about to listen")


async def test_an_adopted_copy_that_does_not_listen_yet_keeps_its_port_from_other_installations(
    rig,
):
    port = free_port()
    record = (await rig.start("sleep", "600", port=port)).record()  # Unclaimed, as after a crash.
    rig.restart()
    adopted, theirs = (
        await rig.runtimes["command"].adopt(record, None),
        Ports(range(port, port + 1)),
    )
    with pytest.raises(StartFailed, match="no free port"):
        theirs.take("copy")
    await adopted.stop()
    assert theirs.take("copy") == port
    theirs.release("copy")


async def test_the_port_of_an_adopted_copy_is_not_given_out_though_it_does_not_listen_yet(rig):
    record = (await rig.start("sleep", "600")).record()
    rig.restart()
    runtime, service = rig.runtimes["command"], rig.service("true")
    adopted = await runtime.adopt(record, None)
    for _ in outside(ephemeral_range()):
        assert runtime.plan("app", service, 0, "planned").record()["port"] != record["port"]
    await adopted.stop()
