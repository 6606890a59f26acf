"""Writes lines from a thread, so that no disk and no reader can hold traffic up."""

import logging
import os
import select
import stat
import threading
from collections.abc import Callable

MAX_BYTES = 4 * 2**20
STDERR = 2

log = logging.getLogger(__name__)


class Spool:
    def __init__(self, path: str | None, drop: Callable[[int], None]) -> None:
        """With no path it writes to stderr. Either thread may tell `drop` of lost lines."""
        self._path, self._drop = path, drop
        self._changed = threading.Condition()
        self._batches: list[bytes] = []
        self._size = 0
        self._closed = self._torn = False
        self._trouble: str | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def put(self, lines: bytes) -> None:
        with self._changed:
            if self._size + len(lines) > MAX_BYTES:
                self._drop(lines.count(b"\n"))
            else:
                self._batches.append(lines)
                self._size += len(lines)
                self._changed.notify()

    def close(self, patience: float) -> None:
        """What it has is still written, for as long as the process lives."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(patience)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._batches or self._closed)
                lines, self._batches = b"".join(self._batches), []
            if not lines:
                return
            self._deliver(lines)
            with self._changed:
                self._size -= len(lines)

    def _deliver(self, lines: bytes) -> None:
        done, trouble = 0, None
        try:
            # Opened afresh each time, so a file that was rotated away needs no signal.
            with open(self._path or STDERR, "ab", 0, closefd=bool(self._path), opener=_open) as out:
                # Other processes write too. Only so much goes into a pipe in one piece.
                is_file = stat.S_ISREG(os.fstat(out.fileno()).st_mode)
                most = len(lines) if is_file else select.PIPE_BUF
                if self._torn:
                    self._torn = not out.write(b"\n")
                while done < len(lines):
                    end = lines.rfind(b"\n", done, done + most) + 1 or done + most
                    done += os.write(out.fileno(), lines[done:end])
        except OSError as error:
            trouble = error.strerror
            self._torn |= done > 0 and not lines.endswith(b"\n", 0, done)
            self._drop(lines.count(b"\n", done))
        if self._path and trouble != self._trouble:
            if trouble:
                log.error("the access log loses lines: cannot write %s: %s", self._path, trouble)
            else:
                log.info("the access log is written to %s again", self._path)
        self._trouble = trouble


def _open(path: str, flags: int) -> int:
    return os.open(path, flags, 0o640)
