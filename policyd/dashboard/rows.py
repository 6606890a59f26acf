"""A service as the overview shows it. All times are in Unix seconds."""

from datetime import datetime

import msgspec

from policyd.api.history_views import WakeView
from policyd.api.parts import Parts
from policyd.api.sight import Sight
from policyd.api.views import ServiceView
from policyd.lifecycle.phases import Phase, State
from policyd.metering.hours import HOUR

MAX_SPANS = 48
MIB_A_GIB = 1024


class LastWake(msgspec.Struct):
    at: float
    kind: str
    cause: str
    seconds: float
    outcome: str


class Standing(msgspec.Struct):
    """The part of a row whose change is news."""

    name: str
    state: State
    why: str
    warnings: list[str]
    sleeps: bool
    held: int
    in_flight: int
    ready: int
    desired: int
    routes: list[str]
    since: int | None
    sleeps_at: int | None
    last_wake: LastWake | None
    kept_by: str | None
    approvals: int
    operation: str | None
    revision: int | None
    runtime: str | None


def standing(parts: Parts, view: ServiceView, approvals: int) -> Standing:
    project = parts.definitions.projects.by_name.get(view.name)
    settings = parts.definitions.services.settings.services.get(view.name)
    return Standing(
        name=view.name,
        state=view.state,
        why=view.why,
        warnings=view.warnings,
        sleeps=view.sleeps,
        held=view.held,
        in_flight=view.in_flight,
        ready=sum(copy.phase is Phase.READY for copy in view.copies),
        desired=view.desired_copies,
        routes=view.routes,
        since=_whole(view.since),
        sleeps_at=_whole(view.sleeps_at),
        last_wake=_last_wake(view.last_wake) if view.last_wake else None,
        kept_by=next((keeper.text for keeper in view.keepers), None),
        approvals=approvals,
        operation=project.operation.id if project and project.operation else None,
        revision=project.record.revision if project else None,
        runtime=settings.runtime if settings and settings.has_runtime else None,
    )


def row(parts: Parts, sight: Sight, now: Standing) -> msgspec.Raw:
    """With its past, which only grows, and which a page can carry forward by itself."""
    past = dict.fromkeys(["timeline", "awake_share", "saved_gib_hours", "saving_gib"])
    if settings := parts.definitions.services.settings.services.get(now.name):
        past["timeline"] = vars(sight.timeline(now.name, most=MAX_SPANS))
        if settings.runtime != "upstream" and (life := parts.meter.so_far(now.name)):
            past["awake_share"] = round(min(life.used.awake_ms / max(life.ms, 1), 1), 4)
            past["saved_gib_hours"] = round(life.used.saved / MIB_A_GIB / HOUR, 9)
            past["saving_gib"] = life.spared_mb / MIB_A_GIB
    whole = msgspec.structs.asdict(now) | past | {"at": parts.tokens.clock()}
    return msgspec.Raw(msgspec.json.encode(whole))


def _last_wake(wake: WakeView) -> LastWake:
    return LastWake(
        wake.at.timestamp(), wake.cause.kind, wake.cause.text, wake.seconds, wake.outcome
    )


def _whole(moment: datetime | None) -> int | None:
    """It is worked out from two clocks, so its fraction differs at each look."""
    return round(moment.timestamp()) if moment else None
