"""`wakegate hold`

This process becomes the command, so its signals, terminal and exit code need no passing on.
A keeper beside it has the connection that is the hold, and ends when the command does.
"""

import os
import select
import shutil
import signal
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NoReturn

from protocols.kernel import pidfd_open
from wakegate.client import Client, Tick, service_path
from wakegate.failures import BadInput, Failure, Unreachable
from wakegate.terminal import complain
from wakegate.waiting import showing_progress

RECONNECT_SECONDS = 0.1
REFUSED_SECONDS = 5

Hold = Iterator[bytes]


def run(options: Namespace) -> None:
    if not options.command:
        raise BadInput(f"give the command after --, as in `wakegate hold {options.name} -- CMD`")
    program = options.command[0]
    if not shutil.which(program):
        raise BadInput(f"cannot run {program!r}: there is no such program, or it is not executable")
    client = Client.of(options)

    def take(tick: Tick = lambda: None) -> Hold:
        hold = client.stream("POST", f"{service_path(options.name)}/hold", tick, endless=True)
        next(hold)
        return hold

    with showing_progress(client, options.name) as tick:
        hold = take(tick)
    _leave_keeper(lambda: _keep(hold, take, options.name))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(program, options.command)
    except OSError as error:
        raise BadInput(f"cannot run {program!r}: {error.strerror}") from None


def _leave_keeper(keep: Callable[[], None]) -> None:
    this_process = pidfd_open(os.getpid())
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()  # A Ctrl-C that the command survives must not end the hold.
        if not os.fork():  # Nor should the command find a child that it never started.
            os.closerange(0, 2)
            threading.Thread(target=keep).start()
            select.select([this_process], [], [])
    finally:
        os._exit(0)


def _keep(hold: Hold, take: Callable[[], Hold], name: str) -> NoReturn:
    while True:
        with suppress(Unreachable):
            for _ in hold:
                pass
        with suppress(OSError):
            complain(f"lost the hold on {name}; it is taken again as soon as policyd is back")
        hold = _take_again(take)


def _take_again(take: Callable[[], Hold]) -> Hold:
    while True:
        try:
            return take()
        except Failure as failure:
            time.sleep(RECONNECT_SECONDS if isinstance(failure, Unreachable) else REFUSED_SECONDS)
