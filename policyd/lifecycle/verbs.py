"""What an operator can ask of a service. Each returns when it is so, or raises Refused."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from policyd.lifecycle.needs import reached, standing_need
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.service import Service
from policyd.store import StoreError

CONFIRM_SECONDS = 5
PREPARE_SECONDS = 3600
"""An image may be large."""


class Refused(Exception):
    pass


async def prepare(service: Service) -> None:
    facts = service.facts
    service.try_again()
    await wait(service, lambda: facts.prepared or facts.hindrance.count > 0, PREPARE_SECONDS)
    if not facts.prepared and facts.settings:
        reason = facts.hindrance.reason or "it is still being prepared"
        raise Refused(f"{facts.name} cannot start: {reason}")


async def wake(service: Service) -> None:
    facts = service.facts
    if facts.closed:
        raise _refusal(service)
    facts.sleep_now = False
    facts.kept_awake_at = trio.current_time()
    chain, patience = with_dependencies(service), service.settings.idle.wake_seconds
    for each in chain:
        each.try_again()
    facts.wanted = True
    with trio.move_on_after(sum(map(wake_seconds, chain))):
        while facts.wanted and not service.over:
            await wait(service, lambda: not facts.wanted or _crowded(chain), math.inf)
            # Room is waited for no longer than a request would.
            if not await wait(service, lambda: not (facts.wanted and _crowded(chain)), patience):
                refusal, facts.wanted = _refusal(service), False
                service.poke()
                raise refusal
    if service.settle().state is not State.AWAKE:
        raise _refusal(service)
    await _confirmation(service)


async def sleep(service: Service) -> None:
    facts, settings = service.facts, service.settings
    if not settings.sleeps:
        raise Refused(f"sleep is not turned on for {facts.name}; set idle.enabled, or use `stop`")
    if standing_need(facts) and not facts.closed:
        raise _refusal(service)
    copies = facts.own
    facts.sleep_now = bool(facts.up)
    try:
        await wait(service, lambda: not facts.sleep_now, settings.drain_seconds + CONFIRM_SECONDS)
    finally:
        facts.sleep_now = False
    if any(copy in facts.up for copy in copies):
        raise Refused(f"{facts.name} did not go to sleep: {service.settle().why}")
    under_way = (Phase.FREEZING, Phase.DRAINING, Phase.STOPPING)
    await _outcome(
        service, lambda: all(c.phase not in under_way for c in copies), service.leave_seconds
    )


async def stop(service: Service) -> None:
    facts = service.facts
    facts.stopped = True
    service.poke()
    try:
        service.world.journal.set_stopped(facts.name, True)
    except StoreError as error:  # It may be this very service that is filling the disk.
        raise Refused(
            f"{facts.name} is stopping, but only until policyd restarts: {error}"
        ) from None
    with trio.move_on_after(service.leave_seconds):
        await service.take_in_stray()
    await _outcome(service, lambda: not (facts.stopped and facts.copies), service.leave_seconds)
    if not facts.stopped:
        raise Refused(f"{facts.name} was started again before it had stopped")


async def start(service: Service) -> None:
    service.world.journal.set_stopped(service.facts.name, False)
    service.facts.stopped = False
    await wake(service)


async def restart(service: Service) -> None:
    await prepare(service)
    for copy in service.facts.own:
        copy.outdated = True
    await wake(service)
    facts = service.facts

    def all_replaced() -> bool:
        return not facts.in_phase(Phase.STARTING) and not any(c.outdated for c in facts.own)

    await _outcome(service, all_replaced, wake_seconds(service))


@contextmanager
def holding(service: Service) -> Iterator[None]:
    service.facts.holds += 1
    try:
        yield
    finally:
        service.facts.holds -= 1
        service.facts.kept_awake_at = trio.current_time()
        service.poke()


def with_dependencies(service: Service) -> list[Service]:
    return reached(
        service, lambda each: (o for o in each.neighbours if o.facts in each.facts.dependencies)
    )


def _crowded(chain: list[Service]) -> bool:
    return any(each.facts.crowded for each in chain)


def wake_seconds(service: Service) -> float:
    settings = service.settings
    # Nobody starts an upstream, so there is no start to wait out.
    start = settings.idle.wake_seconds if settings.runtime == "upstream" else settings.start_seconds
    return service.leave_seconds + start


async def _outcome(service: Service, done: Callable[[], bool], seconds: float) -> None:
    if not await wait(service, done, seconds):
        raise _refusal(service)
    await _confirmation(service)


async def _confirmation(service: Service) -> None:
    if not await wait(service, lambda: service.traffic.confirmed, CONFIRM_SECONDS):
        which = f"gateway {name}" if (name := service.traffic.awaited) else "a gateway"
        raise Refused(
            f"{which} is not answering, and has not heard of {service.facts.name}'s state"
        )


async def wait(service: Service, done: Callable[[], bool], seconds: float) -> bool:
    service.poke()
    service.settle()
    with trio.move_on_after(seconds) as patience:
        await service.rested.until(lambda: service.over or done())
    await trio.lowlevel.checkpoint_if_cancelled()  # It may have been woken just before that.
    return not patience.cancelled_caught


def _refusal(service: Service) -> Refused:
    return Refused(service.settle().sentence(service.facts.name))
