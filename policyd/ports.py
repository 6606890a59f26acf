"""Finds out that a port is taken while that can still change nothing."""

import errno
import socket

from policyd.settings import Settings
from protocols.address import Address


def taken_ports(settings: Settings, in_force: Settings | None = None) -> list[str]:
    """A line for each address that the gateway or policyd would fail to open."""
    ours = {address.port for address in _listeners(in_force)} if in_force else set()
    problems = []
    for address, key in _listeners(settings).items():
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            with socket.socket(family) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind(address)
        except OSError as error:
            # The gateway may have rights that we lack, and one of us may be on the port.
            excused = error.errno == errno.EACCES and address not in _own(settings)
            if not excused and address.port not in ours:
                problems.append(f"cannot listen on {address} ({key}): {error.strerror}")
    return problems


def claimant(settings: Settings, port: int) -> str | None:
    """The key that gives this port to the gateway or policyd, whether or not it is open now."""
    return next((key for at, key in _listeners(settings).items() if at.port == port), None)


def _listeners(settings: Settings) -> dict[Address, str]:
    metrics = dict.fromkeys(settings.gateway.metrics, "gateway.metrics")
    return settings.entrances | metrics | _own(settings)


def _own(settings: Settings) -> dict[Address, str]:
    own = dict.fromkeys(settings.api.listen, "api.listen")
    own |= dict.fromkeys(settings.api.metrics, "api.metrics")
    return own | dict.fromkeys(settings.control.listen, "control.listen")
