"""Local gateways, on any transport. One that is away counts until the lock of its life is free."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import trio

from policyd.gateways.roster import Roster
from policyd.store import Journal, StoreError
from protocols.control import (
    VERSION,
    Activity,
    BadMessage,
    FromGateway,
    Hello,
    Listening,
    Message,
    Welcome,
)

MAX_GATEWAYS = 256
POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class Locks:
    def __init__(
        self,
        roster: Roster,
        journal: Journal,
        nursery: trio.Nursery,
        is_free: Callable[[str], bool],
    ) -> None:
        self._roster, self._journal, self._nursery = roster, journal, nursery
        self._is_free = is_free
        # Until these come back or die, "every gateway agrees" must not be true.
        for gateway, lock in journal.gateways().items():
            self._lose(gateway, lock)

    def objection(self, hello: Hello) -> str | None:
        if self._roster.is_present(hello.gateway):
            return f"gateway {hello.gateway!r} is connected already"
        if self._roster.connected_locally >= MAX_GATEWAYS:
            return f"{MAX_GATEWAYS} gateways are connected already"
        return None

    async def attend(
        self, hello: Hello, messages: AsyncIterator[FromGateway], send: Callable[[Message], None]
    ) -> None:
        """Serves a gateway that has said hello, until it goes."""
        try:
            self._journal.add_gateway(hello.gateway, hello.lock)
        except StoreError as error:  # A full disk must not take awake services down.
            log.error("%s", error)
        send(Welcome(VERSION))
        self._roster.join(hello.gateway, send, hello.capabilities)
        try:
            async for message in messages:
                if not isinstance(message, Activity | Listening):
                    raise BadMessage(f"a {type(message).__name__.lower()} out of turn")
                self._roster.hear(hello.gateway, message)
        finally:
            self._lose(hello.gateway, hello.lock)

    def _lose(self, gateway: str, lock: str) -> None:
        self._roster.leave(gateway)
        self._nursery.start_soon(self._await_death, gateway, lock)

    async def _await_death(self, gateway: str, lock: str) -> None:
        while self._roster.is_away(gateway):
            if self._is_free(lock):
                self._roster.bury(gateway)
                with suppress(StoreError):  # A row left behind is buried again by the next policyd.
                    self._journal.remove_gateway(gateway)
            await trio.sleep(POLL_SECONDS)
