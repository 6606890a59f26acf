"""Socket options, and the opening of ports."""

import socket
from collections.abc import Collection

from protocols.address import Address

BACKLOG = 4096
OPTIONS = (
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    # A peer that has vanished is found after two minutes, and no longer keeps a service awake.
    # On loopback too: until it is probed, a copy that has closed looks only half-closed.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 15),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 4),
)
"""Those of every connection, to a client or a copy."""


def leaves_ipv4(address: Address, beside: Collection[Address]) -> bool:
    """Both `:80` and `[::]:80` take IPv4 too, unless an IPv4 address with that port is listed."""
    return address.host in ("", "::") and any(
        other.port == address.port and "." in other.host for other in beside
    )


def bound_host(host: str) -> str:
    return host or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")


def prepare(listener: socket.socket) -> None:
    for option in OPTIONS:  # Accepted sockets inherit these.
        listener.setsockopt(*option)
    listener.setblocking(False)


def listen(address: Address, ipv6_only: bool) -> socket.socket:
    host, port = bound_host(address.host), address.port
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if host == "::":
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, ipv6_only)
        prepare(listener)
        listener.bind((host, port))
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    return listener
