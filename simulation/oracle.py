"""The checks. They go by what clients, processes and the operator see, not by the product.

Each exemption is a limit that the manual states, and is counted.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from protocols.control import Member
from simulation.clients import CONNECT_SECONDS, Request
from simulation.machine import Machine, Process
from simulation.scenario import MAX_COPIES, App, Scenario
from simulation.stage import Check, Stage

if TYPE_CHECKING:
    from simulation.gateways import Gateway
    from simulation.worker import Worker

CONNECTS_SECONDS = (MAX_COPIES + 2) * CONNECT_SECONDS
"""Connects that fail, and the one that succeeds, are no part of a request's wait."""


@dataclass
class Dismissal:
    """An order that may rightly drain copies."""

    app: App
    given_at: float
    done_at: float = math.inf


class Oracle:
    def __init__(self, stage: Stage, scenario: Scenario, machine: Machine) -> None:
        self.apps = {app.name: app for app in scenario.apps}
        self.dismissals: list[Dismissal] = []
        self.stopped: set[str] = set()
        self.open: dict[Request, float] = {}
        """With when each was last given a copy."""
        self._stage, self._clock = stage, stage.clock
        self._scenario, self._machine = scenario, machine
        self._launched: dict[str, Process] = {}
        self._past_deadline: set[Request] = set()
        self._leases: dict[str, tuple[float, float]] = {}
        """By worker, from when until when it has had one without a gap."""

    def open_at(self, worker: "Worker") -> list[Request]:
        return [request for request in self.open if request.worker is worker]

    # Requests

    def arrived(self, request: Request) -> None:
        self.open[request] = math.inf
        self._look_after(request, request.app.wake_seconds / request.worker.gateway.clock_rate)

    def _look_after(self, request: Request, seconds: float) -> None:
        paused = request.worker.paused_seconds
        self._clock.call_later(seconds + CONNECTS_SECONDS, self._check_wait, request, paused)

    def _check_wait(self, request: Request, paused_before: float) -> None:
        if request.ending or request.process:
            return
        if paused := request.worker.paused_seconds - paused_before:
            self._stage.count("exempt: a wait while its worker hung")
            self._look_after(request, paused + request.app.wake_seconds)
        else:
            self._stage.fail(Check.LATE, f"{request} still waits after its wake_seconds")

    def admitting(self, request: Request, member: Member) -> None:
        if request.way or request.ending:
            self._stage.fail(Check.TWICE, f"{request} is let through again, to {member.copy}")
        self.open[request] = self._clock.now
        gateway, limit = request.worker.gateway, request.app.max_concurrency
        beside = (r for r in self.open if r.way and r.worker.gateway is gateway)
        if limit and sum(bool(r.way and r.way.member == member) for r in beside) >= limit:
            self._stage.fail(Check.BOUNDS, f"{member.copy} gets more than {limit} at once")

    def forwarding(self, request: Request, process: Process) -> None:
        assert request.way
        fail, meant = self._stage.fail, self._launched[request.way.member.copy]
        if request.process:
            fail(Check.TWICE, f"{request} is forwarded again, to {process}")
        elif meant is not process and meant.crashed:
            self._stage.count("exempt: the port of a crashed copy was taken")
        elif request in self._past_deadline:
            pass
        elif meant is not process:
            fail(Check.UNFIT, f"{request} is meant for {meant}, and reaches {process}")
        elif process.signalled or process.frozen:
            state = "frozen" if process.frozen else "stopping"
            fail(Check.UNFIT, f"{request} reaches {process}, which is {state}")
        elif self._clock.now < process.ready_at:
            fail(Check.UNFIT, f"{request} reaches {process}, which is not ready")

    def ending(self, request: Request, ending: str) -> None:
        if request.ending:
            self._stage.fail(Check.TWICE, f"{request} was {request.ending}, and now is {ending}")
        self.open.pop(request, None)
        self._stage.count(f"requests {ending}")

    def lose_connections(self, worker: "Worker") -> None:
        for request in self.open_at(worker):
            request.end("lost with its worker")

    def count_queues(self, gateway: "Gateway") -> None:
        if len(self.open) > 1:
            held = (r for r in self.open if not r.way and r.worker.gateway is gateway)
            for name, count in Counter(request.app.name for request in held).items():
                if count > self.apps[name].max_requests:
                    self._stage.fail(Check.BOUNDS, f"{gateway.name} holds {count} for {name}")

    # Copies

    def launching(self, process: Process) -> None:
        app, fail, others = process.app, self._stage.fail, self._machine.running.values()
        self._launched[process.identity] = process
        self._stage.count("copies launched")
        if app.name in self.stopped:
            fail(Check.STOPPED, f"{process} is launched, though {app.name} is stopped")
        for other in others:
            may_overlap = other.release != process.release and not (app.fixed_port or app.routable)
            if other.app is app and other.index == process.index and not may_overlap:
                fail(Check.LEAK, f"{process} is launched in the place that {other} has")
        if app.gpus + sum(other.app.gpus for other in others) > self._scenario.gpus:
            fail(Check.BOUNDS, f"{process} is launched with no room for it")

    def halting(self, process: Process, how: str) -> None:
        self._stage.count(f"copies {how}")
        for request in self.open:
            if not request.way or request.way.member.copy != process.identity:
                continue
            if how != "frozen" and self._has_had_its_drain(request, process):
                self._stage.count("exempt: cut at the deadline of a drain")
                self._past_deadline.add(request)
            elif self._has_outlived_lease(request):
                self._stage.count("exempt: cut after its gateway's lease")
            else:
                self._stage.fail(Check.CUT, f"{process} is {how} with {request} in flight")

    def _has_had_its_drain(self, request: Request, process: Process) -> bool:
        orders = (d for d in self.dismissals if d.app is process.app)
        times = [order.given_at for order in orders if order.done_at >= process.planned_at]
        began = max(min([process.unwell_since, *times]), self.open[request])
        return self._clock.now >= began + process.app.drain_seconds

    def _has_outlived_lease(self, request: Request) -> bool:
        if not request.worker.gateway.remote:
            return False
        since, until = self._leases[request.worker.name]
        return self.open[request] < since or self._clock.now >= until

    # The control connection

    def leased(self, worker: str, seconds: float) -> None:
        now = self._clock.now
        since, until = self._leases.get(worker, (now, now))
        self._leases[worker] = since if now <= until else now, now + seconds
