"""The loopback ports that are open only while somebody uses the dashboard through them."""

import logging

import trio

from policyd.api.listeners import Listeners, listening
from policyd.dashboard.sessions import Sessions
from policyd.lifecycle.verbs import Refused
from policyd.ports import claimant
from policyd.projects.projects import Projects
from policyd.store import StoreError
from policyd.tokens import Tokens
from protocols.address import Address

LOOPBACK = "127.0.0.1"
LOOK_SECONDS = 30
"""A port closes at the second look that finds it unused, so its page can learn what happened."""

log = logging.getLogger(__name__)


class Door:
    def __init__(self, projects: Projects, tokens: Tokens, listeners: Listeners) -> None:
        self.sessions = Sessions(projects.world.journal, tokens)
        self.ports: list[int] = []
        self._listeners, self._nursery = listeners, projects.world.nursery
        self._services = projects.services

    def reopen(self) -> None:
        """The ports that were open before a restart."""
        try:
            for port in self.sessions.ports():
                try:
                    self.open(port)
                except Refused as refusal:
                    # Their pages may have sent their secrets to whatever listens there now.
                    self.sessions.end_on(port)
                    log.warning("the dashboard's sessions have ended: %s", refusal)
        except StoreError as error:
            log.error("%s", error)

    def open(self, port: int | None) -> int:
        """With None, any will do. Raises Refused."""
        for already in self.ports:
            if port in (None, already):
                return already
        address = Address(LOOPBACK, port or 0)
        if port and (key := claimant(self._services.settings, port)):
            raise Refused(f"cannot listen on {address}: the port is that of {key}")
        try:
            listener = listening(address)
        except OSError as error:
            raise Refused(f"cannot listen on {address}: {error.strerror}") from None
        self.ports.append(listener.getsockname()[1])
        self._nursery.start_soon(self._listeners.accept, listener, lambda: None)
        self._nursery.start_soon(self._close_when_unused, listener, self.ports[-1])
        return self.ports[-1]

    async def _close_when_unused(self, listener: trio.socket.SocketType, port: int) -> None:
        with listener:
            unused = 0
            while unused < 2:
                await trio.sleep(LOOK_SECONDS)
                try:
                    unused = 0 if port in self.sessions.ports() else unused + 1
                except StoreError as error:
                    log.error("%s", error)
            self.ports.remove(port)
