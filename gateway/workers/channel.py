"""The line between the supervisor and a worker. A message is a list of words, and maybe a socket.

The supervisor speaks only when asked, and gives its orders by signal.
"""

import json
import signal
import socket
from typing import Any, NamedTuple

VERSION = 1
"""Of these messages and signals, and of the board. A supervisor outlives any upgrade."""
MAX_MESSAGE_BYTES = 65536
SAVED_ROUTES = "routes.json"
"""In the folder that they share."""

STAND_DOWN = signal.SIGUSR2
"""Leave the ports to the others, and exit when empty."""
RETIRE = signal.SIGUSR1
"""The same, but within `drain_seconds`."""
STOP = signal.SIGTERM
CUT = signal.SIGQUIT


class Port(NamedTuple):
    host: str
    number: int
    ipv6_only: bool
    """An open socket cannot change this."""


def port_in(words: object) -> Port | None:
    """None for one at which `bind` would raise anything but OSError."""
    match words:
        case [str(host), int(number), bool(ipv6_only)]:
            if host.isascii() and "\0" not in host and 0 <= number < 2**16:
                return Port(host, number, ipv6_only)
    return None


class Channel:
    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def send(self, *words: object, passing: socket.socket | None = None) -> None:
        passed = [passing.fileno()] if passing else []
        socket.send_fds(self.socket, [json.dumps(words).encode()], passed)

    def receive(self) -> tuple[list[Any], socket.socket | None]:
        """A garbled message has no words."""
        data, passed, _, _ = socket.recv_fds(self.socket, MAX_MESSAGE_BYTES, 1)
        if not data:
            raise ConnectionResetError
        try:
            words = json.loads(data)
        except (ValueError, RecursionError):
            words = []
        return words, socket.socket(fileno=passed[0]) if passed else None
