"""The rules for what a service takes of [capacity]."""

from collections import Counter

from policyd.settings.capacity import totals, whole_pool, why_no_room
from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.rules.keys import ServiceKeys
from policyd.settings.service import LIMITS
from policyd.settings.wording import suggestion


def check_capacity(draft: Draft) -> None:
    for name in draft.settings.capacity.resources:
        if name in LIMITS:
            draft.refuse(("capacity", "resources", name), f"it has its own key, capacity.{name}")
    for name in draft.settings.metering.resource_hour_cents:  # A misspelt one would be free.
        _require_resource(draft, ("metering", "resource_hour_cents", name), name)


def _require_resource(draft: Draft, key: Key, name: str) -> None:
    known = draft.settings.capacity.resources
    if name not in known and not draft.doubts("capacity", "resources", name):
        mend = suggestion(name, known) or "add it there, or remove it"
        draft.refuse(key, f"capacity.resources has none; {mend}")


def check_reservations(draft: Draft) -> None:
    """Each must fit beside what the others keep. The file's order says who is one too many."""
    if draft.doubts("capacity"):
        return
    services, room = draft.settings.services, totals(draft.settings.capacity)
    refused = {key[1] for key, _ in draft.faults if key[0] == "services" and len(key) > 1}
    kept = Counter[str]()
    for name in sorted(services, key=lambda name: services[name].takes_turns):
        if name in refused:
            continue
        if misfit := why_no_room(name, services, room, kept):
            draft.refuse(("services", name, *misfit[0].split(".")), misfit[1])
        elif not services[name].takes_turns:
            kept += whole_pool(services[name])


class CapacityRules(ServiceKeys):
    def check(self) -> None:
        if self.runtime in ("upstream", "swarm_service"):
            return
        for name in self._service.resources:
            if name in LIMITS:
                self._refuse(f"resources.{name}", f"it has its own key; set {name} instead")
            else:
                _require_resource(self._draft, self._key(f"resources.{name}"), name)

    def check_fit(self) -> None:
        """Apart from the rest, since a machine that has shrunk must not keep policyd down."""
        service, room = self._service, totals(self._draft.settings.capacity)
        copies = 1 if self._is_refused("copies") else service.copies
        crowded = []
        for name, amount in service.demand.items():
            key = name if name in LIMITS else f"resources.{name}"
            if name not in room or self._draft.doubts("capacity", *key.split(".")):
                continue
            if self._is_refused(key) or (name in LIMITS and name in service.resources):
                continue
            whole = f"capacity.{key} is {room[name]}"
            if amount > room[name]:
                self._refuse(key, f"no copy could start, since {whole}; lower it, or raise that")
            elif amount * copies > room[name]:
                crowded.append((room[name] // amount, f"each takes {amount} and {whole}"))
        if crowded:
            most, why = min(crowded)
            self._refuse("copies", f"allowed at most {most}, since {why}; lower it, or raise that")

    def _is_refused(self, key: str) -> bool:
        return any(self._key(key) == other for other, _ in self._draft.faults)
