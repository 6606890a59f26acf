"""The task that sees one copy through its phases, from its start until nothing of it is left."""

import logging
from contextlib import suppress

import trio
from msgspec.structs import replace

from policyd.lifecycle.copy import Copy, record_of
from policyd.lifecycle.duties import DUTIES
from policyd.lifecycle.phases import TRANSITIONS, Phase
from policyd.lifecycle.pool import is_unwanted
from policyd.runtimes.interface import ENGINE_RETRY_SECONDS, NotReady, StartFailed, Unavailable
from policyd.store import StoreError

STOP_RETRY_SECONDS = 5
HAND_OVER_PAUSE = 0.1

log = logging.getLogger(__name__)


async def live(copy: Copy, stray: bool = False) -> None:
    """Runs until the copy is gone. Cancelling this leaves the copy as it is.

    A `stray` runs already. Only its launch takes hold of it, so that is done though it is leaving.
    """
    try:
        if stray or copy.facts.phase is Phase.STARTING:
            await _launch(copy)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_notice_exit, copy)
            if copy.runtime.picks:
                nursery.start_soon(_notice_recall, copy)
            while copy.facts.phase is not Phase.STOPPING:
                await _spend_phase(copy)
            nursery.cancel_scope.cancel()
    except (StartFailed, Unavailable, StoreError) as error:
        copy.fail(str(error), Phase.STOPPING)
    except Exception:  # One service's fault must harm no other.
        log.exception("%s: lost track of copy %s", copy.entry.service, copy.entry.id)
        copy.fail("met an error in policyd; see its log", Phase.STOPPING)
    await _stop(copy)
    copy.move(Phase.GONE)


async def _launch(copy: Copy) -> None:
    journal = copy.owner.world.journal
    journal.save_copy(copy.entry)
    await copy.instance.start()
    copy.facts.launched_at = trio.current_time()
    if copy.runtime.managed and not copy.runtime.shared:
        record = record_of(copy.instance, copy.facts.demand)
        journal.save_copy_apart(replace(copy.entry, record=record))
    if copy.instance.addresses:
        copy.owner.poke()


async def _notice_exit(copy: Copy) -> None:
    copy.fail(await copy.instance.wait(), Phase.STOPPING)


async def _notice_recall(copy: Copy) -> None:
    await copy.instance.until_recalled()
    if Phase.DRAINING in TRANSITIONS[copy.facts.phase]:
        copy.move(Phase.DRAINING)


async def _spend_phase(copy: Copy) -> None:
    phase, failure = copy.facts.phase, None
    with trio.CancelScope() as copy.duty:
        try:
            following = await DUTIES[phase](copy)
        except (StartFailed, NotReady) as error:
            failure = str(error)
        # If the copy was moved while the answer was on its way, the answer is void.
        await trio.lowlevel.checkpoint_if_cancelled()
    if copy.duty.cancelled_caught:
        return
    copy.duty = None
    if failure is not None:
        unused = phase in (Phase.STARTING, Phase.FREEZING)
        copy.fail(failure, Phase.STOPPING if unused else Phase.DRAINING)
    elif following:
        copy.move(following)


async def _stop(copy: Copy) -> None:
    service = copy.owner.facts
    while True:
        try:
            if service.let_go or (copy.left_running and not service.closed):
                return await _release(copy)
            if copy.address and copy.is_routed and copy.runtime.managed:
                await copy.owner.world.bypass.cut(copy.address)
            if await _is_handed_over(copy):
                return None
            return await copy.instance.stop()
        except NotReady as error:
            copy.facts.note = str(error)
            await trio.sleep(ENGINE_RETRY_SECONDS)
        except Exception:
            log.exception("%s: cannot stop copy %s yet", copy.entry.service, copy.entry.id)
            await trio.sleep(STOP_RETRY_SECONDS)


async def _is_handed_over(copy: Copy) -> bool:
    service = copy.owner.facts

    def is_wanted() -> bool:
        return not (is_unwanted(service, copy.facts) or copy.facts.outdated)

    if not (copy.runtime.picks and is_wanted() and await copy.instance.hand_over()):
        return False
    # Until the next copy may start, only this one could stop what it leaves.
    while is_wanted() and trio.current_time() < service.failures.retry_at:
        await trio.sleep(HAND_OVER_PAUSE)
    return is_wanted()


async def _release(copy: Copy) -> None:
    with suppress(NotReady):  # It may be gone.
        if await copy.freezer.is_frozen():
            await copy.freezer.thaw()
