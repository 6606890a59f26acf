"""Addresses, host names and URL paths, each brought to the one form that the gateway compares."""

import re
import unicodedata
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import idna
from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator

from protocols.address import Address
from protocols.pasted import trimmed

_LISTEN_FORMS = '"127.0.0.1:{0}", "[::1]:{0}", or ":{0}" for every address'
_UPSTREAM_FORMS = '"10.0.0.5:{0}", "[fd00::5]:{0}" or "db.example.com:{0}"'
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*://"


def _ip(text: str) -> str | None:
    """The shortest spelling of an IP address; brackets mark IPv6, and are dropped."""
    with suppress(ValueError):
        if text.startswith("[") and text.endswith("]"):
            return str(IPv6Address(text[1:-1]))
        return str(IPv4Address(text))
    return None


def dns_name(text: str) -> str | None:
    """A DNS name as clients send it. Unlike `idna.encode`, this lets an underscore by."""
    try:
        labels = idna.uts46_remap(text, std3_rules=False).removesuffix(".").split(".")
        labels = [label if label.isascii() else idna.alabel(label).decode() for label in labels]
    except UnicodeError:
        return None
    name = ".".join(labels)
    sound = all(re.fullmatch(r"[a-z0-9_-]{1,63}", label) for label in labels)
    return name if sound and len(name) <= 253 and not labels[-1].isdigit() else None


def _split(value: object, forms: str) -> tuple[str, int]:
    text = trimmed(str(value))
    if re.match(_SCHEME, text):
        raise ValueError(f"allowed an address with no scheme, such as {forms.format(8080)}")
    if re.fullmatch(r"[0-9]{1,5}", text):
        raise ValueError(f"a port alone is no address; allowed {forms.format(text)}")
    match = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,9})", text)
    if not match or not isinstance(value, str | Address):
        raise ValueError(f"allowed an address with a port, such as {forms.format(8080)}")
    if not 1 <= int(match[2]) <= 65535:
        raise ValueError("allowed a port from 1 to 65535")
    return match[1], int(match[2])


def _listen_address(value: object) -> Address:
    host, port = _split(value, _LISTEN_FORMS)
    ip = {"": "", "localhost": "127.0.0.1"}.get(host.lower(), _ip(host))
    if ip is None:
        raise ValueError(f"allowed an IP address, such as {_LISTEN_FORMS.format(port)}")
    return Address(ip, port)


def _upstream_address(value: object) -> Address:
    host, port = _split(value, _UPSTREAM_FORMS)
    known = _ip(host) or dns_name(host)
    if known is None:
        raise ValueError(f"allowed an IP address or a name, such as {_UPSTREAM_FORMS.format(port)}")
    return Address(known, port)


def _host_pattern(text: str) -> str | None:
    if text == "*":
        return text
    if text.startswith("*."):
        suffix = dns_name(text[2:])
        return suffix and f"*.{suffix}"
    if ip := _ip(text) or _ip(f"[{text}]"):
        return f"[{ip}]" if ":" in ip else ip
    return dns_name(text)


def _host(text: str) -> str:
    if host := _host_pattern(trimmed(text)):
        return host
    bare = re.sub(rf"^{_SCHEME}|(:[0-9]+)?(/.*)?$", "", text)
    if mended := _host_pattern(bare):
        raise ValueError(f'allowed a host with no scheme, port or path: write "{mended}"')
    raise ValueError('allowed a name such as "example.com", "*.example.com", "*" or an IP address')


def _encoded(text: str) -> str:
    """Escapes what a URL cannot hold, and keeps the escapes that are already there.

    A letter and its accent become one character, as a keyboard gives them to a browser.
    """
    text = re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", unicodedata.normalize("NFC", text))
    return quote(text, safe="/%:@!$&'()*+,;=?", errors="surrogateescape")


def _one_path(text: str) -> str:
    if re.search(r"[,\s]/", text):
        raise ValueError("it looks like several paths; give each as an item of its own")
    return text


