"""The services' certificates, and the TLS contexts made from them."""

import logging
import os
import ssl
import time
from functools import lru_cache
from typing import Any

from protocols.control import Key, Keys
from protocols.http2.library import AVAILABLE as HTTP2
from protocols.kernel import memfd_create

log = logging.getLogger(__name__)


class Keyring:
    def __init__(self) -> None:
        self._keys: dict[str, Key] = {}

    def replace(self, message: Keys) -> None:
        self._keys = {service: message.keys[at] for service, at in message.by_service.items()}

    def context(self, service: str, ca: str, *, http: bool) -> ssl.SSLContext | None:
        key = self._keys.get(service)
        try:
            return _context(key, ca, http) if key else None
        except OSError:  # No descriptor is free. The next handshake tries again.
            return None


@lru_cache(maxsize=1024)
def _context(key: Key, ca: str, http: bool) -> ssl.SSLContext | None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_ciphers("ECDHE+AESGCM:ECDHE+CHACHA20")  # What HTTP/2 allows of TLS 1.2.
    if http:
        context.set_alpn_protocols(["h2", "http/1.1"] if HTTP2 else ["http/1.1"])
    try:
        # `ssl` reads keys only from a path, and this one is in memory.
        with os.fdopen(memfd_create("key"), "w") as file:
            print(key.private, key.chain, sep="\n", file=file, flush=True)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
        if ca:
            # Optional, since an address may admit a client too, and a 403 says more than an alert.
            context.verify_mode = ssl.CERT_OPTIONAL
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            # `ssl` takes only ASCII, and a bundle's comments may be anything.
            context.load_verify_locations(cadata=ca.encode("ascii", "replace").decode())
    except ssl.SSLError as error:
        log.error("cannot use a certificate: %s", error)
        return None
    return context


def names_in(certificate: dict[str, Any] | None) -> frozenset[str]:
    """The common name, and the alternative names, of a certificate that has been verified."""
    # A resumed session is not verified again, and can be resumed in turn for ever.
    if not certificate or ssl.cert_time_to_seconds(certificate["notAfter"]) < time.time():
        return frozenset()
    subject = (pair for part in certificate.get("subject", ()) for pair in part)
    pairs = (*subject, *certificate.get("subjectAltName", ()))
    return frozenset(name for kind, name in pairs if kind in ("commonName", "DNS", "email", "URI"))
