"""Replays a trace through the real reconciler, on a virtual clock."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from random import Random
from unittest.mock import patch

import trio
from trio.testing import MockClock

from policyd.fleet.reconciler import Reconciler
from policyd.fleet.simulation.cluster import PretendCluster
from policyd.fleet.simulation.conditions import Chance, Conditions
from policyd.fleet.simulation.demand import HOUR, Trace
from policyd.fleet.simulation.outcome import Outcome, Sample
from policyd.fleet.simulation.provider import PretendProvider
from policyd.settings.fleet import FleetSettings
from policyd.store.database import IN_MEMORY
from policyd.store.journal import Journal

SAMPLES = 5000
MAX_DOWN_SECONDS = 60
EPOCH = 1_800_000_000


@dataclass
class Simulation:
    settings: FleetSettings
    conditions: Conditions
    provider_kind: type[PretendProvider] = PretendProvider
    cluster_kind: type[PretendCluster] = PretendCluster

    def run(self, trace: Trace) -> Outcome:
        with closing(Journal(IN_MEMORY)) as journal, _repeatable(self.conditions.seed), _quiet():
            try:
                return trio.run(self._replay, trace, journal, clock=MockClock(autojump_threshold=0))
            except BaseExceptionGroup as group:
                if group.subgroup(KeyboardInterrupt):
                    raise KeyboardInterrupt from None
                raise

    async def _replay(self, trace: Trace, journal: Journal) -> Outcome:
        chance, slots = Chance(self.conditions), self.settings.slots_per_host
        samples: list[Sample] = []
        async with trio.open_nursery() as nursery:
            cluster = self.cluster_kind(chance, slots)
            provider = self.provider_kind(chance, cluster, nursery)
            books = provider.books
            nursery.start_soon(self._policyd, journal, chance, provider, cluster)
            nursery.start_soon(_sample, trace.seconds / SAMPLES, provider, cluster, samples)
            for step in trace.steps:
                await trio.sleep_until(step.at)
                cluster.want(step.slots)
            await trio.sleep_until(trace.seconds)
            cluster.want(0)  # Those that still wait are counted too.
            nursery.cancel_scope.cancel()
        return Outcome(
            slots_per_host=slots,
            host_hours=books.host_seconds() / HOUR,
            bought=books.bought,
            most_hosts=books.most_billing,
            waits=cluster.waits,
            samples=samples,
            billing_at_end=len(books.billing),
            shed_busy=books.shed_busy,
            faults=+books.faults,
        )

    async def _policyd(
        self, journal: Journal, chance: Chance, provider: PretendProvider, cluster: PretendCluster
    ) -> None:
        """After a kill, only the journal is left."""
        settings = self.settings.model_copy(update={"provider": "simulated"})
        while True:
            reconciler = Reconciler(journal, lambda: EPOCH + trio.current_time())
            reconciler.configure(settings, provider, cluster, join_url="")
            async with trio.open_nursery() as life:
                life.start_soon(reconciler.run)
                await chance.kill.wait()
                life.cancel_scope.cancel()
            provider.books.faults["restarts"] += 1
            await trio.sleep(chance.dice.uniform(0, MAX_DOWN_SECONDS))


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """trio shuffles the tasks that are ready together. This is the switch that pytest-trio uses."""
    with patch.multiple("trio._core._run", _ALLOW_DETERMINISTIC_SCHEDULING=True, _r=Random(seed)):
        yield


@contextmanager
def _quiet() -> Iterator[None]:
    """The reconciler would log every make-believe fault."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


async def _sample(
    seconds: float, provider: PretendProvider, cluster: PretendCluster, samples: list[Sample]
) -> None:
    while True:
        samples.append(Sample(trio.current_time(), len(provider.books.billing), cluster.waiting))
        await trio.sleep(seconds)
