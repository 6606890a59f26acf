"""Asks every worker for its figures, and adds them up."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from gateway.workers.board import ANSWERED, BEATS, ROWS, Board, State
from gateway.workers.figures import Figures, read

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
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        requests, held, in_flight, pool = (Counter[str]() for _ in range(4))
        for figures in self.living:
            for name, service in figures.services.items():
                held[name] += service.held
                in_flight[name] += service.in_flight
                pool[name] = max(pool[name], service.pool)
        refusals, ignored, pages = (Counter[str]() for _ in range(3))
        for figures in self.ever:
            refusals.update(figures.refusals)
            for name in figures.services.keys() & pool.keys():
                requests[name] += figures.services[name].requests
                ignored[name] += figures.services[name].ignored
                pages[name] += figures.services[name].waiting_pages
        yield _counter("requests", "Requests and TCP connections let in.", "service", requests)
        yield _counter("ignored", "Those of them that matched an ignore rule.", "service", ignored)
        yield _counter("waiting_pages", "Waiting pages sent.", "service", pages)
        yield _counter("refusals", "Answers given in a copy's place.", "cause", refusals)
        dropped = sum(figures.dropped_lines for figures in self.ever)
        text = "Lines of the access log that could not be written."
        yield CounterMetricFamily(f"{_PREFIX}access_log_dropped_lines", text, dropped)
        yield _gauge("held", "Requests and connections that wait.", "service", held)
        yield _gauge("in_flight", "Requests and connections at a copy.", "service", in_flight)
        yield _gauge("pool_size", "Copies that may get new traffic.", "service", pool)
        accepting = len(self.accepting)
        workers = {"accepting": accepting, "other": len(self.living) - accepting}
        yield _gauge("workers", "Worker processes.", "state", workers)
        connections = sum(figures.connections for figures in self.living)
        yield GaugeMetricFamily(f"{_PREFIX}connections", "Open client connections.", connections)
        linked = bool(accepting) and all(figures.linked for figures in self.accepting)
        text = "Whether every accepting worker is connected to policyd."
        yield GaugeMetricFamily(f"{_PREFIX}policyd_connected", text, linked)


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


def _counter(name: str, text: str, label: str, values: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(_PREFIX + name, text, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([key], value)
    return family


def _gauge(name: str, text: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(_PREFIX + name, text, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([key], value)
    return family
