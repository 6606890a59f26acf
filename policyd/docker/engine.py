"""The one client that all of policyd shares."""

import json
import math
import re
from collections import deque
from collections.abc import Mapping, Set
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlencode

import msgspec
import trio

from policyd.docker.events import EXISTENCE, RUNS, SHORT_ID, Events, Watch
from policyd.docker.exchange import PATIENCE_SECONDS, Connection, Exchange, Refused, decode
from policyd.docker.sockets import default_socket
from policyd.docker.views import Container, Summary
from policyd.runtimes.interface import Unavailable
from policyd.settings import DockerSettings

PING_SECONDS = 4
MAX_IDLE_CONNECTIONS = 8
MAX_QUESTIONS = 32
"""At once. After a gap in the events, every service has one."""
SECOND_LOOKS = (0.01, 0.1)
"""The pauses before a question is put again."""

T = TypeVar("T")


class Engine:
    """Every call raises Unavailable if the engine is down or hung, and Refused if it says no."""

    def __init__(self, settings: DockerSettings, nursery: trio.Nursery) -> None:
        self._configured = settings.socket
        self._answered: Path | None = None
        self._idle = deque[Connection](maxlen=MAX_IDLE_CONNECTIONS)
        self._questions = trio.Semaphore(MAX_QUESTIONS)
        self._events = Events(self._subscribe, nursery)
        self.stops = self._events.stops

    @property
    def socket(self) -> Path:
        # While the default engine is away, another must not pass for it.
        return self._configured or self._answered or default_socket()

    def follow(self, settings: DockerSettings) -> None:
        if settings.socket != self._configured:
            self._configured = settings.socket
            self._events.reconnect()

    def watch(
        self, container: str | None = None, actions: Set[str] = EXISTENCE | RUNS
    ) -> AbstractContextManager[Watch]:
        """Of a name or an id, or of all containers. Enter it, look, await `changed`, look again."""
        return self._events.watch(container, actions)

    async def ping(self) -> None:
        (await self._connect()).close()

    async def containers(self, label: str | None = None) -> list[Summary]:
        """Stopped ones too. `label` is "KEY" or "KEY=VALUE"."""
        filters = json.dumps({"label": [label]} if label else {})
        return await self.get("/containers/json", list[Summary], all=1, filters=filters)

    async def inspect(self, container: str) -> Container | None:
        """By its name, its id or its short id."""
        if not re.fullmatch(r"\w[\w.-]*", container):
            return None
        found = await self.find(f"/containers/{container}/json", Container)
        # For want of a container named "db", the engine offers any whose id begins so.
        return found if found and container in (found.name, found.id, found.id[:SHORT_ID]) else None

    async def find(self, path: str, shape: type[T]) -> T | None:
        try:
            return await self.get(path, shape)
        except Refused as error:
            if error.status != 404:
                raise
        return None

    async def get(self, path: str, shape: type[T], **query: object) -> T:
        """Podman answers 500 if a container ends or is removed while it is being looked at."""
        for pause in SECOND_LOOKS:
            try:
                return await self._get_once(path, shape, query)
            except Refused as error:
                if error.status != 500:
                    raise
            await trio.sleep(pause)
        return await self._get_once(path, shape, query)

    async def _get_once(self, path: str, shape: type[T], query: Mapping[str, object]) -> T:
        with trio.move_on_after(PATIENCE_SECONDS) as waiting:
            async with self._questions:
                waiting.deadline = math.inf
                with await self.send("GET", path, query) as exchange:
                    return decode(await exchange.body(), shape)
        raise Unavailable(f"the engine is hung: {MAX_QUESTIONS} questions wait for an answer")

    async def post(
        self, path: str, body: object = None, patience: float = PATIENCE_SECONDS, **query: object
    ) -> bytes:
        with await self.send("POST", path, query, body, patience=patience) as exchange:
            return await exchange.body()

    async def delete(self, path: str, **query: object) -> None:
        """What has gone already is no error."""
        try:
            with await self.send("DELETE", path, query) as exchange:
                await exchange.body()
        except Refused as error:
            if error.status != 404:
                raise

    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        patience: float = PATIENCE_SECONDS,
    ) -> Exchange:
        """Unless this returns, the engine will not act on the request.

        `patience` is for an engine that answers pings meanwhile. With no limit, none are sent.
        """
        connection = self._idle_connection() or await self._connect()
        target = quote(path, safe="/:@") + (f"?{urlencode(query)}" if query else "")
        content = b"" if body is None else msgspec.json.encode(body)
        kind = {"Content-Type": "application/json"} if content else {}
        await connection.send(method, target, content, {**kind, **(headers or {})})
        pulse = self.ping if patience < math.inf else None
        return Exchange(connection, patience, pulse, self._idle.append)

    def _idle_connection(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.path == self.socket and connection.usable():
                return connection
        return None

    async def _connect(self) -> Connection:
        """Speaks the engine's own version: Docker 29 refuses those that 20.10 knows."""
        connection = Connection(self.socket)
        await connection.send("GET", "/_ping", b"", {})
        with Exchange(connection, PING_SECONDS) as ping:
            version = dict((await ping.head()).headers).get(b"api-version", b"")
            await ping.body()
        if not re.fullmatch(rb"\d+\.\d+", version) or not connection.close.alive:
            raise Unavailable(f"what answers at {connection.path} is neither Docker nor Podman")
        connection.prefix = f"/v{version.decode()}"
        if not self._configured:
            self._answered = connection.path
        return connection

    async def _subscribe(self) -> Exchange:
        filters = json.dumps({"type": ["container", "network"]})
        return await self.send("GET", "/events", {"filters": filters}, patience=math.inf)
