"""The task that gets a service's runtime ready for it, and sees it started by somebody else."""

import logging
import math
from collections.abc import Callable

import trio

from policyd.bell import Bell
from policyd.lifecycle.facts import Facts, Failures
from policyd.probes import load_for
from policyd.runtimes.interface import ENGINE_RETRY_SECONDS, Runtime, StartFailed, Unavailable
from policyd.settings import ServiceSettings

log = logging.getLogger(__name__)


class Attendant:
    def __init__(
        self, facts: Facts, nursery: trio.Nursery, poke: Callable[[], None], rested: Bell
    ) -> None:
        self._facts = facts
        self._nursery = nursery
        self._poke = poke
        self._rested = rested
        self._task = trio.CancelScope()
        self._look = trio.CancelScope()

    def begin(self, runtime: Runtime, settings: ServiceSettings) -> None:
        self.end()
        self._task = trio.CancelScope()
        self._nursery.start_soon(self._attend, self._task, runtime, settings)

    def end(self) -> None:
        self._task.cancel()

    def look_away(self) -> None:
        """What runs from now on is our own copy."""
        self._facts.found = False
        self._look.cancel()

    async def _attend(
        self, task: trio.CancelScope, runtime: Runtime, settings: ServiceSettings
    ) -> None:
        facts = self._facts
        load_for(settings)
        with task:
            while True:
                try:
                    if settings.fault:
                        raise StartFailed(settings.fault)
                    await runtime.prepare(facts.name, settings)
                    await trio.lowlevel.checkpoint_if_cancelled()
                    self._prepared()
                    while runtime.shared:
                        await self._watch(runtime, settings)
                    return
                except Unavailable as error:
                    # It may be back in a moment, so traffic is held and not refused.
                    await self._hindered(Failures(1, str(error)))
                except StartFailed as error:
                    await self._hindered(self._one_more(str(error)))
                except Exception:  # One service's fault must harm no other.
                    log.exception("%s: cannot prepare it", facts.name)
                    await self._hindered(self._one_more("it met an error in policyd; see its log"))

    def _prepared(self) -> None:
        facts = self._facts
        if facts.hindrance.count:  # That is what its starts failed of.
            facts.failures = Failures()
        facts.prepared, facts.hindrance = True, Failures()
        self._poke()

    async def _watch(self, runtime: Runtime, settings: ServiceSettings) -> None:
        facts = self._facts
        await self._rested.until(lambda: not (facts.copies or facts.found or facts.closed))
        with trio.CancelScope() as self._look:
            await runtime.until_running(facts.name, settings)
            await trio.lowlevel.checkpoint_if_cancelled()
            facts.note_found()
            self._poke()

    def _one_more(self, reason: str) -> Failures:
        hindrance = Failures(self._facts.hindrance.count)
        hindrance.add(reason, trio.current_time())
        return hindrance

    async def _hindered(self, hindrance: Failures) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        facts = self._facts
        facts.prepared, facts.wanted, facts.hindrance = False, False, hindrance
        self._poke()
        if hindrance.retry_at == -math.inf:
            await trio.sleep(ENGINE_RETRY_SECONDS)
        else:
            await trio.sleep_until(hindrance.retry_at)
