"""The longer clauses of `why`."""

from policyd.gateways.traffic import Traffic
from policyd.lifecycle.facts import CopyFacts, Facts, Trial
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.pool import deadline, left_open
from policyd.lifecycle.words import counted, duration
from policyd.settings import ServiceSettings

GIVING_WAY = "it is giving way to a service that waits for room"


def failed(facts: Facts, now: float) -> str:
    if facts.settings and facts.settings.fault:
        return facts.settings.fault
    if facts.hindrance.count:
        return f"{facts.hindrance.reason}; Wakegate keeps trying"
    failures, plan = facts.failures, "any traffic will try again"
    if now < failures.retry_at:
        plan = f"the next may be in {duration(failures.retry_at - now)}"
    starts = f"its last {failures.count} starts" if failures.count > 1 else "its last start"
    return f"{starts} went wrong ({failures.reason}); {plan}; see `wakegate logs {facts.name}`"


def obstructed(dependency: Facts) -> str:
    if dependency.closed:
        return f"it depends on {dependency.name}, which is stopped: {closed(dependency)}"
    reason = dependency.hindrance.reason or dependency.failures.reason
    return f"it depends on {dependency.name}, which has failed ({reason})"


def waking(copy: CopyFacts, settings: ServiceSettings, traffic: Traffic, now: float) -> str:
    starting = "waiting for its upstream" if settings.runtime == "upstream" else "starting"
    doing = {
        Phase.STARTING: f"it has been {starting} for {duration(now - copy.since)}",
        Phase.ADOPTING: "its copy was found running, and is being probed",
        Phase.CHECKING: "its copy stopped answering, and is being probed again",
        Phase.THAWING: "it is being thawed",
    }[copy.phase]
    found = f" ({copy.note})" if copy.note else ""
    if copy.probing_since is not None and now - copy.probing_since >= 1:
        found = f" (its probe has had no answer for {duration(now - copy.probing_since)})"
    return doing + found + held(traffic)


def held(traffic: Traffic) -> str:
    return f", with {traffic.held} held" if traffic.held else ""


def awaited(traffic: Traffic) -> str:
    return f" (no answer yet from {traffic.awaited})" if traffic.awaited else ""


def closed(facts: Facts) -> str:
    if facts.settings is None:
        return "it has left the file"
    if facts.stopped:
        return f"`wakegate stop` holds until `wakegate start {facts.name}`"
    return "Wakegate is shutting down"


def going(facts: Facts, copy: CopyFacts, traffic: Traffic, now: float) -> str:
    leaving = _leaving(facts)
    if copy.phase is not Phase.DRAINING:
        if copy.note:
            return f"{leaving}, but its copy cannot be stopped yet: {copy.note}"
        return f"{leaving}, and its copy has been told to exit"
    if traffic.away:
        return f"{leaving}, but {traffic.away}"
    if not traffic.confirmed:
        return f"{leaving}, and a gateway has yet to confirm that{awaited(traffic)}"
    count = left_open(copy, traffic)
    what = unfinished(facts, count) if count else "a scheduled command"
    return f"{leaving}, and waits up to {duration(deadline(copy) - now)} more for {what}"


def _leaving(facts: Facts) -> str:
    if facts.closed:
        return closed(facts)
    if facts.trial and facts.trial.swapping:
        return "it is making way for a new release"
    if facts.yielding:
        return GIVING_WAY
    if any(copy.outdated for copy in facts.copies):
        return "it is being restarted"
    if facts.last_crash:
        return f"it is being cleaned up ({facts.last_crash})"
    return "it is going to sleep"


def trial(facts: Facts, trial: Trial, now: float) -> str:
    if not trial.starting:
        return trial.doing
    if facts.crowded:
        return f"a new release is waiting for room: {facts.crowded}"
    copy = next((c for c in facts.copies if c.on_trial and c.phase is not Phase.READY), None)
    found = f" for {duration(now - copy.since)} ({copy.note})" if copy and copy.note else ""
    return f"a new release {'has been' if found else 'is'} starting{found}"


def pool(facts: Facts, settings: ServiceSettings, now: float) -> str:
    """What is under way in the pool of a service that is awake, if anything is."""
    remarks, ready = [], len(facts.all_in(Phase.READY))
    if settings.runtime != "upstream" and ready < settings.copy_count:
        unready = next((copy.note for copy in facts.up if copy.phase is not Phase.READY), "")
        cause = facts.crowded or facts.failures.reason or unready or facts.last_crash
        verb = "is" if ready == 1 else "are"
        remarks.append(
            f"{ready} of {settings.copy_count} copies {verb} ready" + f" ({cause})" * bool(cause)
        )
    if leaving := len(facts.own) - len(facts.live):
        remarks.append(f"{counted(leaving, 'copy is', 'copies are')} leaving")
    if facts.trial:
        remarks.append(trial(facts, facts.trial, now))
    return "; ".join(remarks)


def unfinished(facts: Facts, count: int) -> str:
    tcp = facts.settings is not None and facts.settings.protocol == "tcp"
    return counted(count, "open connection" if tcp else "open request")
