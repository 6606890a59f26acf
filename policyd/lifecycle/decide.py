"""The policy: a pure function from facts, traffic and the time to the next step and its reason."""

import math

from msgspec.structs import replace

from policyd.gateways.traffic import Traffic
from policyd.lifecycle import pool, reasons, sleep
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.needs import awaited, needed, obstacle, refusing_until, standing_need
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.steps import Decision, Rest
from policyd.lifecycle.words import duration, named
from policyd.settings import Idle


def decide(facts: Facts, traffic: Traffic, now: float) -> Decision:
    if step := pool.take_out(facts, traffic) or pool.end_drains(facts, traffic, now):
        return step
    if not facts.closed and (start := pool.start_on_trial(facts)):
        return start
    decision = _for_the_service(facts, traffic, now)
    if not isinstance(decision, Rest):
        return decision
    drains = [pool.deadline(copy) for copy in facts.copies if copy.phase is Phase.DRAINING]
    due = (time for time in (facts.retry_at, facts.left_alone_until, *drains) if time > now)
    until = min(due, default=math.inf)
    return decision if decision.until <= until else replace(decision, until=until)


def _for_the_service(facts: Facts, traffic: Traffic, now: float) -> Decision:
    settings = facts.settings
    if facts.in_phase(Phase.FREEZING):
        return Rest(State.DRAINING, "it is idle, and is being frozen")
    if facts.closed or settings is None:
        if facts.copies:
            return Rest(State.DRAINING, reasons.going(facts, facts.copies[0], traffic, now))
        return Rest(State.STOPPED, reasons.closed(facts))
    if sealed := facts.all_in(Phase.SEALING, Phase.VETTING):
        return sleep.seal(facts, settings, sealed, traffic, now)
    if step := pool.fill(facts, settings, traffic, now):
        return step
    if ready := facts.all_in(Phase.READY):
        decision = sleep.stay_awake(facts, settings, ready, traffic, now)
        if isinstance(decision, Rest) and (remark := reasons.pool(facts, settings, now)):
            return replace(decision, why=f"{remark}; {decision.why}")
        return decision
    if facts.up:
        return Rest(State.WAKING, reasons.waking(facts.up[0], settings, traffic, now))
    if copy := facts.in_phase(Phase.DRAINING, Phase.STOPPING):
        failed = facts.failures.count or facts.hindrance.count
        if failed and copy.phase is Phase.STOPPING and not facts.trial:
            return Rest(State.FAILED, reasons.failed(facts, now))
        return Rest(State.DRAINING, reasons.going(facts, copy, traffic, now))
    return _without_a_copy(facts, settings.idle, traffic, now)


def _without_a_copy(facts: Facts, idle: Idle, traffic: Traffic, now: float) -> Decision:
    frozen = facts.all_in(Phase.FROZEN)
    if facts.trial and not frozen:
        return Rest(State.WAKING, reasons.trial(facts, facts.trial, now) + reasons.held(traffic))
    if not frozen and (facts.hindrance.count or now < facts.retry_at):
        return Rest(State.FAILED, reasons.failed(facts, now))
    if other := obstacle(facts, now):
        until = refusing_until(facts, now)
        return Rest(State.FAILED, reasons.obstructed(other), until if until > now else math.inf)
    if needed(facts, traffic, now):
        if facts.crowded:
            doing = f"it is waiting for room: {facts.crowded}"
        elif names := named([other.name for other in awaited(facts)]):
            doing = f"it is waiting for {names} (depends_on)"
        else:
            doing = "it is being prepared"
        return Rest(State.WAKING, doing + reasons.held(traffic))
    if standing_need(facts):
        pause = duration(facts.left_alone_until - now)
        why = f"its copy {facts.last_crash}, and is left alone for {pause} unless traffic comes"
        return Rest(State.WAKING, why)
    if frozen:
        return sleep.stay_frozen(facts, idle, frozen, now)
    if facts.failures.count:
        return Rest(State.FAILED, reasons.failed(facts, now))
    crash = f"its last copy {facts.last_crash}, and " if facts.last_crash else ""
    return Rest(State.ASLEEP, f"{crash}nothing needs it now; any traffic will wake it")
