"""The part of the policy that says which copies there are to be."""

from policyd.gateways.traffic import Traffic
from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.needs import awaited, needed
from policyd.lifecycle.phases import LEAVING, Phase
from policyd.lifecycle.steps import Move, Start
from policyd.settings import ServiceSettings


def is_unwanted(facts: Facts, copy: CopyFacts) -> bool:
    trial = facts.trial
    if facts.closed or facts.settings is None:
        return True
    if copy.on_trial:
        return not trial or bool(trial.failure)
    if trial and trial.swapping:
        return True
    if facts.yielding and (
        copy.phase is Phase.FROZEN or (copy.phase is Phase.STARTING and facts.withheld)
    ):
        return True
    # An old copy serves on while, say, the new one's image is pulled.
    return facts.prepared if copy.outdated else copy.position >= facts.settings.copy_count


def take_out(facts: Facts, traffic: Traffic) -> Move | None:
    for copy in facts.copies:
        if copy.phase in LEAVING or copy.phase is Phase.FREEZING:
            continue
        if is_unwanted(facts, copy):
            return Move([copy], Phase.DRAINING)
        if copy.phase is Phase.READY and copy.id in traffic.unreachable:
            return Move([copy], Phase.CHECKING)
    return None


def deadline(copy: CopyFacts) -> float:
    return copy.withdrawn_at + copy.drain_seconds


def left_open(copy: CopyFacts, traffic: Traffic) -> int:
    return traffic.in_flight.get(copy.id, 0) + copy.flows


def end_drains(facts: Facts, traffic: Traffic, now: float) -> Move | None:
    # Without every gateway's word, what is still open is not known.
    if traffic.away or not traffic.confirmed:
        return None
    drained = [
        copy
        for copy in facts.copies
        if copy.phase is Phase.DRAINING
        and now >= copy.withdrawn_at
        and (now >= deadline(copy) or not (copy.jobs or left_open(copy, traffic)))
    ]
    return Move(drained, Phase.STOPPING) if drained else None


def fill(
    facts: Facts, settings: ServiceSettings, traffic: Traffic, now: float
) -> Start | Move | None:
    frozen = facts.all_in(Phase.FROZEN)
    # Somebody else may have frozen one in the middle of a request.
    interrupted = any(copy.id in traffic.in_flight for copy in frozen)
    if not (needed(facts, traffic, now) or facts.running or interrupted):
        return None
    if facts.crowded or facts.yielding or (awaited(facts) and not facts.found):
        return None
    if frozen:
        return Move(frozen, Phase.THAWING)
    if not facts.prepared or now < facts.retry_at:
        return None
    if facts.trial and facts.trial.swapping:
        return None
    # A copy of a failed release may have what this one needs, such as its port.
    if any(copy.on_trial or copy.outdated for copy in facts.copies) and not settings.overlaps:
        return None
    # A release may come into force while the copies of an earlier trial of it are still leaving.
    taken = {c.position for c in facts.copies if not c.on_trial or c.release == facts.release}
    vacant = set(range(settings.copy_count)) - taken
    return Start(min(vacant)) if vacant else None


def start_on_trial(facts: Facts) -> Start | None:
    trial = facts.trial
    if not trial or not trial.starting or trial.failure or facts.crowded or awaited(facts):
        return None
    if facts.yielding or (trial.swapping and facts.own):
        return None
    taken = {c.position for c in facts.copies if c.on_trial or c.release == trial.release}
    vacant = set(range(trial.settings.copy_count)) - taken
    return Start(min(vacant), on_trial=True) if vacant else None
