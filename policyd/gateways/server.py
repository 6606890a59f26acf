"""The control socket: who may connect, and what becomes of a gateway that disconnects."""

import fcntl
import logging
import os
import socket
import stat
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack, aclosing, suppress
from typing import NoReturn

import trio

from policyd.gateways.leases import Leases
from policyd.gateways.outbox import Outbox
from policyd.gateways.roster import Roster
from policyd.runtimes.connect import receive_some
from policyd.store import Journal, StoreError
from protocols import control
from protocols.control import (
    Activity,
    BadMessage,
    FromGateway,
    Hello,
    Listening,
    Unwelcome,
    Welcome,
)
from protocols.credentials import peer_user

HELLO_SECONDS = 5
MAX_GATEWAYS = 256
LOCK_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class ControlServer:
    def __init__(
        self, roster: Roster, journal: Journal, nursery: trio.Nursery, user: int | None = None
    ) -> None:
        """Only `user` may be a gateway. With none, root and policyd's own user may."""
        self._users = {0, os.geteuid()} if user is None else {user}
        self._roster = roster
        self._journal = journal
        self._nursery = nursery
        self.leases = Leases(roster, journal, nursery)
        # Until these come back or die, "every gateway agrees" must not be true.
        for gateway, lock in journal.gateways().items():
            self._lose(gateway, lock)

    async def serve(self, listener: socket.socket) -> NoReturn:
        listeners = [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
        await trio.serve_listeners(self._converse, listeners)

    async def _converse(self, stream: trio.SocketStream) -> None:
        try:
            async with aclosing(_messages(stream)) as messages:
                with trio.fail_after(HELLO_SECONDS):
                    hello = await anext(messages, None)
                if not isinstance(hello, Hello):
                    return
                if reason := self._objection(hello, stream):
                    log.warning("refused a gateway: %s", reason)
                    await stream.send_all(control.encode(Unwelcome(reason)))
                    return
                try:
                    self._journal.add_gateway(hello.gateway, hello.lock)
                except StoreError as error:  # A full disk must not take awake services down.
                    log.error("%s", error)
                await self._attend(hello, messages, Outbox(stream))
        except BadMessage as error:
            log.warning("dropped a gateway: %s", error)
        except (trio.BrokenResourceError, trio.TooSlowError):
            pass

    def _objection(self, hello: Hello, stream: trio.SocketStream) -> str | None:
        user = peer_user(stream.socket)
        if user not in self._users:
            return f"the gateway runs as user {user}, and must run as {max(self._users)}"
        if reason := version_objection(hello):
            return reason
        if self._roster.is_present(hello.gateway):
            return f"gateway {hello.gateway!r} is connected already"
        if self._roster.connected_locally >= MAX_GATEWAYS:
            return f"{MAX_GATEWAYS} gateways are connected already"
        return None

    async def _attend(
        self, hello: Hello, messages: AsyncIterator[FromGateway], outbox: Outbox
    ) -> None:
        outbox.put(Welcome(control.VERSION))
        self._roster.join(hello.gateway, outbox.put, hello.capabilities)
        self._nursery.start_soon(outbox.deliver)
        try:
            with outbox.scope:
                async for message in messages:
                    if not isinstance(message, Activity | Listening):
                        raise BadMessage(f"a {type(message).__name__.lower()} out of turn")
                    self._roster.hear(hello.gateway, message)
        finally:
            outbox.close()
            self._lose(hello.gateway, hello.lock)

    def _lose(self, gateway: str, lock: str) -> None:
        self._roster.leave(gateway)
        self._nursery.start_soon(self._await_death, gateway, lock)

    async def _await_death(self, gateway: str, lock: str) -> None:
        while self._roster.is_away(gateway):
            if _is_free(lock):
                self._roster.bury(gateway)
                with suppress(StoreError):  # A row left behind is buried again by the next policyd.
                    self._journal.remove_gateway(gateway)
            await trio.sleep(LOCK_POLL_SECONDS)


def version_objection(hello: Hello) -> str | None:
    if hello.version == control.VERSION:
        return None
    return (
        f"the gateway speaks version {hello.version} of the control protocol, and policyd"
        f" version {control.VERSION}; restart both from the same Wakegate"
    )


async def _messages(stream: trio.SocketStream) -> AsyncGenerator[FromGateway, None]:
    decoder = control.from_gateway()
    while data := await receive_some(stream.socket.fileno()):
        for message in decoder.feed(data):
            yield message


def _is_free(lock: str) -> bool:
    with ExitStack() as opened:
        try:
            # A gateway names the path and root may open it, which for a device is an act.
            opened.callback(os.close, place := os.open(lock, os.O_PATH | os.O_NOFOLLOW))
            if stat.S_ISREG(os.fstat(place).st_mode):
                file = os.open(f"/proc/self/fd/{place}", os.O_RDONLY | os.O_NONBLOCK)
                opened.callback(os.close, file)
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (FileNotFoundError, ValueError):
            return True
        except OSError:
            return False
    return True
