"""What a copy does in each phase.

A duty gives the phase that follows, or None to begin again, or raises NotReady or StartFailed.
Any move of the copy cancels it.
"""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from policyd.lifecycle.copy import Copy
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.words import duration
from policyd.runtimes.interface import ENGINE_RETRY_SECONDS, NotReady, StartFailed, Unavailable

ADOPTION_SECONDS = 5
RECHECK_SECONDS = 10
RECHECK_PAUSE = 0.01
THAW_SECONDS = 2
STEP_ASIDE_SECONDS = 0.005
FLOWS_SECONDS = 0.2


async def _starting(copy: Copy) -> Phase:
    seconds = _start_seconds(copy)
    with trio.move_on_at(copy.facts.since + seconds):
        await copy.instance.first_sign()
        copy.note_probe(await copy.checkup.until_ready(math.inf))
        return Phase.READY
    found = copy.facts.note or "its probe got no answer"
    raise StartFailed(f"was not ready within {duration(seconds)}: {found}")


async def _adopting(copy: Copy) -> Phase:
    ready, was_ready = copy.settings.ready, copy.entry.phase == Phase.READY
    with suppress(NotReady), trio.move_on_after(math.inf if was_ready else ADOPTION_SECONDS):
        if copy.instance.freezer and await copy.freezer.is_frozen():
            return Phase.FREEZING  # The freeze may have been cut short.
        if was_ready:
            copy.note_probe(await copy.checkup.still_well(ready.period * (ready.failures - 1)))
        else:
            copy.note_probe(await copy.checkup.once())
        return Phase.READY
    return Phase.CHECKING if was_ready else Phase.STARTING


async def _ready(copy: Copy) -> None:
    # The traffic that was held may need this very core.
    await trio.sleep_until(copy.facts.since + STEP_ASIDE_SECONDS)
    copy.owner.poke()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_notice_freeze, copy)
        if copy.facts.asking or copy.facts.veto:
            nursery.start_soon(_outlast_veto, copy)
        # It is moved from here, so as to leave the pool before those have wound up.
        try:
            await copy.checkup.until_failing()
            await trio.lowlevel.checkpoint_if_cancelled()
            copy.move(Phase.CHECKING)
        except StartFailed as error:
            await trio.lowlevel.checkpoint_if_cancelled()
            copy.fail(str(error), Phase.DRAINING)


async def _notice_freeze(copy: Copy) -> None:
    if copy.runtime.shared and copy.instance.freezer:
        await copy.freezer.until(frozen=True)
        await trio.lowlevel.checkpoint_if_cancelled()
        copy.owner.facts.note_outside_freeze(trio.current_time())
        copy.move(Phase.FROZEN)


async def _outlast_veto(copy: Copy) -> None:
    facts, vetoes = copy.facts, copy.vetoes
    if facts.asking:
        asked_at = trio.current_time()
        facts.veto = await vetoes.busy(copy.settings, copy.address)
        facts.asking, facts.not_busy_at = False, asked_at
        copy.owner.poke()
    while facts.veto:
        wanted = copy.settings.sleeps
        facts.veto = await vetoes.look_again(copy.settings, copy.address) if wanted else ""
        facts.veto_ended_at = trio.current_time()
    copy.owner.poke()


async def _checking(copy: Copy) -> Phase:
    # Most often it has died, and the news is a moment behind the refused connection.
    await trio.sleep(RECHECK_PAUSE)
    with trio.move_on_after(_start_seconds(copy)):
        patience = RECHECK_SECONDS if copy.runtime.managed else math.inf
        copy.note_probe(await copy.checkup.until_ready(patience))
        return Phase.READY
    raise NotReady("stopped answering")


async def _sealing(copy: Copy) -> None:
    await trio.sleep_forever()


async def _vetting(copy: Copy) -> None:
    veto = await copy.vetoes.last_look(copy.settings, copy.address)
    await trio.lowlevel.checkpoint_if_cancelled()
    copy.facts.veto, copy.facts.vetted = veto, not veto
    copy.owner.poke()
    await trio.sleep_forever()


async def _freezing(copy: Copy) -> Phase:
    try:
        await copy.freezer.freeze()
    except NotReady as error:
        raise NotReady(f"could not be frozen: {error}") from None
    return Phase.FROZEN


async def _frozen(copy: Copy) -> Phase:
    await copy.freezer.until(frozen=False)
    return Phase.THAWING


async def _thawing(copy: Copy) -> Phase | None:
    try:
        await copy.freezer.thaw()
        copy.facts.launched_at = trio.current_time()
        copy.note_probe(await copy.checkup.still_well(THAW_SECONDS))
    except Unavailable as error:  # To start afresh would need the engine no less.
        copy.facts.note = str(error)
        await trio.sleep(ENGINE_RETRY_SECONDS)
        return None
    except NotReady as error:
        raise NotReady(f"did not come back from its freeze: {error}") from None
    return Phase.READY


async def _draining(copy: Copy) -> None:
    while copy.facts.flows and copy.address:
        with suppress(Unavailable):  # Then the drain lasts until its deadline.
            copy.facts.flows = await copy.owner.world.bypass.flows(copy.address)
            copy.owner.poke()
        await trio.sleep(FLOWS_SECONDS)
    await trio.sleep_forever()


def _start_seconds(copy: Copy) -> float:
    return copy.settings.start_seconds if copy.runtime.managed else math.inf


DUTIES: dict[Phase, Callable[[Copy], Awaitable[Phase | None]]] = {
    Phase.STARTING: _starting,
    Phase.ADOPTING: _adopting,
    Phase.READY: _ready,
    Phase.CHECKING: _checking,
    Phase.SEALING: _sealing,
    Phase.VETTING: _vetting,
    Phase.FREEZING: _freezing,
    Phase.FROZEN: _frozen,
    Phase.THAWING: _thawing,
    Phase.DRAINING: _draining,
}
