"""The file from which a unit may take its replica variables, with EnvironmentFile."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from policyd.files import replace_file
from policyd.runtimes.replica import assignments

log = logging.getLogger(__name__)


def write_variables(unit: str, index: int) -> None:
    """They are no secret, and another user's systemd may have to read them."""
    file, text = _file_of(unit), "".join(f"{each}\n" for each in assignments(index))
    try:
        with suppress(FileExistsError):
            file.parent.mkdir()
            file.parent.chmod(0o755)
        replace_file(file, text.encode(), 0o644, durable=False)
    except OSError as error:  # A unit that needs them fails by itself.
        log.warning("cannot write %s: %s", file, error.strerror)


def remove_variables(unit: str) -> None:
    with suppress(OSError):
        _file_of(unit).unlink()


def runtime_folder(uid: int | None) -> Path:
    """The system's, or that of policyd's own user."""
    return Path("/run" if uid is None else os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{uid}")


def _file_of(unit: str) -> Path:
    return runtime_folder(os.geteuid() or None) / "wakegate-units" / f"{unit}.env"
