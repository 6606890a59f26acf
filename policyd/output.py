"""What copies print: a file for each service, which they write to without policyd's help."""

import logging
import os
import re
import weakref
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

import trio

MAX_BYTES = 10 * 2**20
MAX_READ_BYTES = 2**20
LAST_LINE_BYTES = 4096
EXCERPT_LENGTH = 200
RECENT_FILES = 64
WATCH_SECONDS = 1
FOLLOW_SECONDS = 0.1

log = logging.getLogger(__name__)


def printable(data: bytes) -> str:
    """An app's words, made short and harmless enough to quote on a terminal."""
    uncoloured = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", data.decode(errors="replace"))
    text = "".join(filter(str.isprintable, " ".join(uncoloured.split())))
    return text if len(text) <= EXCERPT_LENGTH else text[: EXCERPT_LENGTH - 1] + "…"


def last_line(data: bytes) -> str:
    return next(filter(None, map(printable, reversed(data.splitlines()))), "")


class Output:
    def __init__(self, folder: Path, max_bytes: int = MAX_BYTES) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        # Weak, so that a service with no copy and no follower takes no memory.
        self._files = weakref.WeakValueDictionary[str, _File]()
        self._recent = deque[_File](maxlen=RECENT_FILES)
        """To make one anew would slow a wake."""

    def open(self, name: str) -> "Writer":
        self._recent.append(file := self._shared(name))
        try:
            return Writer(file)
        except FileNotFoundError:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return Writer(file)

    def tail(self, name: str, lines: int) -> bytes:
        """The last lines, but no more than MAX_READ_BYTES. Any thread may call it."""
        file = self._file(name)
        return file.lines_before(file.end(), lines)

    def follow(self, name: str, lines: int) -> AsyncIterator[bytes]:
        """The last lines, and then all that is added. It needs no closing."""
        return _Follower(self._shared(name), lines)

    def remove(self, name: str) -> None:
        """So that a later service of the name does not show it."""
        file = self._files.pop(name, None) or self._file(name)
        for path in (file.path, file.older):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                log.warning("cannot remove %s: %s", path, error.strerror)

    def _file(self, name: str) -> "_File":
        return _File(self._folder / f"{name}.log", self._max_bytes)

    def _shared(self, name: str) -> "_File":
        return self._files.get(name) or self._files.setdefault(name, self._file(name))


class _File:
    """Both generations as one text. A position in it keeps its meaning across a trim."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self.path = path
        self.older = path.with_suffix(".log.1")
        self.max_bytes = max_bytes
        self.origin = 0
        """The position of the newer generation's first byte."""
        self.trimming = trio.Lock()
        self.writers = weakref.WeakSet[Writer]()

    def end(self) -> int:
        return self.origin + _size(self.path)

    def read(self, start: int, end: int) -> bytes:
        """Leaves out what is no longer kept."""
        older_origin = self.origin - _size(self.older)
        older = _read(self.older, start - older_origin, end - older_origin)
        return older + _read(self.path, start - self.origin, end - self.origin)

    def lines_before(self, end: int, count: int) -> bytes:
        text = self.read(end - MAX_READ_BYTES, end)
        body = text.removesuffix(b"\n")
        earlier, *lines = body.rsplit(b"\n", min(count, MAX_READ_BYTES))
        return text[len(earlier) + 1 :] if len(lines) == count else text

    def trim(self, fd: int) -> None:
        """Copies and truncates, because a copy cannot be made to open another file."""
        kept = max(0, os.fstat(fd).st_size - self.max_bytes)
        try:
            self.older.touch(0o600)
            with self.older.open("wb", buffering=0) as older:
                # The second round takes what came during the first, so that little can be lost.
                for most in (self.max_bytes, MAX_READ_BYTES):
                    kept += older.write(os.pread(fd, most, kept))
        except OSError as error:
            log.warning("cannot keep older output in %s: %s", self.older, error.strerror)
        os.ftruncate(fd, 0)
        self.origin += kept


class Writer:
    """One copy's hold on its service's file."""

    def __init__(self, file: _File) -> None:
        self.fd = os.open(file.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        self._close = weakref.finalize(self, os.close, self.fd)
        self._file = file
        self._start = os.lseek(self.fd, 0, os.SEEK_END)
        self._line_before_trim = ""
        self._has_company = bool(file.writers)
        for other in file.writers:
            other._has_company = True
        file.writers.add(self)

    def last_line(self) -> str:
        """The last line of this copy, and not of one before or beside it."""
        # The copy shares this descriptor's offset, which rests at the end of its last write.
        # A lone copy may also write through /dev/stderr, which has an offset of its own.
        end = os.lseek(self.fd, 0, os.SEEK_CUR if self._has_company else os.SEEK_END)
        emptied = end < self._start
        start = max(0 if emptied else self._start, end - LAST_LINE_BYTES)
        return last_line(os.pread(self.fd, end - start, start)) or self._line_before_trim

    async def keep_bounded(self) -> None:
        """Runs until it is closed."""
        while self._close.alive:
            await self.bound()
            await trio.sleep(WATCH_SECONDS)

    async def bound(self) -> None:
        if self._is_too_long():  # To take the lock would cost each wake a turn of the loop.
            async with self._file.trimming:
                if self._is_too_long():
                    await self._trim()

    async def close(self) -> None:
        async with self._file.trimming:  # A trim may be using the descriptor.
            self._file.writers.discard(self)
            self._close()

    def _is_too_long(self) -> bool:
        return self._close.alive and os.fstat(self.fd).st_size > self._file.max_bytes

    async def _trim(self) -> None:
        for writer in self._file.writers:
            writer._line_before_trim, writer._start = writer.last_line(), 0
            os.lseek(writer.fd, 0, os.SEEK_SET)
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(self._file.trim, self.fd)


class _Follower:
    """Not a generator: one of those warns if it is dropped, as a cancelled response drops it."""

    def __init__(self, file: _File, lines: int) -> None:
        self._file = file
        self._position = file.end()
        self._unsent = file.lines_before(self._position, lines)

    def __aiter__(self) -> "_Follower":
        return self

    async def __anext__(self) -> bytes:
        file = self._file
        while not self._unsent:
            async with file.trimming:
                end = file.end()
                if end < self._position:  # Something else has emptied or removed it.
                    self._position = file.origin
                start = max(self._position, file.origin - _size(file.older))
                self._position = min(end, start + MAX_READ_BYTES)
                self._unsent = file.read(start, self._position)
            if not self._unsent:
                await trio.sleep(FOLLOW_SECONDS)
        chunk, self._unsent = self._unsent, b""
        return chunk


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _read(path: Path, start: int, end: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(max(0, end - file.seek(max(0, start))))
    except FileNotFoundError:
        return b""
