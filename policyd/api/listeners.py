"""The API's TCP ports and their certificate, kept in step with the settings and the files."""

import logging
import math
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio
from starlette.types import ASGIApp

from policyd.api.connection import Connection, Lobby
from policyd.certificates.pem import BadPem, read_certificate
from policyd.dashboard.files import with_pages
from policyd.lifecycle.services import Services
from policyd.settings import TlsFiles
from policyd.settings.network import is_loopback
from protocols.address import Address

LOOK_SECONDS = 2
ACCEPT_PAUSE = 0.01
"""So that handshakes take only a part of the loop, however many clients ask for one."""
BURST, BURST_PAUSE = 64, 0.001
"""After a quiet time so many come faster, for a browser that fetches the dashboard's files."""

log = logging.getLogger(__name__)


class Listeners:
    def __init__(self, services: Services, nursery: trio.Nursery) -> None:
        self.problems: list[str] = []
        self._services, self._nursery = services, nursery
        self._sockets: dict[Address, trio.socket.SocketType] = {}
        self._context: ssl.SSLContext | None = None
        self._loaded: tuple[bytes, bytes] | None = None
        self._lobby = Lobby()
        self._following = trio.Lock()

    async def serve(
        self, app: ASGIApp, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        self._app = with_pages(app)
        await self.follow()
        task_status.started()
        while True:
            await self._services.changed.until(
                lambda: self._sockets or self.problems or self._services.settings.api.listen
            )
            with trio.move_on_after(LOOK_SECONDS if self._sockets or self.problems else 0):
                await self._services.changed.wait()
            await self.follow()

    async def follow(self) -> None:
        """Opens and closes ports, and takes up a renewed certificate."""
        async with self._following:
            settings, problems = self._services.settings.api, []
            if not settings.tls:
                self._context = self._loaded = None
            elif problem := await self._take_up(settings.tls):
                problems.append(problem)
            wanted = settings.listen if self._context or not settings.tls else ()
            for address in self._sockets.keys() - wanted:
                self._sockets.pop(address).close()
            for address in wanted - self._sockets.keys():
                try:
                    self._sockets[address] = listening(address)
                    self._nursery.start_soon(
                        self.accept, self._sockets[address], lambda: self._context
                    )
                except OSError as error:
                    problems.append(f"cannot listen on {address} (api.listen): {error.strerror}")
            for problem in set(problems) - set(self.problems):
                log.error("%s", problem)
            self.problems = problems

    async def origin(self) -> str | None:
        """How a browser reaches the first of the ports that is open."""
        settings = self._services.settings.api
        address = next((each for each in settings.listen if each in self._sockets), None)
        if not address or not settings.tls:
            return address and f"http://{address}"
        host = await trio.to_thread.run_sync(_host_to_call, address.host, settings.tls)
        return f"https://{Address(host, address.port)}"

    async def _take_up(self, files: TlsFiles) -> str | None:
        assert files.cert and files.key
        try:
            await trio.to_thread.run_sync(self._load, files.cert, files.key)
        except OSError as error:
            meanwhile = "the last good one serves on" if self._context else "its ports stay closed"
            return f"cannot use the certificate of api.tls ({error}); meanwhile {meanwhile}"
        return None

    def _load(self, cert: Path, key: Path) -> None:
        if (content := (cert.read_bytes(), key.read_bytes())) != self._loaded:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.options |= ssl.OP_NO_RENEGOTIATION
            context.load_cert_chain(cert, key, password="")  # With none, OpenSSL would prompt.
            self._context, self._loaded = context, content

    async def accept(
        self, listener: trio.socket.SocketType, context: Callable[[], ssl.SSLContext | None]
    ) -> None:
        """Serves its clients until it is closed."""
        paid_until = -math.inf
        while listener.fileno() >= 0:
            try:
                client, _ = await listener.accept()
                connection = Connection(client, context(), self._lobby, client.getsockname()[1])
                self._nursery.start_soon(connection.serve, self._app)
            except (OSError, trio.ClosedResourceError) as error:
                log.debug("cannot accept a client of the API: %s", error)
            now = trio.current_time()
            paid_until = max(paid_until, now - BURST * ACCEPT_PAUSE) + ACCEPT_PAUSE
            await trio.sleep_until(max(paid_until, now + BURST_PAUSE))


def _host_to_call(listened: str, files: TlsFiles) -> str:
    """One that a browser will find in the certificate, if that can be had."""
    assert files.cert and files.key
    everywhere = listened in ("", "0.0.0.0", "::")
    with suppress(BadPem):
        names = [name for name in read_certificate(files.cert, files.key).names if "*" not in name]
        if names and listened not in names and (everywhere or not is_loopback(listened)):
            return names[0]
    return socket.gethostname() if everywhere else listened


def listening(address: Address) -> trio.socket.SocketType:
    both = not address.host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, dualstack_ipv6=both)
    except OSError as error:
        if error.errno and error.errno > 0:  # Python adds the address, as a repr.
            error.strerror = os.strerror(error.errno)
        raise
    return trio.socket.from_stdlib_socket(listener)
