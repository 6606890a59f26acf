"""Tells viewers of all their services, and then of what changes. With none, nothing runs."""

import logging
import math
from collections import Counter
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec
import trio

from policyd.api.callers import Caller
from policyd.api.parts import Parts
from policyd.dashboard.board import Board, Viewer
from policyd.dashboard.stirrings import QUICK_SECONDS, Stirrings

ROUND_SECONDS = 0.25
HEARTBEAT_SECONDS = 5
RECOUNT_SECONDS = 5
"""While actions await approval, since one lapses with no event."""
ROWS_A_LINE = 100

log = logging.getLogger(__name__)


class Overview:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._world = parts, parts.definitions.projects.world
        self._boards: dict[object, Board] = {}
        self._stirrings: Stirrings | None = None
        """While rounds are being made."""
        self._approvals = Counter[str]()

    async def lines(self, caller: Caller, service: str | None) -> AsyncGenerator[bytes, None]:
        with self._viewing(caller, service) as (board, viewer):
            if not board.heading:  # From then on the rounds keep it, and tell every viewer.
                await board.head(self._approvals)
            names, heading, patience = board.names(), board.heading, QUICK_SECONDS
            yield self._line(heading | {"total": len(names)})
            for first in range(0, len(names), ROWS_A_LINE):
                some = names[first : first + ROWS_A_LINE]
                patience = await board.make(some, patience)
                yield self._line(board.take(some, viewer))
            yield self._line({"complete": True})
            while not board.broken:
                if not viewer.unsent and heading == board.heading:
                    await viewer.bell.wait(trio.current_time() + HEARTBEAT_SECONDS)
                news = {key: now for key, now in board.heading.items() if now != heading[key]}
                heading, some = board.heading, list(islice(viewer.unsent, ROWS_A_LINE))
                yield self._line(news | board.take(some, viewer))

    def _line(self, fields: dict[str, Any]) -> bytes:
        return msgspec.json.encode({"now": self._world.wall_clock()} | fields) + b"\n"

    @contextmanager
    def _viewing(self, caller: Caller, service: str | None) -> Iterator[tuple[Board, Viewer]]:
        if not self._stirrings:
            self._count_approvals()
            self._stirrings = Stirrings()
            self._world.onlookers.append(self._stirrings.note)
            self._world.nursery.start_soon(self._run, self._stirrings)
        key, viewer = (caller.project, service), Viewer()
        if key not in self._boards:
            self._boards[key] = Board(self._parts, caller, service, self._stirrings)
        board = self._boards[key]
        board.viewers.add(viewer)
        try:
            yield board, viewer
        finally:
            board.viewers.remove(viewer)
            if not board.viewers and not board.broken:
                del self._boards[key]

    async def _run(self, stirrings: Stirrings) -> None:
        try:
            await self._make_rounds(stirrings)
        except Exception:  # Such as a disk that fails. The viewers come again.
            log.exception("the overview failed")
        finally:
            self._world.onlookers.remove(stirrings.note)
            for board in self._boards.values():
                board.break_off()
            self._boards, self._stirrings = {}, None

    async def _make_rounds(self, stirrings: Stirrings) -> None:
        definitions, actions = self._parts.definitions, self._parts.approvals.actions
        labels, writes, counted_at = definitions.discovery.outcome.warnings, -1, -math.inf
        while self._boards:
            await trio.sleep(ROUND_SECONDS)
            patience = await stirrings.calm(QUICK_SECONDS)
            now, stirred = trio.current_time(), stirrings.take()
            if writes != actions.store.writes or (
                self._approvals and now > counted_at + RECOUNT_SECONDS
            ):
                self._count_approvals()
                writes, counted_at = actions.store.writes, now
            if labels is not definitions.discovery.outcome.warnings:
                before, labels = labels, definitions.discovery.outcome.warnings
                stirred |= before.keys() | labels.keys()
            for board in list(self._boards.values()):
                patience = await board.follow(stirred, self._approvals, patience)

    def _count_approvals(self) -> None:
        pending = self._parts.approvals.actions.newest(None, None, only_pending=True)
        self._approvals = Counter(action.project for action in pending if not action.approval)
