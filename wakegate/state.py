"""The state folder: where it is, who runs on it, and its sockets."""

import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from protocols.pasted import unquoted
from wakegate.failures import BadInput, Failure, Unreachable

API_SOCKET = "api.sock"
CONTROL_SOCKET = "control.sock"
MAX_SOCKET_PATH_BYTES = 107
LOCK_SECONDS = 1
"""A holder that was killed a moment ago may take this long to let go."""

_LOCKS = {"run": "run.lock", "policyd": "policyd.lock", "gateway": "gateway/gateway.lock"}

SYSTEM_UNIT = Path("/etc/systemd/system/wakegate-policyd.service")
_SYSTEM_FOLDERS = {
    "policyd": Path("/var/lib/wakegate"),
    "gateway": Path("/var/lib/wakegate-gateway"),
}


class StateFolder:
    def __init__(self, given: Path | None) -> None:
        self._named = given or _named_in_environment()
        if self._named:
            _require_meant(self._named)
        self.path = (self._named or user_state()).absolute()
        self.gateway = self.path / "gateway"
        self.journal = self.path / "journal.db"
        self.logs = self.path / "logs"

    def to_reach(self, role: str) -> "StateFolder":
        """For a command to a daemon: with none named and none of the caller's, the system's."""
        if self._named or not SYSTEM_UNIT.exists() or _is_held(self.path / _LOCKS[role]):
            return self
        if os.geteuid() != 0:
            raise Unreachable(
                "Wakegate runs as a system service, which only root may use; try sudo"
            )
        return StateFolder(_SYSTEM_FOLDERS[role])

    @property
    def is_systems(self) -> bool:
        return self.path in _SYSTEM_FOLDERS.values()

    @contextmanager
    def locked_for(self, role: str) -> Iterator[None]:
        """Makes the folder if need be, and keeps out any other process in the same role."""
        path = self.path / _LOCKS[role]
        try:
            for folder in (self.path, path.parent):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            reason = errno.ENOTDIR if error.errno == errno.EEXIST else error.errno
            raise self._unusable(reason or errno.EIO) from None
        with os.fdopen(lock, "r+b", buffering=0) as file:
            if not os.access(path.parent, os.W_OK):
                raise self._unusable(errno.EACCES)
            if not _take(lock):
                who = "Wakegate" if role == "run" else f"a {role}"
                holder = file.read(16).decode(errors="replace").strip() or "unknown"
                raise Failure(
                    f"{who} is already running on {self.path} (pid {holder});"
                    " stop it, or choose another --state-dir"
                )
            with suppress(OSError):  # Only a message needs it, and the disk may be full.
                file.truncate()
                file.write(b"%d\n" % os.getpid())
            yield

    @contextmanager
    def listening(self, name: str) -> Iterator[socket.socket]:
        with self.listen(name) as listener:
            try:
                yield listener
            finally:
                (self.path / name).unlink(missing_ok=True)

    def listen(self, name: str) -> socket.socket:
        """For the holder of the lock, to whom any socket found here is a dead one."""
        if (path := self.path / name).is_socket():
            path.unlink()
        with socket.socket(socket.AF_UNIX) as listener:
            # Linux gives the file this mode at birth. A umask would be inherited by the copies.
            os.fchmod(listener.fileno(), 0o600)
            listener.bind(self.address(name))
            listener.listen()
            return listener.dup()

    def address(self, name: str) -> str:
        """A path to the socket that is short enough for the kernel, in this process."""
        path = str(self.path / name)
        if len(os.fsencode(path)) <= MAX_SOCKET_PATH_BYTES:
            return path
        return f"/proc/self/fd/{self._descriptor}/{name}"

    @cached_property
    def _descriptor(self) -> int:
        return os.open(self.path, os.O_PATH | os.O_DIRECTORY)

    def _unusable(self, reason: int) -> Failure:
        return Failure(
            f"cannot write to the state folder {self.path}: {os.strerror(reason)};"
            " choose another with --state-dir"
        )


def user_state() -> Path:
    return xdg_folder("XDG_STATE_HOME", ".local/state") / "wakegate"


def xdg_folder(variable: str, in_home: str) -> Path:
    if (base := Path(os.environ.get(variable, ""))).is_absolute():
        return base
    try:
        return Path.home() / in_home
    except RuntimeError:
        raise BadInput("this user has no home to keep state in; give --state-dir") from None


def _named_in_environment() -> Path | None:
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    named = os.environ.get("WAKEGATE_STATE_DIR") or from_systemd
    return Path(named) if named else None


def _require_meant(folder: Path) -> None:
    """A slip would make a new folder, and so seem to have lost all that the old one holds."""
    text = os.fspath(folder)
    if text.startswith("~"):
        raise BadInput(f"the state folder is {text!r}, but ~ is not expanded; give the full path")
    if text != unquoted(text):
        raise BadInput(f"the state folder is {text!r}; remove the quotes or the stray character")


def _is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _take(lock: int) -> bool:
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            return True
    return False
