"""Asks every worker for its figures, and adds them up."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gateway.workers.board import ANSWERED, BEATS, ROWS, Board, State
from gateway.workers.figures import Figures, read
from protocols.exposition import Family

ANSWER_SECONDS = 1
POLL_SECONDS = 0.002

_PREFIX = "wakegate_gateway_"


@dataclass
class Census:
    ever: list[Figures]
    """Of every row, for the counters."""
    living: list[Figures]
    accepting: list[Figures]
    """Of those that accept connections, and answered in time."""

    @property
    def can_serve(self) -> bool:
        return any(figures.ports for figures in self.accepting)

    @cached_property
    def text(self) -> bytes:
        return "".join([*self._of_services(), *self._of_the_whole()]).encode()

    def _of_services(self) -> Iterator[str]:
        zeros = {name: 0 for figures in self.living for name in figures.services}
        requests, ignored, pages, held, in_flight, pool = (zeros.copy() for _ in range(6))
        for figures in self.living:
            for name, service in figures.services.items():
                if service.held or service.in_flight or service.pool:
                    held[name] += service.held
                    in_flight[name] += service.in_flight
                    pool[name] = max(pool[name], service.pool)
        for figures in self.ever:
            for name, service in figures.services.items():
                if (service.requests or service.waiting_pages) and name in zeros:
                    requests[name] += service.requests
                    ignored[name] += service.ignored
                    pages[name] += service.waiting_pages
        names = tuple(zeros)
        for family, values in (
            (_counter("requests", "Requests and TCP connections let in."), requests),
            (_counter("ignored", "Those of them that matched an ignore rule."), ignored),
            (_counter("waiting_pages", "Waiting pages sent."), pages),
            (_gauge("held", "Requests and connections that wait."), held),
            (_gauge("in_flight", "Requests and connections at a copy."), in_flight),
            (_gauge("pool_size", "Copies that may get new traffic."), pool),
        ):
            yield _by_service(family, names, tuple(values.values()))

    def _of_the_whole(self) -> Iterator[str]:
        refusals = Counter[str]()
        for counts in filter(None, (figures.refusals for figures in self.ever)):
            refusals.update(counts)
        yield _counter("refusals", "Answers given in a copy's place.").by("cause", refusals)
        dropped = sum(figures.dropped_lines for figures in self.ever)
        text = "Lines of the access log that could not be written."
        yield _counter("access_log_dropped_lines", text).alone(dropped)
        accepting = len(self.accepting)
        workers = {"accepting": accepting, "other": len(self.living) - accepting}
        yield _gauge("workers", "Worker processes.").by("state", workers)
        connections = sum(figures.connections for figures in self.living)
        yield _gauge("connections", "Open client connections.").alone(connections)
        linked = bool(accepting) and all(figures.linked for figures in self.accepting)
        text = "Whether every accepting worker is connected to policyd."
        yield _gauge("policyd_connected", text).alone(int(linked))


async def take_census(board: Board) -> Census:
    """A worker that does not answer in time counts with its last figures."""
    board.call_census()
    deadline = time.monotonic() + ANSWER_SECONDS
    while _silent(board) and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    living, silent = _running(board), _silent(board)
    notes = [read(board, row) for row in range(ROWS)]
    accepting = [row for row in living if board.state(row) == State.ACCEPTING and row not in silent]
    return Census(notes, [notes[row] for row in living], [notes[row] for row in accepting])


def _running(board: Board) -> list[int]:
    """The note in a starting worker's row is still that of the one before."""
    return [row for row in board.taken() if board.words(row)[BEATS]]


def _silent(board: Board) -> list[int]:
    return [row for row in _running(board) if board.words(row)[ANSWERED] != board.census]


@lru_cache(maxsize=12)
def _by_service(family: Family, names: tuple[str, ...], values: tuple[int, ...]) -> str:
    """Most of the six families are as they were at the last scrape."""
    return family.by("service", dict(zip(names, values, strict=True)))


def _counter(name: str, text: str) -> Family:
    return Family(f"{_PREFIX}{name}_total", "counter", text)


def _gauge(name: str, text: str) -> Family:
    return Family(_PREFIX + name, "gauge", text)
