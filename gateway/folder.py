"""What the gateway keeps on disk: its last routes, and a lock for each living worker."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from protocols.control import AMENDMENTS, VERSION, Hello, Routes, vet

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
    path = folder / "routes.json"
    try:
        vet(routes := msgspec.json.decode(path.read_bytes(), type=Routes))
        return routes
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError, ValueError, RecursionError) as error:
        log.warning("cannot read %s, so the ports stay shut until policyd is up: %s", path, error)
        return None


def save_routes(folder: Path, routes: Routes, row: int) -> None:
    draft = folder / f"routes.json.{row}"  # Every worker saves them.
    try:
        draft.touch(0o600)
        draft.write_bytes(msgspec.json.encode(routes))
        draft.replace(folder / "routes.json")
    except OSError as error:
        log.warning("cannot save the routes in %s: %s", folder, error.strerror)
