"""One service of a soak: its settings, its visitors, and what both ends saw."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from threading import Event

from bench import proxies
from bench.apps import recorder
from bench.callers import Caller, Exchange, GrpcAlone, Http1, Http1Anew, Http2, Tcp, WebSocket
from bench.programs import LOOPBACK, free_port

IDLE_SECONDS = 1
WAKE_SECONDS = 60
"""Enough for policyd to be killed twice over, with its longest pause before each restart."""
CALLERS: dict[str, list[type[Caller]]] = {
    "http": [Http1, Http1Anew, Http2, WebSocket],
    "h2c": [Http2, Http1, Http1Anew],
    "grpc": [GrpcAlone],  # Alone on its port, by which its connection is known.
    "tcp": [Tcp, Tcp],
}
PROTOCOLS = ("http", "grpc", "tcp", "h2c", "http")
EARLY_SHARE, EARLIEST_SECONDS = 0.05, 0.01
FIRST_LATE_SECONDS = 0.05
SOONER, LATER = 0.9, 1.5
"""The next visit, after one that found a sleep and one that did not. So four in five find one."""
STAGGER_SECONDS = 0.01
MOST_REQUESTS = 3
SILENT_SHARE = 0.01


class Service:
    def __init__(self, index: int, folder: Path, seed: int, numbers: Iterator[int]) -> None:
        self.protocol = PROTOCOLS[index % len(PROTOCOLS)]
        # Neither 7 nor 3 shares a factor with 5, so every protocol gets each.
        self.freezes, self.limited = index % 7 == 0, index % 3 == 1
        self.name = f"{self.protocol}-{index}"
        self.own_port = free_port() if self.protocol in ("grpc", "tcp") else None
        self.record = folder / f"{self.name}.record"
        self.record.touch()
        self.exchanges: list[Exchange] = []
        self.entries: list[recorder.Entry] = []
        self.cycles = Counter[str]()
        self._late = FIRST_LATE_SECONDS
        self._reader = recorder.Reader(self.record)
        self._chance, self._numbers = Random(f"{seed} {self.name}"), numbers

    @classmethod
    def many(cls, count: int, folder: Path, seed: int) -> list["Service"]:
        numbers = itertools.count(1)
        return [cls(index, folder, seed, numbers) for index in range(count)]

    def table(self) -> dict[str, object]:
        freezing = {"mode": "freeze", "stop_after": IDLE_SECONDS} if self.freezes else {}
        return {
            "command": recorder.command(self.protocol, self.name, self.record),
            "protocol": self.protocol,
            **({"listen": f"{LOOPBACK}:{self.own_port}"} if self.own_port else {}),
            **({} if self.own_port else {"hosts": [self.name]}),
            **({"memory_mb": 32} if self.limited else {}),  # For the sake of a cgroup.
            **proxies.sleepy(idle_seconds=IDLE_SECONDS, wake_seconds=WAKE_SECONDS, **freezing),
        }

    def read_record(self) -> bool:
        """Tells whether it has slept since the last reading."""
        self.entries += self._reader.news()
        before, self.cycles = self.cycles, recorder.cycles(self.entries)
        return self.cycles != before

    def keep_visiting(self, shared_port: int, over: Event) -> None:
        """Every caller comes at first, and then some of them as each idle time ends."""
        callers = [kind(self.own_port or shared_port, self.name) for kind in CALLERS[self.protocol]]
        coming, due, chance = callers, time.monotonic() + self._chance.random(), self._chance
        with ThreadPoolExecutor(len(callers)) as threads:
            while not over.wait(due - time.monotonic()):
                delays = [0, *(chance.uniform(0, STAGGER_SECONDS) for _ in coming[1:])]
                pauses = [self._pauses(first=delay) for delay in delays]
                due = max(threads.map(self._visit, coming, pauses)) + IDLE_SECONDS + self._offset()
                coming = chance.sample(callers, chance.randint(1, len(callers)))
        for caller in callers:
            caller.hang_up()

    def _offset(self) -> float:
        """It follows the moment at which a sleep can no longer be cancelled, on any machine."""
        self._late = min(self._late * (SOONER if self.read_record() else LATER), IDLE_SECONDS)
        if self._chance.random() < EARLY_SHARE:
            return -self._chance.uniform(0, EARLIEST_SECONDS)
        return self._late * self._chance.uniform(0.5, 1.5)

    def _pauses(self, first: float) -> list[float]:
        """Before each request of a visit. A tunnel must outlast the long ones."""
        more = range(self._chance.randrange(MOST_REQUESTS))
        silent = (self._chance.random() < SILENT_SHARE for _ in more)
        return [first, *(1.5 * IDLE_SECONDS if each else 0 for each in silent)]

    def _visit(self, caller: Caller, pauses: list[float]) -> float:
        for pause in pauses:
            time.sleep(pause)
            self.exchanges.append(caller.exchange(next(self._numbers)))
        if caller.is_tunnel:
            caller.hang_up()
        return time.monotonic()
