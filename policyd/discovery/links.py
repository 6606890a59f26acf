"""Turns the names in a container's depends_on and access rules into those of services.

A name that leads nowhere is left out, with a warning. Containers come and go one by one, so to
refuse its container would make one service's fate hang on another's labels.
"""

from collections.abc import Iterator

from policyd.discovery.register import Container, Register
from policyd.settings import ServiceSettings, Settings
from policyd.settings.rules.references import (
    NO_OWN_ADDRESS,
    WITH_OWN_ADDRESSES,
    about_cycle,
    cycles,
    no_such_service,
)

_Warning = tuple[str, str, str]
"""An identity, the key at fault, and why."""


class Links:
    def __init__(
        self, file: Settings, register: Register, services: dict[str, ServiceSettings]
    ) -> None:
        self.services = dict(services)
        self._register = register
        self._all = file.services | services
        self._by_container = {own.container: name for name, own in self._all.items()}
        self._containers = register.accepted
        self._by_long_name = {c.service_names[-1]: name for name, c in self._containers.items()}

    def resolve(self) -> Iterator[_Warning]:
        needs: dict[str, list[str]] = {}
        for name, container in self._containers.items():
            yield from self._resolve_access(name, container)
            found = [self._in_project(container, word) for word in container.needs]
            for word in self.services[name].depends_on:
                found.append(self._find(container, word))
                if not found[-1]:
                    yield container.identity, "depends_on", self._unknown(container, word)
            needs[name] = sorted({other for other in found if other})
        for cycle in list(cycles(needs)):
            needs[cycle[0]].remove(cycle[1])
            reason = f"{about_cycle(cycle)} (meanwhile the first is left out)"
            yield self._containers[cycle[0]].identity, "depends_on", reason
        for name, others in needs.items():
            self.services[name] = self.services[name].model_copy(update={"depends_on": (*others,)})

    def _resolve_access(self, name: str, container: Container) -> Iterator[_Warning]:
        if not (access := self.services[name].access):
            return
        allow = list(access.networks)
        for word in access.services:
            other = self._find(container, word)
            stranger = self._containers.get(other or "")
            if not other:
                reason = self._unknown(container, word)
            elif self._all[other].runtime not in WITH_OWN_ADDRESSES:
                reason = f"{word}: {NO_OWN_ADDRESS}"
            elif stranger and _may_be_a_namesake(container, stranger, word):
                reason = f"{word} is another project's; to admit it, write its long name,"
                reason += f" service:{stranger.service_names[-1]}"
            else:
                allow.append(f"service:{other}")
                continue
            yield container.identity, "access.allow", reason
        access = access.model_copy(update={"allow": tuple(allow)})
        self.services[name] = self.services[name].model_copy(update={"access": access})

    def _find(self, container: Container, word: str) -> str | None:
        if self._sibling(container, word):
            return self._in_project(container, word)
        return word if word in self._all else self._by_long_name.get(word)

    def _in_project(self, container: Container, word: str) -> str | None:
        sibling = self._sibling(container, word)
        return self._by_container.get(sibling) if sibling else None

    def _sibling(self, container: Container, word: str) -> str | None:
        """The name of the project's container of that Compose name, be it a service or not."""
        identity = f"{container.project}/{word}"
        entry = self._register.entries.get(identity)
        return entry.container.name if entry else self._register.unlabelled.get(identity)

    def _unknown(self, container: Container, word: str) -> str:
        refused = (e.container for e in self._register.entries.values() if not e.accepted)
        namesake = next((each.name for each in refused if word in each.service_names), None)
        if meant := self._sibling(container, word) or namesake:
            return f"{word} is left out, as container {meant} is no service; see to its labels"
        return f"{word[:80]} is left out ({no_such_service(word, self._all)})"


def _may_be_a_namesake(container: Container, other: Container, word: str) -> bool:
    """While a project's own `web` is away, that of another must not be admitted in its place."""
    foreign = container.project and other.project not in ("", container.project)
    return bool(foreign) and word != other.service_names[-1]
