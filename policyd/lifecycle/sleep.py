"""The part of the policy that says when a service sleeps. Its copies all go together."""

import math

from policyd.gateways.traffic import Consent, Traffic
from policyd.lifecycle import reasons
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.needs import needed, standing_need
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.steps import AskIfBusy, Decision, Move, Rest
from policyd.lifecycle.words import counted, duration, named
from policyd.settings import Busy, Idle, ServiceSettings


def stay_awake(
    facts: Facts, settings: ServiceSettings, ready: list[CopyFacts], traffic: Traffic, now: float
) -> Decision:
    of_copies = (time for copy in ready for time in (copy.veto_ended_at, copy.ready_at) if time)
    idle_since = max(traffic.quiet_since, facts.kept_awake_at, *of_copies)
    bedtime, busy = idle_since + settings.idle.idle_seconds, settings.idle.busy
    if facts.withheld:
        # The gateways hold its traffic, so they would refuse a seal. An empty pool does as well.
        if why := _why_not_yet(facts, ready, traffic):
            return Rest(State.DRAINING, f"{reasons.GIVING_WAY}, {why}{reasons.held(traffic)}")
        return (busy and _ask(busy, ready, idle_since, now)) or Move(ready, Phase.VETTING)
    if why := _why_awake(facts, settings, ready, traffic):
        return Rest(State.AWAKE, why)
    if (facts.sleep_now or facts.yielding or now >= bedtime) and not facts.wanted:
        return (busy and _ask(busy, ready, idle_since, now)) or Move(ready, Phase.SEALING)
    idle, left = duration(now - idle_since), duration(bedtime - now)
    why = f"it has been idle for {idle}, and sleeps in {left} unless traffic comes"
    return Rest(State.AWAKE, why, bedtime, bedtime)


def _why_awake(
    facts: Facts, settings: ServiceSettings, ready: list[CopyFacts], traffic: Traffic
) -> str | None:
    if settings.runtime == "upstream":
        addresses = counted(len(settings.upstream), "upstream address", "upstream addresses")
        return f"something else runs it, with {len(ready)} of {addresses} ready"
    if need := standing_need(facts):
        return need
    if busy := traffic.held + sum(traffic.in_flight.values()):
        return f"it is kept awake by {reasons.unfinished(facts, busy)}"
    if traffic.away:
        return f"it cannot sleep, because {traffic.away}"
    if veto := next((copy.veto for copy in ready if copy.veto), None):
        return f"it cannot sleep, because {veto}"
    if facts.trial or len(ready) < len(facts.up):
        return "it does not sleep before that is over"
    return None if facts.prepared else "it does not sleep while it could not be started again"


def _why_not_yet(facts: Facts, ready: list[CopyFacts], traffic: Traffic) -> str | None:
    if count := sum(traffic.in_flight.values()):
        return f"after {reasons.unfinished(facts, count)}"
    if traffic.away:
        return f"but {traffic.away}"
    if veto := next((copy.veto for copy in ready if copy.veto), None):
        return f"but {veto}"
    settled = traffic.confirmed and len(ready) == len(facts.up) and not facts.trial
    return None if settled else f"once every gateway has confirmed that{reasons.awaited(traffic)}"


def _ask(busy: Busy, ready: list[CopyFacts], idle_since: float, now: float) -> Decision | None:
    """It is asked before the seal, which would have monitors told that it is asleep."""
    # A request since the question may have begun a job. One since the last report voids the seal.
    fresh_from = max(idle_since, now - busy.timeout - busy.period - 1)
    for copy in ready:
        if not copy.asking and copy.not_busy_at < fresh_from:
            return AskIfBusy(copy)
    if any(copy.asking for copy in ready):
        return Rest(State.AWAKE, "it is idle, and is being asked whether it is busy")
    return None


def seal(
    facts: Facts, settings: ServiceSettings, sealed: list[CopyFacts], traffic: Traffic, now: float
) -> Decision:
    vetoed = any(copy.veto for copy in sealed)
    if facts.withheld and sealed[0].phase is Phase.VETTING:
        refused = bool(traffic.away)
    else:
        refused = traffic.consent is Consent.REFUSED or needed(facts, traffic, now)
    if refused or vetoed:
        return Move(sealed, Phase.READY)
    if traffic.consent is Consent.PENDING:
        why = "it is idle, and sleeps once every gateway has agreed"
        return Rest(State.DRAINING, why + reasons.awaited(traffic))
    if sealed[0].phase is Phase.SEALING:
        return Move(sealed, Phase.VETTING)
    if all(copy.vetted for copy in sealed):
        freezes = settings.idle.mode == "freeze" and not facts.yielding
        return Move(sealed, Phase.FREEZING if freezes else Phase.STOPPING)
    return Rest(State.AWAKE, "it is idle, and sleeps unless it turns out to be in use")


def stay_frozen(facts: Facts, idle: Idle, frozen: list[CopyFacts], now: float) -> Decision:
    seconds = (idle.stop_after or math.inf) if idle.mode == "freeze" else idle.idle_seconds
    why = "it is frozen, and any traffic will thaw it"
    if seconds == math.inf:
        return Rest(State.ASLEEP, why)
    if others := [other.name for other in facts.dependants if other.copies]:
        # Though frozen too, they may have connections to it.
        return Rest(State.ASLEEP, f"{why}; it is not stopped before {named(others)}")
    if now >= (deadline := frozen[0].since + seconds):
        return Move(frozen, Phase.DRAINING)
    return Rest(State.ASLEEP, f"{why}; it is stopped in {duration(deadline - now)}", deadline)
