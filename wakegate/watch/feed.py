"""Keeps a picture of the services up to date, through any restart of policyd."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime

from wakegate.client import Client, Document
from wakegate.failures import BadInput, NoAnswer, Unreachable

RETRY_SECONDS = 0.5
POLL_SECONDS = 0.5
POLL_REST = 10
"""Times as long as the answer took, so that a long list leaves policyd to its work."""


@dataclass
class Picture:
    rows: dict[str, Document] = field(default_factory=dict)
    """By name, as the overview has them."""
    gateway: Document = field(default_factory=dict)
    detail: Document | None = None
    """Of the one service that was named."""
    lost: str = ""
    """Why all this may be out of date."""


def pictures(client: Client, name: str | None) -> Iterator[Picture]:
    """Raises Unreachable only if policyd never answered."""
    latest = None
    while True:
        try:
            if not name:
                with suppress(BadInput):  # A policyd from before an upgrade has no overview.
                    for latest in _streamed(client):
                        yield latest
            for latest in _polled(client, name):
                yield latest
        except Unreachable as failure:
            if latest is None:
                raise
            latest.lost = str(failure)
            yield latest
            time.sleep(RETRY_SECONDS)


def _streamed(client: Client) -> Iterator[Picture]:
    """It has a heartbeat, so the client's time limit notices a policyd that hangs."""
    picture, complete = Picture(), False
    with closing(client.stream("GET", "overview")) as chunks:
        for news in _documents(chunks):
            picture.rows |= {row["name"]: row for row in news.get("services", [])}
            for name in news.get("removed", []):
                picture.rows.pop(name, None)
            picture.gateway = news.get("gateway", picture.gateway)
            if complete := complete or "complete" in news:
                yield picture
    raise NoAnswer("policyd went away")


def _documents(chunks: Iterable[bytes]) -> Iterator[Document]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(json.loads, lines)


def _polled(client: Client, name: str | None) -> Iterator[Picture]:
    while True:
        asked_at = time.monotonic()
        status = client.status(name)
        pause = max(POLL_SECONDS, POLL_REST * (time.monotonic() - asked_at))
        rows = {service["name"]: _row(service) for service in status["services"]}
        yield Picture(rows, status["gateway"], status["services"][0] if name else None)
        time.sleep(pause)


def _row(service: Document) -> Document:
    if wake := service.get("last_wake"):
        at = datetime.fromisoformat(wake["at"]).timestamp()
        wake = wake | {"at": at, "cause": wake["cause"]["text"]}
    ready = sum(copy["phase"] == "ready" for copy in service["copies"])
    desired = service.get("desired_copies", 1)
    return service | {"ready": ready, "desired": desired, "last_wake": wake}
