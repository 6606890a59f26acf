"""The rules for the keys that name PEM files."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from policyd.certificates.pem import BadPem, read_authorities, read_certificate
from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.security import TlsFiles
from policyd.settings.wording import tilde_hint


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
    check(("acme",), read_authorities, settings.acme.ca)
    if tls := settings.api.tls:
        check(("api", "tls"), read_certificate, tls.cert, tls.key)
    if (control := settings.control).listen:
        check(("control",), read_certificate, control.cert, control.key)
        check(("control",), read_authorities, control.ca)
