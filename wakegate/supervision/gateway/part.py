"""Starts a process of the gateway, from the code that is installed now."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import partial

from gateway.workers.board import Board
from gateway.workers.channel import VERSION
from wakegate.supervision.child import end_with

RESTART_SECONDS = 0.05, 5
"""The first pause before another is started, and the longest."""


def start_part(
    role: str, board: Board, descriptors: Sequence[int], *arguments: object
) -> subprocess.Popen[bytes]:
    """It is killed with the supervisor, so that no orphan keeps a port."""
    passed = [board.memory, board.bell, *descriptors]
    words = [role, VERSION, ",".join(map(str, passed)), *arguments]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "wakegate.gateway_part", *map(str, words)],
        stdin=subprocess.DEVNULL,
        pass_fds=passed,
        start_new_session=True,
        preexec_fn=partial(end_with, os.getpid(), signal.SIGKILL),
    )
