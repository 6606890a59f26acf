"""The pins on disk. They are kept twice, since no container could be known again without them."""

import logging
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec
import trio

from policyd.files import replace_file
from policyd.runtimes.interface import StartFailed

log = logging.getLogger(__name__)


class Pin(msgspec.Struct, gc=False, omit_defaults=True):
    id: str
    digest: str | None
    """A name by which a registry gives the same image again."""
    deploy: str = ""
    disposable: bool = False
    """The engine has the image only because it was pulled for a preview."""


class Contents(msgspec.Struct):
    installation: str
    pins: dict[str, Pin]
    tenures: dict[str, str] = {}


class PinFile:
    """Each call may raise StartFailed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spare = path.with_name(f"{path.name}.spare")

    def read(self) -> Contents:
        """Mends either file from the other."""
        first, spare = _read(self._path), _read(self._spare)
        if not (contents := first or spare):
            if self._path.exists():
                raise StartFailed(
                    f"{self._path} and its spare are damaged; restore it from a backup, or remove"
                    " it and the containers named wakegate-*, and each tag is pinned afresh"
                )
            return Contents(secrets.token_hex(8), {})
        if not first:
            log.error("%s is damaged or missing, and is restored from its spare", self._path)
        if first != spare:
            with suppress(OSError):  # The next write tells of it.
                self._write(msgspec.json.encode(contents))
        return contents

    async def write(self, contents: Contents) -> None:
        try:
            await trio.to_thread.run_sync(self._write, msgspec.json.encode(contents))
        except OSError as error:
            raise StartFailed(f"cannot write {self._path}: {error.strerror}") from None

    def _write(self, text: bytes) -> None:
        replace_file(self._path, text)
        replace_file(self._spare, text, durable=False)


def _read(path: Path) -> Contents | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Contents)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
        return None
    except OSError as error:
        raise StartFailed(f"cannot read {path}: {error.strerror}") from None
