"""Room on the disk that is kept back, so that services can still be woken when it is full."""

import os
from contextlib import suppress
from pathlib import Path

BYTES = 2**20
SHARE = BYTES // 8
"""Given up at a time, since whatever has filled the disk may take what is left over."""


class Reserve:
    def __init__(self, path: Path) -> None:
        self._path = path

    def spend(self) -> bool:
        """Gives up a share, if one is left."""
        with suppress(OSError):
            size = self._path.stat().st_size
            os.truncate(self._path, max(0, size - SHARE))
            return size > 0
        return False

    def fill(self) -> bool:
        """Tells whether it is whole, and as much again is free. Raises OSError."""
        if free_bytes(self._path.parent) < 2 * BYTES:
            return False
        if self._path.exists() and self._path.stat().st_size == BYTES:
            return True
        with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, BYTES)
        return True


def free_bytes(folder: Path) -> int:
    disk = os.statvfs(folder)
    return disk.f_frsize * (disk.f_bavail if os.geteuid() else disk.f_bfree)
