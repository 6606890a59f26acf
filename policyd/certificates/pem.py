"""Reads and checks PEM. `cryptography` is imported on use, so that only TLS pays for it."""

import os
import ssl
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from protocols.control import Key
from protocols.kernel import memfd_create

MAX_FILE_BYTES = 2**20

Part = Literal["cert", "key", "ca"]


class BadPem(Exception):
    """The text is a clause for the operator, and quotes nothing of the file."""

    def __init__(self, part: Part, reason: str) -> None:
        super().__init__(reason)
        self.part = part


@dataclass(frozen=True)
class Certificate:
    key: Key
    names: tuple[str, ...]
    begins: datetime
    expires: datetime

    @property
    def lifetime(self) -> float:
        return (self.expires - self.begins).total_seconds()

    def flaws(self, hosts: Iterable[str]) -> list[str]:
        """What clients will object to. It serves all the same, as some may not."""
        now, found = datetime.now(UTC), []
        if now > self.expires:
            found.append(f"its certificate expired at {moment(self.expires)}")
        if now < self.begins:
            found.append(f"its certificate is not valid before {moment(self.begins)}")
        if uncovered := [host for host in hosts if host != "*" and not self._covers(host)]:
            found.append(f"its certificate does not cover {', '.join(uncovered)}")
        return found

    def _covers(self, host: str) -> bool:
        return host.strip("[]") in self.names or wildcard_over(host) in self.names


def wildcard_over(host: str) -> str:
    return "*." + host.partition(".")[2]


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def new_private_key() -> str:
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    form = forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode()


def is_private_key(text: bytes) -> bool:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        load_pem_private_key(text, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return False
    return True


def read_certificate(cert: Path, key: Path) -> Certificate:
    return parse_certificate(_read(cert, "cert"), _read(key, "key"), str(cert), str(key))


def parse_certificate(chain: bytes, private: bytes, cert: str, key: str) -> Certificate:
    """`cert` and `key` say where the two came from."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as forms

    try:
        leaf, *_ = links = x509.load_pem_x509_certificates(chain)
        names = tuple(
            str(name.value).lower()
            for extension in leaf.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
            if isinstance(name, x509.DNSName | x509.IPAddress)
        )
        public, begins, expires = (
            leaf.public_key(),
            leaf.not_valid_before_utc,
            leaf.not_valid_after_utc,
        )
    except Exception:  # The parser's errors have no common base.
        raise BadPem("cert", f"{cert} holds no valid PEM certificate") from None
    if chain.count(b"-----BEGIN CERTIFICATE") != len(links):
        raise BadPem("cert", f"{cert} ends in the middle of a certificate")
    try:
        # Nothing is signed with it here, and that check would stall policyd for up to a second.
        secret = forms.load_pem_private_key(private, None, unsafe_skip_rsa_key_validation=True)
    except TypeError:
        raise BadPem(
            "key", f"{key} is encrypted; remove its passphrase with openssl pkey"
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        raise BadPem("key", f"{key} holds no valid PEM private key") from None
    if secret.public_key() != public:
        raise BadPem("key", f"{key} is not the key of the first certificate in {cert}")
    pem = forms.Encoding.PEM
    pair = Key(
        b"".join(link.public_bytes(pem) for link in links).decode(),
        secret.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption()).decode(),
    )
    try:
        _load_as_a_gateway_would(pair)
    except ssl.SSLError as error:
        reason = str(error.reason or error).lower().replace("_", " ")
        raise BadPem("cert", f"OpenSSL refuses {cert}: {reason}") from None
    return Certificate(pair, names, begins, expires)


def read_authorities(path: Path) -> str:
    """The certificates alone, without any key that the file may hold beside them."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    content = _read(path, "ca")
    try:
        authorities = x509.load_pem_x509_certificates(content)
        text = b"".join(one.public_bytes(Encoding.PEM) for one in authorities).decode()
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=text)
    except (ValueError, x509.InvalidVersion, ssl.SSLError):
        raise BadPem("ca", f"{path} holds no valid PEM certificate") from None
    return text


def _read(path: Path, part: Part) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            raise BadPem(part, f"{path} is not a regular file of at most 1 MiB")
        content = path.read_bytes()
    except OSError as error:
        raise BadPem(part, f"cannot read {path}: {error.strerror}") from None
    if b"\0" in content and b"-----BEGIN" not in content:
        raise BadPem(
            part, f"{path} is not PEM text, but perhaps UTF-16 or DER; save it as PEM in UTF-8"
        )
    return content


def _load_as_a_gateway_would(key: Key) -> None:
    with os.fdopen(memfd_create("key"), "w") as file:
        print(key.private + key.chain, file=file, flush=True)
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(f"/proc/self/fd/{file.fileno()}")
