"""What services take of [capacity], and whether one fits beside the others."""

import os
from collections import Counter
from collections.abc import Mapping

from policyd.settings.models import Settings
from policyd.settings.problems import BadSettings
from policyd.settings.scaling import CapacitySettings
from policyd.settings.service import LIMITS, ServiceSettings

_UNITS = {"memory_mb": "MiB of memory", "cpu_millicores": "millicores of CPU"}


def amount_of(resource: str, amount: int) -> str:
    return f"{amount} {_UNITS.get(resource, resource)}"


def whole_pool(service: ServiceSettings) -> Counter[str]:
    return Counter({name: amount * service.copy_count for name, amount in service.demand.items()})


def totals(settings: CapacitySettings) -> dict[str, int]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return settings.resources | {
        "memory_mb": settings.memory_mb or memory,
        "cpu_millicores": settings.cpu_millicores or 1000 * (os.cpu_count() or 1),
    }


def check_fit_among(name: str, settings: Settings) -> None:
    """For one that is being declared, as `settings` has it. Raises BadSettings."""
    kept = Counter[str]()
    for other, service in settings.services.items():
        if other != name and not service.takes_turns:
            kept += whole_pool(service)
    if misfit := why_no_room(name, settings.services, totals(settings.capacity), kept):
        raise BadSettings.about(*misfit)


def why_no_room(
    name: str, services: Mapping[str, ServiceSettings], room: dict[str, int], kept: Counter[str]
) -> tuple[str, str] | None:
    """The key to blame, and why."""
    service, chain = services[name], [name]
    for each in chain if service.takes_turns else ():
        chain += [n for n in services[each].depends_on if n in services and n not in chain]
    others = (whole_pool(services[n]) for n in chain[1:] if services[n].takes_turns)
    own = whole_pool(service)
    for resource, amount in sum(others, own).items():
        if resource not in room or amount + kept[resource] <= room[resource]:
            continue
        key = resource if resource in LIMITS else f"resources.{resource}"
        who = "it needs" if amount == own[resource] else "it and its dependencies need"
        reason = f"{who} {amount_of(resource, amount)}, and capacity.{key} is {room[resource]}"
        mend = "lower it, or raise that"
        if kept[resource]:
            reason += f", of which other services keep {kept[resource]}"
            mend += ", or let those that sleep take turns with reserve = false"
        return key if own[resource] else "depends_on", f"{reason}; {mend}"
    return None
