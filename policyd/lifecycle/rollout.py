"""Bringing a service's copies to what it should have. Each returns when it is so, or is Refused."""

from collections.abc import Callable

import trio

from policyd.lifecycle import needs, reasons, verbs
from policyd.lifecycle.copy import Copy
from policyd.lifecycle.facts import Failures, Trial
from policyd.lifecycle.phases import LEAVING, Phase
from policyd.lifecycle.pool import is_unwanted
from policyd.lifecycle.service import Service
from policyd.lifecycle.verbs import Refused
from policyd.runtimes.interface import NeedsNewCopy, NotReady, StartFailed
from policyd.settings.capacity import whole_pool

_ON_THE_WAY = LEAVING | {Phase.SEALING, Phase.VETTING, Phase.FREEZING}


async def converge(service: Service) -> None:
    """Every copy that it should have is ready, the rest are gone, and the gateways know it."""
    facts = service.facts

    def done() -> bool:
        if any(c.phase in _ON_THE_WAY or c.outdated or is_unwanted(facts, c) for c in facts.copies):
            return False
        if any(copy.demand != copy.due for copy in facts.live):
            return False
        if not facts.up:
            at_rest = not needs.needed_soon(facts, service.traffic, trio.current_time())
            return facts.closed or at_rest or bool(service.settings.fault)
        ready = len(facts.all_in(Phase.READY))
        return ready == service.settings.copy_count and service.traffic.confirmed

    def failure() -> str | None:
        return facts.hindrance.reason or facts.failures.reason or _impasse(service)

    facts.failures = Failures()
    service.try_again()
    await _until(service, done, failure)


async def await_dependencies(service: Service) -> None:
    await _until(service, lambda: not needs.awaited(service.facts), lambda: _impasse(service))


async def start_trial(service: Service, trial: Trial) -> None:
    """Until all its copies are ready at once. None of them gets traffic yet."""
    facts, capacity, new = service.facts, service.world.capacity, trial.settings
    # Copies that serve are not stopped for room that is yet to come.
    if lack := capacity.lack(facts.name, whole_pool(new), patiently=not facts.live):
        raise Refused(f"there is no room: {lack}")
    # The old release may be woken meanwhile, and must find its room too.
    both = whole_pool(new) + (service.room.staying() | whole_pool(service.settings))
    overlap = new.overlaps and service.settings.overlaps and not capacity.lack(facts.name, both)
    if new.takes_turns:  # Two that each waited for the other's room would both wait in vain.
        overlap &= both <= capacity.share(facts.name) + service.world.turns.spare
    trial.starting, trial.swapping = True, not overlap

    def failure() -> str | None:
        if facts.closed:
            return reasons.closed(facts)
        return f"a new copy {trial.failure}" if trial.failure else _impasse(service)

    def ready() -> bool:
        return new.copy_count == sum(c.on_trial and c.phase is Phase.READY for c in facts.copies)

    try:
        await _until(service, ready, failure, new.start_seconds)
    except Refused:
        if trial.swapping or not (service.room.is_waited_for_in_vain and facts.own):
            raise
        trial.swapping = True  # Those that take turns did not give way after all.
        await _until(service, ready, failure, new.start_seconds)


async def clear_trial(service: Service) -> None:
    facts = service.facts
    facts.trial = None
    await verbs.wait(
        service, lambda: not any(c.on_trial for c in facts.copies), service.leave_seconds
    )


async def resize(service: Service) -> None:
    """In place where the runtime can, and else one copy after another."""
    await converge(service)
    for copy in list(service.copies.values()):
        try:
            if copy.instance.gauge and copy.facts.phase not in LEAVING:
                await copy.instance.gauge.resize(service.settings.size)
        except NeedsNewCopy:
            copy.facts.outdated = True
            if copy.facts.phase is not Phase.FROZEN:
                service.facts.wanted = True
            await converge(service)
        except (NotReady, StartFailed) as error:
            if copy.facts.phase not in LEAVING:
                raise Refused(f"copy {copy.facts.position} cannot be resized: {error}") from None


async def misfit(service: Service) -> str | None:
    """Reads the limits back, and tells of a copy that does not have those that it should."""
    for copy in list(service.copies.values()):
        if (found := await _misfit(copy)) and copy.facts.phase not in LEAVING:
            return f"copy {copy.facts.position} {found}"
    return None


async def _misfit(copy: Copy) -> str | None:
    if copy.facts.phase not in (Phase.READY, Phase.FROZEN) or not any(wanted := copy.settings.size):
        return None
    try:
        limits = await copy.instance.gauge.limits() if copy.instance.gauge else (None, None)
    except NotReady as error:
        return f"does not show its limits: {error}"
    for key, want, have in zip(wanted._fields, wanted, limits, strict=True):
        if want and want != have:
            return f"has {have or 'no limit'} for {key}, and not {want}"
    return None


def _impasse(service: Service) -> str | None:
    facts = service.facts
    if other := needs.obstacle(facts, trio.current_time()):
        return reasons.obstructed(other)
    for each in verbs.with_dependencies(service):
        leaving = any(copy.phase in LEAVING for copy in each.facts.copies)
        if each.room.is_waited_for_in_vain and not leaving:
            whom = "" if each is service else f" for {each.facts.name}"
            return f"there is no room{whom}: {each.facts.crowded}"
    return None


async def _until(
    service: Service,
    done: Callable[[], bool],
    failure: Callable[[], str | None],
    more_seconds: float = 0,
) -> None:
    chain = verbs.with_dependencies(service)
    for dependency in chain[1:]:  # Or a failure from before would count as this one's.
        dependency.try_again()
    seconds = more_seconds + sum(map(verbs.wake_seconds, chain))
    await verbs.wait(service, lambda: done() or bool(failure()), seconds)
    if not done():
        raise Refused(failure() or service.settle().why)
