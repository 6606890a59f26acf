"""What the long-running verbs tell a service manager."""

import math
import os
import socket
import sys
import time
from contextlib import suppress

FIRST_PASSED_DESCRIPTOR = 3
NOTIFY_SECONDS = 5
FEED_AGAIN_SECONDS = 1


class Manager:
    """Speaks sd_notify. It takes its variables out of the environment, so no child has them."""

    def __init__(self) -> None:
        us = str(os.getpid())
        address = _take("NOTIFY_SOCKET")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        microseconds, watched = _take("WATCHDOG_USEC"), _take("WATCHDOG_PID") in ("", us)
        self.watchdog_seconds = math.inf
        """How often to send WATCHDOG=1: twice as often as is needed."""
        if address and watched and microseconds.isdecimal() and int(microseconds):
            self.watchdog_seconds = int(microseconds) / 2e6
        self.watchdog_due = 0.0 if self.watchdog_seconds < math.inf else math.inf
        count, names = _take("LISTEN_FDS"), _take("LISTEN_FDNAMES").split(":")
        passed = int(count) if _take("LISTEN_PID") == us and count.isdecimal() else 0
        self._names = names if len(names) == passed else [""] * passed
        # Only systemd 254 and later tell whether the unit has a store.
        has_store, ours = _take("FDSTORE") != "0", _take("SYSTEMD_EXEC_PID") == us
        self._stores = has_store and ours

    def notify(
        self, text: str, passing: socket.socket | None = None, seconds: float = NOTIFY_SECONDS
    ) -> bool:
        """Tells whether it was sent. A manager that has gone is no reason to stop serving."""
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS
        extras = [(*rights, passing.fileno().to_bytes(4, sys.byteorder))] if passing else []
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(seconds)
                channel.connect(self._address)
                channel.sendmsg([text.encode()], extras)
                return True
        return False

    def feed_watchdog(self) -> None:
        """To be called by `watchdog_due`, on the monotonic clock."""
        if (now := time.monotonic()) >= self.watchdog_due:
            # It must not wait for a manager that reads nothing, as `wakegate run` after a Ctrl-Z.
            fed = self.notify("WATCHDOG=1", seconds=0)
            self.watchdog_due = now + min(
                self.watchdog_seconds, math.inf if fed else FEED_AGAIN_SECONDS
            )

    def passed(self) -> list[tuple[str, int]]:
        """The name and descriptor of each socket from a .socket unit, or from the store."""
        return [(name, FIRST_PASSED_DESCRIPTOR + at) for at, name in enumerate(self._names)]

    def store(self, name: str, listener: socket.socket) -> bool:
        """Tells whether the next start of the unit will be passed it."""
        return self._stores and self.notify(f"FDSTORE=1\nFDNAME={name}", listener)

    def unstore(self, name: str) -> None:
        self.notify(f"FDSTOREREMOVE=1\nFDNAME={name}")


def _take(name: str) -> str:
    return os.environ.pop(name, "")
