"""A daemon's stderr, or stdout, that never waits for its reader.

What the reader has room for is written at once, so a crash loses nothing. The rest waits in a
backlog, and a thread exists only for as long as there is one.
"""

import atexit
import io
import logging
import os
import select
import socket
import stat
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, TextIO, cast

MAX_BYTES = 2**20
LAST_LINES_SECONDS = 1

log = logging.getLogger(__name__)


def unblocked(stream: TextIO) -> TextIO:
    outlet = _Outlet(stream.fileno())
    atexit.register(outlet.finish)
    binary = cast(BinaryIO, outlet)
    return io.TextIOWrapper(binary, stream.encoding, "backslashreplace", line_buffering=True)


class _Outlet(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._offer = _without_waiting(descriptor)
        self._changed = threading.Condition()
        self._backlog = deque[bytes]()
        self._size = self._lost = 0

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, lines: Any) -> int:
        with self._changed:
            if not self._backlog:
                self._begin(bytes(lines))
            elif self._size + len(lines) <= MAX_BYTES:
                self._keep(bytes(lines))
            else:
                self._lost += lines.count(b"\n")
        return len(lines)

    def finish(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._backlog, LAST_LINES_SECONDS)

    def _begin(self, lines: bytes) -> None:
        try:
            lines = lines[self._offer(lines) :]
        except BlockingIOError:
            pass
        except OSError:  # A reader that has gone, or a full disk, is no reason to stop serving.
            return
        if lines:
            with suppress(RuntimeError):  # Nor is a limit on threads.
                threading.Thread(target=self._drain, daemon=True).start()
                self._keep(lines)

    def _keep(self, lines: bytes) -> None:
        self._backlog.append(lines)
        self._size += len(lines)

    def _drain(self) -> None:
        with self._changed:
            lines = self._backlog[0]
        while lines:
            _deliver(self._descriptor, lines)
            with self._changed:
                self._size -= len(self._backlog.popleft())
                lines = self._backlog[0] if self._backlog else b""
                lost, self._lost = (0, self._lost) if lines else (self._lost, 0)
                self._changed.notify_all()
        if lost:
            log.warning("the log's reader fell behind; lines lost: %d", lost)


def _without_waiting(descriptor: int) -> Callable[[bytes], int]:
    """O_NONBLOCK on the descriptor itself would reach every process that shares it."""
    with suppress(OSError):
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISREG(mode):
            return partial(os.write, descriptor)
        if stat.S_ISSOCK(mode):
            line = socket.socket(fileno=os.dup(descriptor))
            atexit.register(line.close)
            return lambda lines: line.send(lines, socket.MSG_DONTWAIT)
        flags = os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY
        return partial(os.write, os.open(f"/proc/self/fd/{descriptor}", flags))
    return lambda lines: 0  # Another user's pipe or terminal is left to the thread.


def _deliver(descriptor: int, lines: bytes) -> None:
    with suppress(OSError):
        while lines:
            try:
                lines = lines[os.write(descriptor, lines) :]
            except BlockingIOError:  # Whoever shares it has made it so.
                room = select.poll()
                room.register(descriptor, select.POLLOUT)
                room.poll()
