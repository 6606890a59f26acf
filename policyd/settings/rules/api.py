"""The rules for the API on TCP."""

from contextlib import suppress
from ipaddress import ip_address

from policyd.settings.draft import Draft
from policyd.settings.network import is_loopback
from policyd.settings.rules.pem import require_pair


def check_api(draft: Draft) -> None:
    api = draft.settings.api
    if api.tls is None:
        exposed = [address for address in api.listen if not _is_private(address.host)]
        if exposed and not draft.doubts("api", "tls"):
            reason = f"tokens would reach {exposed[0]} in the clear; add tls = {{ cert, key }}"
            draft.refuse(("api", "tls"), f"{reason}, or listen on 127.0.0.1")
    elif draft.is_empty("api", "listen"):
        draft.refuse(("api", "tls"), "api.sock has no TLS; add listen, or remove it")
    else:
        require_pair(draft, ("api", "tls"))


def _is_private(host: str) -> bool:
    """To connect to 0.0.0.0 stays on loopback, but to listen there opens every address."""
    with suppress(ValueError):
        ip = ip_address(host)
        if (getattr(ip, "ipv4_mapped", None) or ip).is_unspecified:
            return False
    return is_loopback(host)
