"""What the gateway keeps on disk: its last routes, and a lock for each living worker."""

import fcntl
import logging
from binascii import crc32
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from gateway.workers.channel import SAVED_ROUTES
from protocols.control import AMENDMENTS, VERSION, Hello, Routes, vet

_CHECKSUM_KEY = b'{"crc32":"'
"""A gateway that knows nothing of it passes over it, and saves none."""

log = logging.getLogger(__name__)


@contextmanager
def identity(path: Path) -> Iterator[Hello]:
    """The supervisor names the lock, and removes it after this worker's death."""
    path.touch(0o600)
    with path.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Hello(
            VERSION, gateway=path.stem, lock=str(path), capabilities=frozenset({AMENDMENTS})
        )


def load_routes(folder: Path) -> Routes | None:
    path = folder / SAVED_ROUTES
    try:
        text = path.read_bytes()
        if text.startswith(_CHECKSUM_KEY) and text != _checksummed(text.partition(b",")[2]):
            raise ValueError("it is damaged")
        vet(routes := msgspec.json.decode(text, type=Routes))
        return routes
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        log.warning("cannot read %s, so the ports stay shut until policyd is up: %s", path, error)
        return None


def save_routes(folder: Path, routes: Routes, row: int) -> None:
    """Raises OSError."""
    draft = folder / f"{SAVED_ROUTES}.{row}"  # Every worker saves them.
    try:
        draft.touch(0o600)
        draft.write_bytes(_checksummed(msgspec.json.encode(routes).removeprefix(b"{")))
        draft.replace(folder / SAVED_ROUTES)
    finally:
        draft.unlink(missing_ok=True)


def _checksummed(fields: bytes) -> bytes:
    """One wrong letter in a host or an access rule would leave it valid."""
    return b'%b%08x",%b' % (_CHECKSUM_KEY, crc32(fields), fields)
