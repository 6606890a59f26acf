"""Kills policyd, workers and copies at random, and notes what each took with it."""

import math
import os
import select
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from threading import Event
from typing import NamedTuple

import psutil

from bench.apps import recorder
from bench.callers.caller import ANY_PORT
from bench.soak import daemons
from bench.soak.daemons import POLICYD, WORKER
from bench.soak.service import IDLE_SECONDS, Service
from bench.threads import Task
from protocols.kernel import pidfd_open

COPY = "copy"
GAP_SECONDS = {POLICYD: (1, 20), WORKER: (0.5, 14), COPY: (0, 0.5)}
"""Some of a daemon's pass 10 s, after which the pause before its restart is short again."""
QUICK_GAP_SECONDS = 0.5, 1.5
AFTER_A_REQUEST_SECONDS = 0.0001, 2 * IDLE_SECONDS
POLL_SECONDS = 0.001


class Kill(NamedTuple):
    role: str
    pid: int
    began_at: float
    ended_at: float
    """It last ran between the two."""
    service: str = ""
    """A copy's."""
    connections: frozenset[tuple[int, int]] = frozenset()
    """A worker's, by its port and the peer's."""


class Killer:
    """When `quick`, it kills one of each role, and soon."""

    def __init__(
        self, root: psutil.Process, services: Sequence[Service], seed: int, quick: bool
    ) -> None:
        self.kills: list[Kill] = []
        self._root, self._services, self._quick = root, services, quick
        self._chances = {role: Random(f"{seed} {role}") for role in GAP_SECONDS}
        self._readers = {service: recorder.Reader(service.record) for service in services}

    @property
    def has_struck_each(self) -> bool:
        return {kill.role for kill in self.kills} == GAP_SECONDS.keys()

    def tasks(self) -> list[Task]:
        strikes = {POLICYD: self._kill_policyd, WORKER: self._kill_worker, COPY: self._kill_copy}
        return [partial(self._keep_killing, role, strike) for role, strike in strikes.items()]

    def _keep_killing(self, role: str, strike: Callable[[Event], Kill | None], over: Event) -> None:
        gaps = QUICK_GAP_SECONDS if self._quick else GAP_SECONDS[role]
        while not over.wait(self._chances[role].uniform(*gaps)):
            with suppress(psutil.NoSuchProcess, ProcessLookupError):  # A copy may have slept.
                if kill := strike(over):
                    self.kills.append(kill)
                    if self._quick:
                        return

    def _kill_policyd(self, _: Event) -> Kill | None:
        policyd = self._pick(POLICYD)
        return Kill(POLICYD, policyd.pid, *_kill(policyd)) if policyd else None

    def _kill_worker(self, _: Event) -> Kill | None:
        """It is suspended first, so that the list of its connections is exact."""
        if not (worker := self._pick(WORKER)):
            return None
        began_at = time.monotonic()
        worker.suspend()
        try:
            while worker.status() != psutil.STATUS_STOPPED:
                time.sleep(POLL_SECONDS)
            held = {(c.laddr.port, c.raddr.port) for c in worker.net_connections("tcp4") if c.raddr}
        finally:
            ended_at = _kill(worker)[1]
        held |= {(port, ANY_PORT) for port, _ in held}
        return Kill(WORKER, worker.pid, began_at, ended_at, connections=frozenset(held))

    def _kill_copy(self, over: Event) -> Kill | None:
        """Some time after a request has reached it, so it may be busy, idle, sealed or frozen."""
        service = self._chances[COPY].choice(self._services)
        reader = self._readers[service]
        reader.news()
        while not (got := [each for each in reader.news() if each.event == recorder.REQUEST]):
            if over.wait(POLL_SECONDS):
                return None
        copy = psutil.Process(got[-1].pid)
        if str(service.record) not in copy.cmdline():
            return None
        time.sleep(_on_any_scale(self._chances[COPY], *AFTER_A_REQUEST_SECONDS))
        return Kill(COPY, copy.pid, *_kill(copy), service.name)

    def _pick(self, role: str) -> psutil.Process | None:
        alive = daemons.of_role(self._root, role)
        return self._chances[role].choice(alive) if alive else None


def _kill(process: psutil.Process) -> tuple[float, float]:
    """The times just before the signal, and once its sockets are closed."""
    ended = pidfd_open(process.pid)
    try:
        began_at = time.monotonic()
        process.kill()  # psutil refuses if the pid has become another's.
        waiting = select.poll()
        waiting.register(ended, select.POLLIN)
        waiting.poll()
        return began_at, time.monotonic()
    finally:
        os.close(ended)


def _on_any_scale(chance: Random, least: float, most: float) -> float:
    """Each factor of ten is as likely as the next."""
    return math.exp(chance.uniform(math.log(least), math.log(most)))
