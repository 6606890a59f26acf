"""Finding out whether the app in a container accepts connections, with no help from the engine."""

from contextlib import suppress
from ipaddress import ip_address

import trio

from policyd.runtimes.connect import Stream, connect
from policyd.runtimes.containers.processes import Processes
from policyd.runtimes.containers.way import Way
from policyd.runtimes.interface import NotReady
from policyd.runtimes.locator import Locator
from policyd.runtimes.mark import Mark
from policyd.runtimes.tree import Tree
from protocols.address import Address

FIRST_CONNECT_SECONDS = 0.02
CONNECT_SECONDS = 3
FORWARDER_SECONDS = 0.25
"""A forwarder that finds nothing behind it has hung up by then."""
SURVEY_SECONDS = 1
MAX_NAMED = 3


async def hangs_up(stream: Stream, seconds: float) -> bool:
    """As an engine's forwarder does, when it has accepted for an app that does not listen yet."""
    with trio.move_on_after(seconds) as silence, suppress(trio.BrokenResourceError):
        return not await stream.receive_some()
    return not silence.cancelled_caught


class Doorway:
    def __init__(self, way: Way, port: int, processes: Processes | None) -> None:
        """`port` is the one inside."""
        self._way = way
        self._port = port
        self._processes = processes
        self._connect_seconds: float = FIRST_CONNECT_SECONDS
        self._next_survey = trio.current_time() + SURVEY_SECONDS
        self._hint = ""
        self._locator = None
        if way.kind == "loopback" and processes:  # Anything on the machine may have that port.
            self._locator = Locator(port, Tree(Mark(processes.container, 0), processes.main))

    async def open(self) -> Address:
        if self._locator:
            return await self._locator.locate()
        try:
            await self._knock()
        except NotReady as error:
            raise NotReady(self._explanation() or str(error)) from None
        self._connect_seconds, self._hint = CONNECT_SECONDS, ""
        return self._way.address

    async def _knock(self) -> None:
        published, address = self._way.kind == "published", self._way.address
        if published and self._processes and not any(map(self._serves, self._listeners())):
            raise NotReady(f"nothing listens on port {self._port}")
        with await self._connect() as stream:
            if published and not self._processes and await hangs_up(stream, FORWARDER_SECONDS):
                raise NotReady(f"nothing listens on port {self._port}, behind {address}")

    async def _connect(self) -> Stream:
        # A link that has just come up may lose a packet, and TCP would wait a second to resend it.
        with trio.move_on_after(self._connect_seconds):
            return await connect(self._way.address)
        self._connect_seconds = min(2 * self._connect_seconds, CONNECT_SECONDS)
        raise NotReady(f"cannot connect to {self._way.address}: no answer")

    def _explanation(self) -> str:
        if (now := trio.current_time()) >= self._next_survey:
            self._next_survey = now + SURVEY_SECONDS
            self._hint = self._survey()
        return self._hint

    def _survey(self) -> str:
        port, listeners = self._port, self._listeners()
        if not self._processes:
            return (
                f"cannot connect to {self._way.address};"
                f" in its container, it must listen on 0.0.0.0 and port {port}"
            )
        if not listeners or any(map(self._serves, listeners)):
            return ""
        if hidden := [each for each in listeners if each.port == port]:
            return f"it listens only on {hidden[0]} inside its container; have it listen on 0.0.0.0"
        found = ", ".join(map(str, listeners[:MAX_NAMED]))
        return f"it listens on {found}, not on port {port}; set `port` to the one it uses"

    def _listeners(self) -> list[Address]:
        return self._processes.listeners() if self._processes else []

    def _serves(self, listener: Address) -> bool:
        ip = ip_address(listener.host.removeprefix("::ffff:"))
        return listener.port == self._port and not ip.is_loopback
