"""One installation: policyd, the gateways and the machine, and how each is brought back."""

from collections.abc import Callable
from itertools import count

import trio

from policyd.settings import Settings
from policyd.store import Journal
from simulation.clients import Request
from simulation.clock import Call
from simulation.daemon import Policyd
from simulation.gateways import Gateway
from simulation.machine import Machine, Process
from simulation.oracle import Oracle
from simulation.scenario import App, Scenario
from simulation.stage import Stage
from simulation.worker import Worker

LEASE_MARGIN = 1.1


class Site:
    def __init__(
        self, stage: Stage, scenario: Scenario, journal: Journal, nursery: trio.Nursery
    ) -> None:
        self.stage, self.scenario, self.journal, self._nursery = stage, scenario, journal, nursery
        self.before_step: Callable[[str], None] = lambda step: None
        self.machine = Machine(stage)
        self.machine.on_end = self._break_off
        self.oracle = Oracle(stage, scenario, self.machine)
        self.leases_end_at = 0.0
        """Those of remote workers that are gone, or that an earlier policyd granted."""
        self.save_file()
        self._numbers = count(1)
        self._start_policyd()
        self.gateways = [Gateway(self, "local", scenario.local_workers, remote=False)]
        for number, size in enumerate(scenario.remote_workers, 1):
            self.gateways.append(Gateway(self, f"edge{number}", size, remote=True))

    @property
    def workers(self) -> list[Worker]:
        return [worker for gateway in self.gateways for worker in gateway.workers]

    def close(self) -> None:
        self.policyd.crash()
        for gateway in self.gateways:
            gateway.close()

    def save_file(self) -> None:
        self.settings = Settings.model_validate(self.scenario.file())

    def entrances(self, app: App) -> list[Worker]:
        return [w for w in self.workers if w.accepts and (app.routable or not w.gateway.remote)]

    def request(self, app: App, worker: Worker) -> Request | None:
        """None if the worker has no route for it."""
        if not (gate := worker.gates.by_service.get(app.name)) or not gate.route.hosts:
            return None
        request = Request(next(self._numbers), app, worker, gate)
        worker.run(Call(request.begin, ()))
        return request

    def abandon_leases(self, after: float) -> None:
        if self.scenario.remote_workers:
            end = self.stage.clock.now + after + LEASE_MARGIN * self.scenario.lease_seconds
            self.leases_end_at = max(self.leases_end_at, end)

    def crash_policyd(self, when: str) -> None:
        if self.policyd.alive:
            self.stage.tell("policyd", "crashes", when)
            self.stage.count(f"policyd crashed {when}")
            self.policyd.crash()
            self.stage.clock.call_later(pause := self.stage.seconds(0.01, 3), self._start_policyd)
            self.abandon_leases(pause)

    def _start_policyd(self) -> None:
        self.stage.tell("policyd", "starts")
        self.policyd = Policyd(self.stage, self.machine, self.oracle, lambda s: self.before_step(s))
        lease = self.scenario.lease_seconds if self.scenario.remote_workers else 0
        self._nursery.start_soon(
            self.policyd.live, self.settings, lease, self.journal, self._is_free
        )

    def _is_free(self, lock: str) -> bool:
        return all(worker.name != lock for worker in self.workers)

    def _break_off(self, process: Process) -> None:
        for request in self.oracle.open:
            if request.process is process:
                request.worker.call_later(0, request.finish, "lost with its copy")
