"""Requests, and their way to a copy. They stand for the relay and its connections."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gateway.causes import Cause, Reply
from gateway.gate import Gate
from gateway.ignoring import Rule
from protocols.control import Ignore, Member
from simulation.machine import Process
from simulation.scenario import App

if TYPE_CHECKING:
    from simulation.worker import Worker

CONNECT_SECONDS = 0.05
_MONITORS = Rule(Ignore(status=200))


class Request:
    request = target = None
    """A waiting page would need these."""

    def __init__(self, number: int, app: App, worker: "Worker", gate: Gate) -> None:
        self.number, self.app, self.worker = number, app, worker
        self._gate, self._stage, self._oracle = gate, worker.stage, worker.site.oracle
        self._ignored = self._stage.mishap(0.08)
        self.held_since = self.retry_after = 0.0
        self.way: Way | None = None
        self.process: Process | None = None
        self.ending = ""
        self.retried = False

    def __str__(self) -> str:
        return f"request {self.number}"

    def begin(self) -> None:
        kind = "a monitor's, " * self._ignored
        self._stage.tell(self, f"comes to {self.worker}, {kind}for {self.app.name}")
        self._oracle.arrived(self)
        self._gate.enter_ignored(self, _MONITORS) if self._ignored else self._gate.enter(self)
        if self._stage.mishap(0.12):
            self.worker.call_later(self._stage.seconds(0.001, 2), self.finish, "left by its client")

    def forward(self, process: Process) -> None:
        self._stage.tell(self, "reaches", process)
        self._oracle.forwarding(self, process)
        self.process = process
        stage = self._stage
        seconds = stage.seconds(0.1, 4) if stage.mishap(0.25) else stage.seconds(0.001, 0.05)
        self.worker.call_later(seconds, self.finish, "served")

    def finish(self, ending: str) -> None:
        if self.ending:
            return
        self.end(ending)
        if self.way:
            self.way.waiting.pop(self, None)
            self._gate.leave(self.way, self if self._ignored else None)
        else:
            self._gate.withdraw(self)

    def end(self, ending: str) -> None:
        self._stage.tell(self, "is", ending)
        self._oracle.ending(self, ending)
        self.ending = ending

    # For the gate

    def admit(self, way: "Way", waited: float) -> None:
        self._oracle.admitting(self, way.member)
        self.way = way
        way.connect(self)

    def recall(self) -> None:
        self.way = None

    def turn_away(self, cause: Cause, retry_after: float, waited: float) -> None:
        self.retry_after = retry_after
        self.end(f"refused: {cause.name.lower()}")

    def stand_in(self, cause: Cause, reply: Reply, waited: float) -> None:
        self.end("answered by a rule")


class Way:
    """It knows only the address, so it reaches whatever listens there."""

    def __init__(self, worker: "Worker", gate: Gate, member: Member) -> None:
        self.member, self.in_flight = member, 0
        self.waiting: dict[Request, None] = {}
        self._worker, self._gate, self._stage = worker, gate, worker.stage
        self._pooling = False

    def open(self) -> None:
        self._pooling = True

    def close(self) -> None:
        self._pooling = False

    def abandon(self) -> Sequence[Request]:
        self.close()
        return self._take_waiting()

    def connect(self, request: Request) -> None:
        self.waiting[request] = None
        if self._stage.mishap(0.3):
            seconds = self._stage.seconds(1e-4, CONNECT_SECONDS)
            self._worker.call_later(seconds, self._connected, request)
        else:
            self._connected(request)

    def _connected(self, request: Request) -> None:
        gate = self._gate
        if request not in self.waiting:
            return
        if process := self._worker.site.machine.listener(self.member.address):
            if not gate.has_lease or gate.has_lease():
                del self.waiting[request]
                request.forward(process)
            if self.waiting and not self._pooling:
                gate.take_back(self, self._take_waiting())
        elif not request.retried and self._stage.chance(0.3):  # An idle connection had died.
            del self.waiting[request]
            request.retried = True
            gate.take_back(self, [request])
        else:
            self._stage.count("connects refused")
            gate.unreachable(self, self._take_waiting())

    def _take_waiting(self) -> list[Request]:
        waiting, self.waiting = list(self.waiting), {}
        return waiting
