"""Asks the engine which containers have our labels."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from policyd.discovery.labels import PREFIX
from policyd.discovery.register import MAX_LABEL_BYTES, MAX_SERVICES, Container, Register
from policyd.docker import Engine, Summary
from protocols.pasted import trimmed

_COMPOSE = "com.docker.compose."
_SWARM_TASK = "com.docker.swarm.task.id"
_TEMPORARY = re.compile(r"^[0-9a-f]{12}_(?=.)")
"""While Compose recreates a container, it puts this before the old one's name or the new one's."""


class Survey(NamedTuple):
    labelled: dict[str, Container]
    """By identity, the oldest first."""
    unlabelled: dict[str, str]
    """By identity, the names of all other containers."""
    left_out: int
    """For want of room."""


async def survey(engine: Engine, register: Register) -> Survey:
    """Raises Unavailable."""
    known = {identity: entry.container for identity, entry in register.entries.items()}
    labelled, unlabelled, left_out, room = {}, {}, 0, MAX_SERVICES - len(known)
    for identity, container in choose(await engine.containers(), known).items():
        before = known.get(identity)
        if not (container.labels or container.oversized):
            unlabelled[identity] = container.name
        elif before and before.id == container.id:
            labelled[identity] = replace(container, ports=before.ports)
        elif not before and room <= 0:
            left_out += 1
        # A list has no ports for a stopped container.
        elif found := await engine.inspect(container.id):
            exposed = (re.fullmatch(r"(\d+)(/tcp)?", p) for p in found.config.exposed_ports or ())
            ports = sorted(int(port[1]) for port in exposed if port)
            labelled[identity] = replace(container, ports=tuple(ports))
            room -= not before
    return Survey(labelled, unlabelled, left_out)


def choose(listed: list[Summary], known: Mapping[str, Container]) -> dict[str, Container]:
    """One container for each identity, out of its replicas and both ends of a recreation."""
    groups = defaultdict[str, list[tuple[Summary, Container]]](list)
    for summary in sorted(listed, key=lambda summary: (summary.created, summary.name)):
        labels = summary.labels or {}
        one_off = labels.get(f"{_COMPOSE}oneoff", "").lower() == "true"
        if not (one_off or summary.made_by_wakegate or _SWARM_TASK in labels):
            container = _read(summary, labels)
            groups[container.identity].append((summary, container))

    def rank(pair: tuple[Summary, Container]) -> tuple[bool, bool, int, str]:
        (summary, container), before = pair, known.get(pair[1].identity)
        in_use = before is not None and before.name == container.name
        return not in_use, summary.name != container.name, len(container.name), container.name

    return {
        identity: replace(min(group, key=rank)[1], replicas=len({c.name for _, c in group}))
        for identity, group in groups.items()
    }


def _read(summary: Summary, labels: dict[str, str]) -> Container:
    ours = {key: text for key, text in labels.items() if trimmed(key).lower().startswith(PREFIX)}
    container = Container(summary.id, summary.name, ours)
    if sum(len(f"{key}{text}".encode()) for key, text in ours.items()) > MAX_LABEL_BYTES:
        container = replace(container, labels={}, oversized=True)
    project, service = labels.get(f"{_COMPOSE}project"), labels.get(f"{_COMPOSE}service")
    # An image that Compose built hands those two on to any container, but not the third.
    if not (project and service and f"{_COMPOSE}container-number" in labels):
        return container
    steps = (step.split(":") for step in labels.get(f"{_COMPOSE}depends_on", "").split(","))
    needs = (name for name, *how in steps if name and "service_completed_successfully" not in how)
    return replace(
        container,
        name=_TEMPORARY.sub("", summary.name),
        project=project,
        service=service,
        needs=tuple(sorted(needs)),
    )
