"""One seed, from its first draw to its verdict."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from unittest.mock import patch

import trio
from trio._core import _run as scheduler

from policyd.store import Journal
from policyd.store.database import IN_MEMORY
from simulation.calm import Calm
from simulation.orders import Operator
from simulation.scenario import draw
from simulation.site import Site
from simulation.stage import Check, Outcome, Stage
from simulation.storm import Storm

EPOCHS_A_POLICYD = 1000


def simulate(seed: int, transcribed: bool = False) -> Outcome:
    stage = Stage(seed, transcribed)
    with _repeatable(seed), _overheard(stage), closing(Journal(IN_MEMORY)) as journal:
        try:
            trio.run(_play, stage, journal, clock=stage.clock, instruments=[stage.clock])
        except Exception as error:
            stage.fail_of(error)
    return stage.outcome


async def _play(stage: Stage, journal: Journal) -> None:
    scenario = draw(stage.dice)
    for name, table in scenario.file()["services"].items():
        stage.tell("file", name, table)
    stage.tell("file", f"{scenario.gpus} gpus, leases of {scenario.lease_seconds} s")
    with stage.scope:
        async with trio.open_nursery() as nursery:
            with closing(Site(stage, scenario, journal, nursery)) as site:
                operator = Operator(site)
                await trio.sleep(Storm(site, operator).seconds)
                await Calm(site, operator).check()
            stage.scope.cancel()


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seeds trio's order of tasks, by the switch that it has for Hypothesis, and counts out ids."""
    identities, epochs = count(1), count(EPOCHS_A_POLICYD, EPOCHS_A_POLICYD)
    scheduler._r.seed(seed)
    with (
        patch.object(scheduler, "_ALLOW_DETERMINISTIC_SCHEDULING", True),
        patch.object(secrets, "token_hex", lambda size: f"{next(identities):02x}"),
        patch.object(secrets, "randbits", lambda bits: next(epochs)),
    ):
        yield


class _Ear(logging.Handler):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:  # The product has caught a bug of its own.
            self._stage.fail(Check.ERROR, self.format(record))
        self._stage.tell("log", record.getMessage())


@contextmanager
def _overheard(stage: Stage) -> Iterator[None]:
    with ExitStack() as undo:
        for logger in map(logging.getLogger, ("policyd", "gateway")):
            undo.enter_context(patch.multiple(logger, handlers=[_Ear(stage)], propagate=False))
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO if stage.transcribed else logging.ERROR)
        yield
