import os
import pty
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

LINES = 5000
PROGRAM = f"""
import logging, sys
from wakegate.logs import logging_as
with logging_as("policyd"):
    for number in range({LINES}):
        logging.info("%s %d", "x" * 500, number)
    print("carried on", flush=True)
    if sys.stdin.read():
        raise KeyError
"""


def pipe_that_does_not_block():
    return os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)


def sockets():
    return [end.detach() for end in socket.socketpair()]


@contextmanager
def flooded(make_ends):
    ours, theirs = make_ends()
    os.set_blocking(ours, True)
    log = os.fdopen(ours)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], **pipes) as daemon, log:
        os.close(theirs)
        assert daemon.stdout.readline() == b"carried on\n"
        yield daemon, log


@pytest.mark.parametrize("make_ends", [os.pipe, pipe_that_does_not_block, sockets, pty.openpty])
def test_a_late_reader_gets_whole_lines_in_order_and_is_told_how_many_were_lost(make_ends):
    with flooded(make_ends) as (_, log):
        kept = []
        while "fell behind" not in (line := log.readline()):
            kept.append(int(line.split()[-1]))
    assert kept == sorted(set(kept))
    assert len(kept) + int(line.split()[-1]) == LINES


def test_a_daemon_that_crashes_exits_though_nobody_reads_its_traceback():
    with flooded(os.pipe) as (daemon, _):
        daemon.communicate(b"crash")
        assert daemon.returncode == 1