def _prefix(text: str) -> str:
    mended = "/" + re.split(r"[*?#]", text)[0].strip("/")
    if not text.startswith("/") or re.search(r"[*?#]", text):
        raise ValueError(
            f'allowed a plain prefix that starts with "/" and covers all below it: write "{mended}"'
        )
    prefix = text.rstrip("/")
    if {"", ".", ".."} & set(prefix.split("/")[1:]):
        raise ValueError('allowed a prefix with no empty, "." or ".." segment')
    return re.sub(r"%..", lambda escape: escape[0].upper(), _encoded(prefix))


def _probe_path(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError('allowed a path that starts with "/", such as "/healthz"')
    return _encoded(text)


def _path_pattern(text: str) -> str:
    if not text.startswith(("/", "*")) or re.search(r"[?#]", text):
        raise ValueError('allowed a path with no query, such as "/robots.txt" or "/.well-known/*"')
    return _encoded(text)


def _method(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z_-]*", text):
        raise ValueError('allowed a method such as "GET", or a list such as ["GET", "POST"]')
    return text.upper()


def _network(text: str) -> str:
    try:
        return str(ip_network(trimmed(text), strict=False))
    except ValueError:
        raise ValueError('allowed an IP address, or a network such as "10.0.0.0/8"') from None


def is_address(host: str) -> bool:
    return _ip(host) is not None


def is_loopback(host: str) -> bool:
    """Whether a connection to it is sure to stay on loopback, with no look-up."""
    with suppress(ValueError):
        ip = ip_address(host)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        return ip.is_loopback or ip.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def overlap(one: Address, other: Address) -> bool:
    """Whether two listeners would claim the same connections."""
    if one.port != other.port:
        return False
    if "" in (one.host, other.host):
        return True
    first, second = ip_address(one.host), ip_address(other.host)
    wild = first.is_unspecified or second.is_unspecified
    return first == second or (wild and first.version == second.version)


def loopbacks(port: int) -> tuple[Address, ...]:
    return Address("127.0.0.1", port), Address("::1", port)


def reaches(upstream: Address, listener: Address) -> bool:
    """Whether a connection to `upstream` is sure to arrive at `listener`, with no look-up."""
    if upstream.host in ("localhost", "0.0.0.0", "::"):
        return any(overlap(address, listener) for address in loopbacks(upstream.port))
    with suppress(ValueError):
        if ip_address(upstream.host).is_loopback:
            return overlap(upstream, listener)
    return upstream == listener


def listed(value: object) -> tuple[Any, ...]:
    if isinstance(value, list | tuple) and not isinstance(value, Address):
        return tuple(value)
    return (value,)


def _some_listeners(value: object) -> bool | tuple[Address, ...]:
    if isinstance(value, bool):
        return value
    try:
        return tuple(map(_listen_address, listed(value)))
    except ValueError:
        raise ValueError('allowed true, false, or a list of addresses such as [":443"]') from None


_Item = TypeVar("_Item")
OneOrMore = Annotated[
    tuple[_Item, ...], BeforeValidator(listed, json_schema_input_type=str | list[str])
]
Listeners = OneOrMore[Annotated[Address, PlainValidator(_listen_address), PlainSerializer(str)]]
SomeListeners = Annotated[
    bool | tuple[Address, ...],
    PlainValidator(_some_listeners, json_schema_input_type=bool | str | list[str]),
]
Upstreams = OneOrMore[Annotated[Address, PlainValidator(_upstream_address), PlainSerializer(str)]]
Hosts = OneOrMore[Annotated[str, AfterValidator(_host)]]
_OnePath = Annotated[str, AfterValidator(trimmed), AfterValidator(_one_path)]
Prefixes = OneOrMore[Annotated[_OnePath, AfterValidator(_prefix)]]
Networks = OneOrMore[Annotated[str, AfterValidator(_network)]]
Methods = OneOrMore[Annotated[str, AfterValidator(_method)]]
PathPattern = Annotated[_OnePath, AfterValidator(_path_pattern)]
ProbePath = Annotated[str, AfterValidator(trimmed), AfterValidator(_probe_path)]
