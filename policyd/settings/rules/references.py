"""The rules for services that name others: in depends_on, and in access rules."""

from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.previews import PreviewSettings
from policyd.settings.rules.keys import runtime_of
from policyd.settings.service import ServiceSettings
from policyd.settings.wording import suggestion

WITH_OWN_ADDRESSES = ("container", "image")
NO_OWN_ADDRESS = "allowed a container or image service, as others have no address of their own"


def check_references(draft: Draft) -> None:
    services = draft.settings.services
    for name, service in services.items():
        _check_names(draft, ("services", name), service)
        if service.previews:
            _check_names(draft, ("services", name, "previews"), service.previews)
    for cycle in cycles({name: service.depends_on for name, service in services.items()}):
        draft.refuse(("services", cycle[0], "depends_on"), about_cycle(cycle))


def _check_names(draft: Draft, place: Key, table: ServiceSettings | PreviewSettings) -> None:
    services = draft.settings.services
    for key, other in draft.items((*place, "depends_on"), table.depends_on):
        if draft.value("services", other) is None:
            draft.refuse(key, _unknown(draft, other))
    rules = table.access.allow if table.access else ()
    for key, rule in draft.items((*place, "access", "allow"), rules):
        if (other := rule.removeprefix("service:")) == rule:
            continue
        if draft.value("services", other) is None:
            draft.refuse(key, _unknown(draft, other))
        elif other in services and runtime_of(draft, other) not in (None, *WITH_OWN_ADDRESSES):
            draft.refuse(key, f"{NO_OWN_ADDRESS}; for this machine, allow its address")


def cycles(needs: Mapping[str, Iterable[str]]) -> Iterator[list[str]]:
    """Each as [a, b, a], where a comes last in `needs`. Without the steps a -> b, none is left."""
    graph = {name: list(dict.fromkeys(others)) for name, others in needs.items()}
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            ring = error.args[1][:0:-1]
        at = ring.index(max(ring, key=list(graph).index))
        cycle = ring[at:] + ring[: at + 1]
        graph[cycle[0]].remove(cycle[1])
        yield cycle


def about_cycle(cycle: list[str]) -> str:
    return f"{' -> '.join(cycle)} is a cycle, so none could start first; remove one step"


def no_such_service(name: str, known: Iterable[str]) -> str:
    return f"no such service; {suggestion(name, known)}".removesuffix("; ")


def _unknown(draft: Draft, name: str) -> str:
    reason = no_such_service(name, draft.settings.services)
    if draft.settings.docker.discover:
        reason += (
            " (the file cannot name a discovered service, which may go at any time;"
            ' define it here, with container = "NAME")'
        )
    return reason
