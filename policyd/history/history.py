"""Watches the services wake and sleep. It notes times in memory, and stores them later."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from policyd.bell import Bell
from policyd.gateways.traffic import Traffic
from policyd.history.archive import Archive
from policyd.history.causes import cause_of
from policyd.history.trace import Trace, beginning
from policyd.history.wakes import Cause, Wake
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import SERVING, Phase, State
from policyd.projects.projects import Projects
from policyd.store.history import HistoryStore
from protocols.control import Release

WRITE_SECONDS = 1
"""From a change to its writing. By then the gateways have told of the release."""
WAKE_PATIENCE_SECONDS = 2
"""How much longer a write waits for the wakes that are under way."""
HEARTBEAT_SECONDS = 60
"""While anything is awake, so that a crash leaves no more than this unknown."""


class History:
    def __init__(self, projects: Projects) -> None:
        self.archive = Archive(HistoryStore(projects.store.journal), projects.world.wall_clock)
        self.listeners: list[Callable[[str, Wake], None]] = []
        """Told of each wake, a second or so after its end."""
        self._projects, self._world = projects, projects.world
        self._traces: dict[str, Trace] = {}
        self._awake: dict[str, Wake | None] = {}
        """With the wake that made it so, if that is known."""
        self._epochs: dict[str, int] = {}
        """Of the pool at that wake's end. A later pool's release is of some other hold."""
        self._commands: dict[str, Cause] = {}
        self._untold: list[tuple[str, Wake]] = []
        self._noted = Bell()
        self._due = self._redefined = True

    async def run(self) -> None:
        """To be started as soon as the services have been recovered."""
        self._resume()
        self._projects.dropped.append(self._forget)
        self._world.onlookers.append(self._look)
        self._world.roster.on_release = self._released
        self._world.nursery.start_soon(self._follow_definitions)
        try:
            while True:
                with trio.move_on_after(
                    HEARTBEAT_SECONDS if self._awake or self.archive.failing else math.inf
                ):
                    await self._noted.until(lambda: self._due)
                self._due, told = False, len(self._untold)
                await trio.sleep(WRITE_SECONDS)
                with trio.move_on_after(WAKE_PATIENCE_SECONDS):
                    while self._traces:
                        await trio.sleep(WRITE_SECONDS / 4)
                await self._write()
                self._tell(told)
        finally:
            await self._write()

    @contextmanager
    def commanded(self, name: str, verb: str, actor: str) -> Iterator[None]:
        """A wake that this command brings about is put down to it."""
        cause = Cause("command", f"a `{verb}` command from {actor}")
        if verb not in ("sleep", "stop"):
            self._commands[name] = cause
        try:
            yield
        finally:
            if self._commands.get(name) is cause:
                del self._commands[name]

    def wakes(self, name: str, limit: int) -> list[Wake]:
        """The latest first."""
        if name in self._traces:  # It tells of being ready a moment late.
            self._look(self._projects.services.by_name[name].facts)
        if trace := self._traces.get(name):
            return [trace.so_far(trio.current_time()), *self.archive.wakes(name, limit - 1)]
        return self.archive.wakes(name, limit)

    def _look(self, facts: Facts) -> None:
        """A wake waits for this."""
        name = facts.name
        if not (facts.copies or name in self._traces or name in self._awake):
            if facts.state is not State.WAKING:
                return
        elif facts.in_phase(Phase.ADOPTING):
            return
        if not facts.settings or name not in self._projects.by_name:
            self._traces.pop(name, None)
            return
        now, upstream = trio.current_time(), facts.settings.runtime == "upstream"
        serving = facts.in_phase(Phase.READY) if upstream else facts.in_phase(*SERVING)
        if name in self._awake:
            if serving:
                return
            self._sleeps(name, self._world.wall_clock())
        traffic = self._world.roster.traffic(name)
        if upstream:  # Nobody wakes one.
            self._traces.pop(name, None)
        elif name not in self._traces:
            self._begin(facts, traffic, now)
        trace = self._traces.get(name)
        if trace and trace.follow(facts, traffic, now):
            self._finish(name, trace, now)
            if trace.wake.outcome == "ready" and not serving:
                self._sleeps(name, self._world.wall_clock())
        elif serving:
            self._wakes(name, None, self._world.wall_clock())

    def _begin(self, facts: Facts, traffic: Traffic, now: float) -> None:
        if (began := beginning(facts, traffic, now)) is None:
            return
        name = facts.name
        call = self._world.roster.cause(name) if traffic.held else None
        operation = self._projects.by_name[name].operation
        commanded = self._commands.get(name) if facts.wanted else None
        cause = commanded or cause_of(facts, operation, bool(traffic.held), call, self._cause)
        if cause.call:  # What it waited before a back-off ended belongs to the wake that failed.
            began = min(began, max(now - cause.call.seconds, facts.retry_at))
        at = self._world.wall_clock() - (now - began)
        self._traces[name] = Trace(Wake(self.archive.next_id(), at, cause, "under_way", {}), began)

    def _cause(self, name: str) -> Cause | None:
        return self._traces[name].wake.cause if name in self._traces else None

    def _finish(self, name: str, trace: Trace, now: float) -> None:
        del self._traces[name]
        self.archive.add(name, trace.wake)
        self._untold.append((name, trace.wake))
        if trace.wake.outcome == "ready":
            self._epochs[name] = self._world.roster.epoch(name)
            self._wakes(name, trace.wake, self._world.wall_clock() - (now - trace.counted_until))
        self._note()

    def _released(self, name: str, release: Release) -> None:
        self._look(self._projects.services.by_name[name].facts)
        wake = self._awake.get(name)
        if wake and release.epoch <= self._epochs.get(name, -1):
            wake.phases["release"] = max(wake.phases.get("release", 0), release.seconds)
            self.archive.add(name, wake)

    def _wakes(self, name: str, wake: Wake | None, at: float) -> None:
        self._awake[name] = wake
        self.archive.turn(name, True, at)
        self._note()

    def _sleeps(self, name: str, at: float) -> None:
        self._epochs.pop(name, None)
        if wake := self._awake.pop(name):
            wake.slept_at = at
            self.archive.add(name, wake)
        self.archive.turn(name, False, at)
        self._note()

    def _forget(self, name: str) -> None:
        for by_name in (self._traces, self._awake, self._epochs):
            by_name.pop(name, None)
        self.archive.remove(name)

    def _resume(self) -> None:
        services = self._projects.services.by_name
        left_awake, last_seen = self.archive.resume(self._projects.by_name)
        for name in left_awake:
            latest = self.archive.wakes(name, 1)
            lasting = (w for w in latest if w.outcome == "ready" and w.slept_at is None)
            self._awake[name] = next(lasting, None)
            if not any(copy.adopted for copy in services[name].facts.up):
                self._sleeps(name, last_seen)
        for service in services.values():
            self._look(service.facts)

    async def _follow_definitions(self) -> None:
        while True:
            await self._projects.services.changed.wait()
            self._redefined = True
            self._note()

    def _note(self) -> None:
        self._due = True
        self._noted.ring()

    async def _write(self) -> None:
        redefined, self._redefined = self._redefined or self.archive.failing, False
        await self.archive.write(self._projects.by_name if redefined else None)

    def _tell(self, count: int) -> None:
        told, self._untold = self._untold[:count], self._untold[count:]
        for name, wake in told:
            for listener in self.listeners:
                listener(name, wake)
