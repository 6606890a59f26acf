"""The ports that copies are told to listen on."""

import os
import random
import socket
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from policyd.bell import Bell
from policyd.runtimes.interface import StartFailed

PREFERRED = range(20000, 30000)
ENOUGH = 1000


class Ports:
    """Goes round its range, so that a port is used again as late as can be."""

    def __init__(self, choices: range) -> None:
        self._choices = choices
        self._turn = random.randrange(len(choices))
        self._held: dict[str, int] = {}
        self._claims: dict[str, int] = {}
        self._released = Bell()

    def take(self, copy: str) -> int:
        held = set(self._held.values())
        for _ in self._choices:
            self._turn = (self._turn + 1) % len(self._choices)
            port = self._choices[self._turn]
            # The claim first: a trial would make another policyd's copy fail to bind just then.
            if port not in held and self._claim(copy, port) and _is_free(port):
                return self.hold(copy, port)
        self._give_up_claim(copy)
        raise StartFailed(f"found no free port from {self._choices[0]} to {self._choices[-1]}")

    def hold(self, copy: str, port: int) -> int:
        self._held[copy] = port
        return port

    def take_back(self, copy: str, port: int) -> None:
        """For a copy that was found running. Its claim ended with the policyd that started it."""
        self.hold(copy, port)
        with suppress(OSError):  # A want of descriptors is no reason to lose a running copy.
            self._claim(copy, port)

    def release(self, copy: str) -> None:
        self._held.pop(copy, None)
        self._give_up_claim(copy)
        self._released.ring()

    async def turn_of(self, copy: str) -> None:
        """Waits for an earlier copy to leave its fixed port, as when a service is renamed."""
        port = self._held[copy]
        await self._released.until(
            lambda: copy == next(holder for holder, held in self._held.items() if held == port)
        )

    def _claim(self, copy: str, port: int) -> bool:
        """Until the copy listens, its port looks free to every other policyd on the machine."""
        with closing(socket.SocketType(socket.AF_UNIX)) as claim:
            try:
                claim.bind(f"\0wakegate-port-{port}")
            except OSError:
                return False
            self._give_up_claim(copy)
            self._claims[copy] = claim.detach()
        return True

    def _give_up_claim(self, copy: str) -> None:
        if copy in self._claims:
            os.close(self._claims.pop(copy))


def ephemeral_range() -> range:
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    return range(low, high + 1)


def outside(ephemeral: range) -> range:
    """Ports that no outgoing connection can take before the copy binds them, if there are any."""
    choices = (
        range(PREFERRED.start, min(PREFERRED.stop, ephemeral.start)),
        range(max(PREFERRED.start, ephemeral.stop), 65536),
        range(1024, ephemeral.start),
    )
    return next((ports for ports in choices if len(ports) >= ENOUGH), PREFERRED)


def _is_free(port: int) -> bool:
    # Without SO_REUSEADDR, so that it is free even for an app that does not set that.
    with closing(socket.SocketType(socket.AF_INET6 if _has_ipv6() else socket.AF_INET)) as trial:
        if _has_ipv6():
            trial.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
        try:
            trial.bind(("", port))
        except OSError:
            return False
    return True


_has_ipv6 = cache(socket.has_dualstack_ipv6)
