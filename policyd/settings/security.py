"""The tables for certificates and private services."""

import re
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, PlainValidator, PrivateAttr, SerializeAsAny, ValidationInfo

from policyd.settings.network import OneOrMore
from policyd.settings.table import Table
from policyd.settings.values import Command, Place, matching
from protocols.pasted import trimmed

LETS_ENCRYPT = "https://acme-v02.api.letsencrypt.org/directory"
_CERT = "cert:"
_SERVICE = "service:"


class TlsFiles(Table):
    """A certificate that something else issues. Both files are watched."""

    cert: Place | None = None
    """A PEM file: the certificate, then its intermediates."""
    key: Place | None = None
    """A PEM file: its private key, with no passphrase."""


def _tls(value: object, info: ValidationInfo) -> TlsFiles | Literal["acme"]:
    if value == "acme":
        return "acme"
    if not isinstance(value, dict | TlsFiles):
        raise ValueError('allowed "acme", or { cert = "cert.pem", key = "key.pem" }')
    return TlsFiles.model_validate(value, context=info.context)


# A plain union would report each mistake once for each of its arms.
_EitherTls = TlsFiles | Literal["acme"]
Tls = Annotated[
    _EitherTls, PlainValidator(_tls, json_schema_input_type=_EitherTls), SerializeAsAny()
]


def _rule(text: str) -> str:
    kind, _, name = (text := trimmed(text)).partition(":")
    if f"{kind}:" in (_CERT, _SERVICE) and trimmed(name):
        if re.search(rf"[,\s]({_CERT}|{_SERVICE})", name):
            raise ValueError('allowed one rule; for several, write ["cert:a", "cert:b"]')
        return f"{kind}:{trimmed(name)}"
    with suppress(ValueError):
        return str(ip_network(text, strict=False))
    raise ValueError(
        'allowed an IP address, a network such as "10.0.0.0/8", "service:NAME" or "cert:NAME"'
    )


class AccessSettings(Table):
    """Makes a service private."""

    allow: OneOrMore[Annotated[str, AfterValidator(_rule)]] = ()
    """Who is admitted: addresses, networks, "service:NAME" and "cert:NAME". [] is nobody."""
    ca: Place | None = None
    """A PEM file of the authorities that issue the clients' certificates."""

    @property
    def networks(self) -> tuple[str, ...]:
        return tuple(rule for rule in self.allow if not rule.startswith((_CERT, _SERVICE)))

    @property
    def services(self) -> tuple[str, ...]:
        return tuple(r.removeprefix(_SERVICE) for r in self.allow if r.startswith(_SERVICE))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(rule.removeprefix(_CERT) for rule in self.allow if rule.startswith(_CERT))


_Email = Annotated[str, matching(r"[\w.+'=-]+@[\w.-]+", 'one address, such as "admin@example.com"')]
_Directory = Annotated[
    str, matching(r"https://(?!/)[!-~]+", f'an https URL, such as "{LETS_ENCRYPT}"')
]


class AcmeSettings(Table):
    """Where the services with tls = "acme" get their certificates."""

    email: _Email | None = None
    """The account's contact."""
    directory: _Directory = LETS_ENCRYPT
    """The authority's ACME directory."""
    ca: Place | None = None
    """A PEM file by which to trust a private directory's own HTTPS."""
    dns_hook: Command | None = None
    """A command that sets a TXT record. It is given: add or remove, the name, the value."""

    _folder: Path = PrivateAttr()

    def model_post_init(self, folder: Path | None) -> None:
        self._folder = folder or Path()

    @property
    def folder(self) -> Path:
        """That of the file, in which the hook runs."""
        return self._folder
