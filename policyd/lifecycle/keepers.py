"""All that keeps a service awake, where `why` names only the first. Pure."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from policyd.gateways.traffic import Calls, Traffic
from policyd.lifecycle import needs, reasons
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.words import called, counted, named
from policyd.settings import ServiceSettings
from protocols.control import Call

KeeperKind = Literal[
    "never_sleeps", "hold", "hours", "dependant", "open", "latest", "veto", "gateway", "other"
]


class Keeper(NamedTuple):
    kind: KeeperKind
    text: str
    call: Call | None = None
    seconds: float | None = None
    key: str | None = None


def keepers(
    facts: Facts, settings: ServiceSettings, traffic: Traffic, calls: Calls, now: float
) -> Iterator[Keeper]:
    if settings.runtime == "upstream":
        yield Keeper("never_sleeps", "whatever runs its upstream")
    elif settings.kind == "worker":
        yield Keeper("never_sleeps", "being a worker")
    elif not settings.sleeps:
        yield Keeper("never_sleeps", "sleep not being turned on (idle.enabled)", key="idle.enabled")
    else:
        found = [
            *_standing(facts),
            *_of_traffic(facts, settings, traffic, calls, now),
            *_unseen(facts, traffic),
        ]
        since = now - facts.kept_awake_at
        if since < min(settings.idle.idle_seconds, now - traffic.quiet_since) and not facts.holds:
            found.append(Keeper("other", "the idle time since a command or a deploy", None, since))
        yield from found or _of_copies(facts, settings, now)


def _of_copies(facts: Facts, settings: ServiceSettings, now: float) -> Iterator[Keeper]:
    ready = facts.all_in(Phase.READY)
    events = [(copy.ready_at, "a copy became ready") for copy in ready if copy.ready_at]
    events += [(copy.veto_ended_at, "a veto ended") for copy in ready]
    if events:
        at, event = max(events)
        if now - at < settings.idle.idle_seconds:
            yield Keeper("other", f"the idle time since {event}", seconds=now - at)


def _standing(facts: Facts) -> Iterator[Keeper]:
    if facts.holds:
        yield Keeper("hold", counted(facts.holds, "`hold` command"))
    if facts.in_hours:
        yield Keeper("hours", "its hours (idle.awake_during)")
    if users := needs.users(facts):
        yield Keeper("dependant", f"{named(users)} (depends_on)")


def _of_traffic(
    facts: Facts, settings: ServiceSettings, traffic: Traffic, calls: Calls, now: float
) -> Iterator[Keeper]:
    oldest, latest = calls.oldest, calls.latest
    if count := traffic.held + sum(traffic.in_flight.values()):
        text = reasons.unfinished(facts, count)
        if oldest:
            text += f"{', the oldest' if count > 1 else ':'} {called(oldest)}"
        yield Keeper("open", text, oldest, oldest.seconds if oldest else None)
    if (quiet := now - traffic.quiet_since) < settings.idle.idle_seconds:
        if latest is None:  # An older gateway does not say.
            # Traffic from before its last sleep is not what keeps it awake now.
            if any(copy.begun_at <= traffic.quiet_since for copy in facts.up):
                yield Keeper("latest", "its latest traffic", seconds=quiet)
        elif not (count and oldest and latest.seconds >= oldest.seconds):
            what = "request, " if latest.method else "traffic, "
            yield Keeper("latest", f"its latest {what}{called(latest)}", latest, latest.seconds)


def _unseen(facts: Facts, traffic: Traffic) -> Iterator[Keeper]:
    for veto in dict.fromkeys(copy.veto for copy in facts.all_in(Phase.READY) if copy.veto):
        yield Keeper("veto", f"a veto: {veto}")
    if traffic.away:
        yield Keeper("gateway", f"an absence: {traffic.away}")
    if facts.trial:
        yield Keeper("other", "a new release that is on its way")
    elif len(facts.all_in(Phase.READY)) < len(facts.up) and not facts.in_phase(Phase.VETTING):
        yield Keeper("other", "a copy that is not ready yet")
    if not facts.prepared:
        yield Keeper("other", "the risk that it could not be started again")
