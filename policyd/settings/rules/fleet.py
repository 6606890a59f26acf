"""The rules for the fleet."""

import os

from policyd.settings.draft import Draft
from policyd.settings.fleet import JOIN, FleetSettings
from policyd.settings.fleet_environment import check_names, variable, with_environment


def check_fleet(draft: Draft) -> None:
    """Also puts the environment's keys into the draft's settings."""
    fleet = with_environment(draft)
    draft.settings = draft.settings.model_copy(update={"fleet": fleet})
    faulty = [key[1] for key, _ in draft.faults if key[0] == "fleet" and key[1:]]

    def doubts(*keys: str) -> bool:
        return any(key in faulty or draft.doubts("fleet", key) for key in keys)

    check_names(draft)
    if 0 < fleet.max < fleet.floor and not doubts("max", "floor"):
        found = f"found {fleet.max}" + f" in {variable('max')}" * (variable("max") in os.environ)
        reason = f"allowed 0, or at least the floor, which is {fleet.floor}"
        draft.faults.append((("fleet", "max"), f"{found}; {reason}"))
    if not fleet.provider:
        return
    has_no_way_in = fleet.launch[:3] == JOIN and not draft.settings.join_url
    if has_no_way_in and not doubts("join_url", "launch") and not draft.doubts("api"):
        draft.refuse(("fleet", "join_url"), "a new host has nowhere to report; add api.listen")
    if not doubts(fleet.provider, "plugin"):
        _check_provider(draft, fleet)


def _check_provider(draft: Draft, fleet: FleetSettings) -> None:
    from policyd.fleet.providers import provider_for
    from policyd.fleet.providers.interface import Misconfigured

    try:
        provider_for(fleet, os.environ)
    except Misconfigured as error:
        draft.faults.append((("fleet", "provider"), str(error)))
