"""The rules for the keys that name PEM files."""

import ssl
from collections.abc import Callable
from functools import cache
from pathlib import Path

from policyd.certificates.pem import BadPem, read_authorities, read_certificate
from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.security import TlsFiles
from policyd.settings.wording import tilde_hint

_UNTIDY = "each line of the PEM must stand alone, with no indent"


def require_paths(draft: Draft, table: Key, **contents: str) -> None:
    """`contents` says, for each key, what its file holds."""
    for key, what in contents.items():
        if draft.is_empty(*table, key):
            draft.refuse((*table, key), f"add the path of {what}, a PEM file")


def require_pair(draft: Draft, table: Key) -> None:
    require_paths(draft, table, cert="the certificate", key="the private key")


def check_pem_files(draft: Draft) -> None:
    @cache  # Many services may share a certificate.
    def fault(read: Callable[..., object], *paths: Path) -> BadPem | None:
        try:
            read(*paths)
        except BadPem as bad:
            return bad
        return None

    def check(table: Key, read: Callable[..., object], *paths: Path | None) -> None:
        if all(paths) and (bad := fault(read, *paths)):
            draft.refuse((*table, bad.part), f"{bad}{tilde_hint(draft.value(*table, bad.part))}")

    settings = draft.settings
    for name, service in settings.services.items():
        if isinstance(tls := service.tls, TlsFiles):
            check(("services", name, "tls"), read_certificate, tls.cert, tls.key)
        check(("services", name, "access"), read_authorities, service.client_ca)
    check(("acme",), _read_authorities_as_is, settings.acme.ca)
    if tls := settings.api.tls:
        check(("api", "tls"), _read_certificate_as_is, tls.cert, tls.key)
    if (control := settings.control).listen:
        check(("control",), _read_certificate_as_is, control.cert, control.key)
        check(("control",), _read_authorities_as_is, control.ca)


def _read_certificate_as_is(cert: Path, key: Path) -> None:
    """A gateway is sent a tidied copy. policyd's own ports give OpenSSL the files themselves."""
    read_certificate(cert, key)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except OSError:
        raise BadPem("cert", f"OpenSSL cannot read {cert} or {key}; {_UNTIDY}") from None


def _read_authorities_as_is(path: Path) -> None:
    read_authorities(path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(path)
    except OSError:
        raise BadPem("ca", f"OpenSSL cannot read {path}; {_UNTIDY}") from None
