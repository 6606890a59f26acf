"""What policyd lacks says nothing of a unit."""

import os
import resource
from contextlib import contextmanager

import pytest

from policyd.runtimes.interface import StartFailed, Unavailable
from policyd.runtimes.ports import Ports
from policyd.runtimes.systemd.cgroup import UnitCgroup
from policyd.runtimes.systemd.journal import last_line_of
from tests.support.ports import free_port


@contextmanager
def no_descriptor_left():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.on_host("bare")  # Where no other test has a thread that would suffer.
def test_a_cgroup_that_cannot_be_read_is_not_taken_for_one_that_has_gone():
    cgroup = UnitCgroup("/gone.service")
    assert (cgroup.pids(), cgroup.is_frozen()) == (set(), False)
    for look in (cgroup.pids, cgroup.is_frozen):
        with pytest.raises(Unavailable, match="Too many open files"), no_descriptor_left():
            look()


@pytest.mark.on_host("bare")
def test_a_port_that_cannot_be_claimed_again_is_held_all_the_same():
    ports = Ports(range(port := free_port(), port + 1))
    with no_descriptor_left():
        ports.take_back("adopted", port)
    with pytest.raises(StartFailed, match="no free port"):
        ports.take("next")


async def test_a_journalctl_that_cannot_be_run_is_named_in_the_logs_and_in_no_ending(
    rig, monkeypatch
):
    (rig.folder / "journalctl").touch()
    monkeypatch.setitem(os.environ, "PATH", str(rig.folder))
    chunks = rig.runtimes["unit"].logs("app", rig.service(unit="blog.service"), 10, False)
    [line] = [chunk async for chunk in chunks]
    assert line.endswith(b"cannot run journalctl: Permission denied\n")
    assert await last_line_of("0" * 32) == ""
