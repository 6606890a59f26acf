"""The control socket: who may connect, and how a gateway's lock is looked at."""

import fcntl
import logging
import os
import socket
import stat
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing, closing
from typing import NoReturn

import trio

from policyd.gateways.leases import Leases
from policyd.gateways.locks import Locks
from policyd.gateways.outbox import Outbox
from policyd.gateways.roster import Roster
from policyd.runtimes.connect import receive_some
from policyd.store import Journal
from protocols import control
from protocols.control import BadMessage, FromGateway, Hello, Unwelcome
from protocols.credentials import peer_user

HELLO_SECONDS = 5

log = logging.getLogger(__name__)


class ControlServer:
    def __init__(
        self, roster: Roster, journal: Journal, nursery: trio.Nursery, user: int | None = None
    ) -> None:
        """Only `user` may be a gateway. With none, root and policyd's own user may."""
        self._users = {0, os.geteuid()} if user is None else {user}
        self._nursery = nursery
        self._locks = Locks(roster, journal, nursery, _is_free)
        self.leases = Leases(roster, journal, nursery)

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
                with closing(Outbox(stream)) as outbox, outbox.scope:
                    self._nursery.start_soon(outbox.deliver)
                    await self._locks.attend(hello, messages, outbox.put)
        except BadMessage as error:
            log.warning("dropped a gateway: %s", error)
        except (trio.BrokenResourceError, trio.TooSlowError):
            pass

    def _objection(self, hello: Hello, stream: trio.SocketStream) -> str | None:
        user = peer_user(stream.socket)
        if user not in self._users:
            return f"the gateway runs as user {user}, and must run as {max(self._users)}"
        return version_objection(hello) or self._locks.objection(hello)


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
