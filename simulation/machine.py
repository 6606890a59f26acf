"""Make-believe processes, which outlive any policyd. What they do is the truth that is checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from policyd.bell import Bell
from protocols.address import Address
from simulation.scenario import App
from simulation.stage import Stage


@dataclass(eq=False)
class Process:
    identity: str
    app: App
    index: int
    release: str
    label: str
    address: Address
    planned_at: float
    listens_at: float = math.inf
    ready_at: float = math.inf
    signalled: bool = False
    frozen: bool = False
    ended: bool = False
    crashed: bool = False
    unwell_since: float = math.inf
    """When it first stopped listening for a while."""
    changed: Bell = field(default_factory=Bell)

    def __str__(self) -> str:
        return f"{self.app.name}:{self.identity}"


class Machine:
    def __init__(self, stage: Stage) -> None:
        self.running: dict[str, Process] = {}
        self.on_end: Callable[[Process], None] = lambda process: None
        self.on_halt: Callable[[Process], None] = lambda process: None
        self._stage, self._clock = stage, stage.clock
        self._bad_starts = stage.dice.choice([0, 0, 0.1, 0.4])

    def listener(self, address: Address) -> Process | None:
        now, running = self._clock.now, self.running.values()
        return next((p for p in running if p.address == address and now >= p.listens_at), None)

    def launch(self, process: Process) -> None:
        stage = self._stage
        stage.tell(process, "is launched, at", process.address)
        self.running[process.identity] = process
        process.listens_at = self._clock.now + stage.seconds(0.001, 0.1)
        process.ready_at = process.listens_at + stage.dice.choice([0, 0.05, 0.2])
        if "broken" in process.label or stage.mishap(self._bad_starts):
            stage.count("starts that fail")
            process.ready_at = math.inf
            self._clock.call_later(stage.seconds(0.001, 0.5), self.crash, process)
        elif stage.mishap(self._bad_starts):
            stage.count("starts that are slow")
            process.ready_at += stage.seconds(0.5, 6)

    def signal(self, process: Process) -> None:
        self._stage.tell(process, "is told to stop")
        process.signalled, process.frozen = True, False
        self.on_halt(process)
        seconds = self._stage.seconds(0.001, 1.5 if self._stage.mishap(0.5) else 0.05)
        self._clock.call_later(seconds, self._end, process)

    def set_frozen(self, process: Process, frozen: bool) -> None:
        self._stage.tell(process, "is frozen" if frozen else "is thawed")
        process.frozen = frozen
        process.changed.ring()
        if frozen:
            self.on_halt(process)
        elif self._stage.mishap(self._bad_starts):
            self._stage.count("thaws that fail")
            self.deafen(process, self._stage.seconds(0.1, 5))

    def deafen(self, process: Process, seconds: float) -> None:
        self._stage.tell(process, f"stops listening for {seconds:.3f} s")
        process.listens_at = self._clock.now + seconds
        process.unwell_since = min(process.unwell_since, self._clock.now)

    def crash(self, process: Process) -> None:
        process.crashed = not process.signalled
        self._end(process)

    def _end(self, process: Process) -> None:
        if not process.ended:
            self._stage.tell(process, "crashes" if process.crashed else "exits")
            process.ended = True
            del self.running[process.identity]
            process.changed.ring()
            self.on_end(process)
