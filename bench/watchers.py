"""What an open dashboard and a Prometheus ask of the daemons, from the other core."""

import os
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from itertools import count
from time import monotonic
from urllib.parse import urlsplit

from bench import client, cores
from bench.failure import Failure
from bench.programs import LOOPBACK, PATIENCE_SECONDS

STREAM = "application/x-ndjson"


@dataclass
class Watchers:
    gets: Mapping[str, Mapping[str, str]]
    metrics_ports: Sequence[int]
    last_service: str

    @contextmanager
    def dashboard(self) -> Iterator[None]:
        """From when the overview is complete."""
        with ExitStack() as stack:
            streams = [found for url in self.gets if (found := self._replay(url, stack))]
            if not streams:
                raise Failure("the dashboard opened no stream")
            pool = stack.enter_context(_aside(len(streams)))
            readers = [pool.submit(reply.read) for _, reply in streams]
            for connection, _ in streams:
                stack.callback(connection.shutdown, socket.SHUT_RDWR)
            yield
            if any(reader.done() for reader in readers):
                raise Failure("the dashboard's stream ended")

    @contextmanager
    def scrapes(self, first_after: float = 0) -> Iterator[None]:
        over, first = threading.Event(), monotonic() + first_after

        def keep_scraping(port: int) -> None:
            for second in count():
                if over.wait(first + second - monotonic()):
                    return
                self.scrape(port)

        with _aside(len(self.metrics_ports)) as pool:
            scrapers = [pool.submit(keep_scraping, port) for port in self.metrics_ports]
            try:
                yield
            finally:
                over.set()
            for scraper in scrapers:
                scraper.result()

    def scrape(self, port: int) -> None:
        if f'"{self.last_service}"'.encode() not in client.get(port, "/metrics"):
            raise Failure(f"the metrics on port {port} do not name {self.last_service}")

    def _replay(self, url: str, stack: ExitStack) -> tuple[socket.socket, HTTPResponse] | None:
        """Gives what is still open."""
        address = urlsplit(url)
        connection = HTTPConnection(LOOPBACK, address.port, timeout=PATIENCE_SECONDS)
        try:
            stack.enter_context(closing(connection))
            path = f"{address.path}?{address.query}".removesuffix("?")
            connection.request("GET", path, headers=self.gets[url])
            own = stack.enter_context(connection.sock.dup())
            reply = stack.enter_context(connection.getresponse())
            if reply.status != 200:
                raise Failure(f"GET {path} got {reply.status} {reply.reason}")
            if reply.headers.get_content_type() != STREAM:
                reply.read()
                return None
            if not any(b'"complete"' in line for line in reply):
                raise Failure(f"GET {path} ended before it was complete")
            return own, reply
        except (OSError, HTTPException) as error:
            raise Failure(f"GET {url} failed: {error!r}") from None


def _aside(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "watcher", os.sched_setaffinity, (0, [cores.other()]))
