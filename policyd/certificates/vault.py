"""Keys in policyd's private state. Every call blocks."""

import hashlib
import logging
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from policyd.certificates.pem import (
    BadPem,
    Certificate,
    is_private_key,
    new_private_key,
    read_certificate,
)
from policyd.certificates.renewal import Pause, Subject
from policyd.files import replace_file

UNUSED_SECONDS = 100 * 86400
"""How long an issued certificate is kept in case its names come back."""

log = logging.getLogger(__name__)


class Vault:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def last_served(self, service: str) -> Certificate | None:
        return _load(self._folder / f"served-{service}.pem")

    def keep_served(self, service: str, certificate: Certificate) -> None:
        self._keep(self._folder / f"served-{service}.pem", _bundle(certificate))

    def account_key(self, directory: str) -> str:
        """Raises OSError: an account whose key was not stored would be made again and again."""
        path = self._folder / f"account-{_digest(directory)}.pem"
        if path.exists() and not is_private_key(path.read_bytes()):
            aside = path.replace(path.with_suffix(".damaged"))
            log.error("%s is damaged, so a new account is opened; it is now %s", path, aside.name)
        if not path.exists():
            self._write(path, new_private_key().encode())
        return path.read_text(encoding="latin-1")

    def issued(self, subject: Subject) -> tuple[Certificate | None, Pause]:
        path, pause = self._issued(subject), Pause()
        with suppress(OSError, msgspec.DecodeError):
            pause = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=Pause)
        return _load(path), pause

    def keep_issued(self, subject: Subject, certificate: Certificate | None, pause: Pause) -> None:
        if certificate:
            self._keep(self._issued(subject), _bundle(certificate))
        self._keep(self._issued(subject).with_suffix(".json"), msgspec.json.encode(pause))

    def prune(self, services: Collection[str], subjects: Collection[Subject]) -> None:
        in_use = {self._issued(subject).stem for subject in subjects}
        with suppress(OSError):
            for path in self._folder.glob("served-*"):
                if path.stem.removeprefix("served-") not in services:
                    path.unlink()
            for path in self._folder.glob("issued-*"):
                if path.stem not in in_use and path.stat().st_mtime < time.time() - UNUSED_SECONDS:
                    path.unlink()

    def _issued(self, subject: Subject) -> Path:
        return self._folder / f"issued-{_digest(subject.directory, *subject.names)}.pem"

    def _keep(self, path: Path, content: bytes) -> None:
        """A full disk must not keep a certificate from serving."""
        try:
            if not path.exists() or path.read_bytes() != content:
                self._write(path, content)
        except OSError as error:
            log.error("cannot write %s: %s", path, error.strerror)

    def _write(self, path: Path, content: bytes) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        replace_file(path, content)


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:24]


def _bundle(certificate: Certificate) -> bytes:
    """In one file, so that the two are replaced together."""
    return (certificate.key.private + certificate.key.chain).encode()


def _load(path: Path) -> Certificate | None:
    try:
        return read_certificate(path, path)
    except BadPem:
        return None
