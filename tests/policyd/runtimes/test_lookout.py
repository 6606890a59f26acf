import os
import socket

import psutil
import trio
from trio.testing import wait_all_tasks_blocked

from policyd.runtimes.listeners import has_sock_diag
from policyd.runtimes.lookout import Lookout
from tests.support.ports import free_port
from tests.support.waiting import until


async def test_it_returns_when_the_port_opens_and_not_before(nursery, monkeypatch):
    monkeypatch.setattr("policyd.runtimes.lookout.LOOK_SECONDS", 600)
    port, returned = free_port(), trio.Event()

    async def look():
        await Lookout().wait(port)
        returned.set()

    nursery.start_soon(look)
    await trio.sleep(0.1)
    assert not returned.is_set()
    with socket.create_server(("127.0.0.1", port)):
        await returned.wait()


def threads():
    return set(os.listdir("/proc/self/task"))  # noqa: PTH208


async def test_it_gives_up_in_time():
    with trio.fail_after(60):
        await Lookout().wait(free_port())


async def test_one_that_is_called_off_leaves_no_thread_or_descriptor(monkeypatch):
    monkeypatch.setattr("policyd.runtimes.lookout.LOOK_SECONDS", 600)
    monkeypatch.setattr("policyd.runtimes.lookout._resting", [])  # Earlier tests leave some.
    assert has_sock_diag()
    port = free_port()
    before, files = threads(), psutil.Process().num_fds()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(Lookout().wait, port)
        await wait_all_tasks_blocked()
        assert threads() - before
        nursery.cancel_scope.cancel()
    until(lambda: not threads() - before)
    assert psutil.Process().num_fds() <= files


async def test_a_thread_serves_one_start_after_another_and_remembers_no_listener(monkeypatch):
    monkeypatch.setattr("policyd.runtimes.lookout.LOOK_SECONDS", 600)
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    with socket.create_server(("", 0), family=family, dualstack_ipv6=both) as listener:
        await Lookout().wait(listener.getsockname()[1])
        before = threads()
        await Lookout().wait(listener.getsockname()[1])
    assert threads() <= before
    with trio.move_on_after(0.05) as patience:
        await Lookout().wait(free_port())
    assert patience.cancelled_caught
    until(lambda: before - threads())  # It was the same thread that has been called off.
