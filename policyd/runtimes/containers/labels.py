"""How the containers that we make are named, and known again."""

import hashlib
from typing import NamedTuple

import msgspec

from policyd.docker import OWNER_LABEL, Engine
from policyd.settings import ServiceSettings

NAME_LABEL = "dev.wakegate.name"
"""Labels pass on to an image that is committed from the container. Its name does not."""
DEFINITION_LABEL = "dev.wakegate.definition"
RECIPE_LABEL = "dev.wakegate.recipe"
TENURE_LABEL = "dev.wakegate.tenure"
RELEASE = "release"
"""In a name, where a copy has its index."""


class Made(NamedTuple):
    id: str
    name: str
    definition: str
    tenure: str

    @property
    def service(self) -> str:
        return service_of(self.definition)

    @property
    def position(self) -> int | None:
        """None for a release command."""
        place = self.name.split("-")[-2]
        return None if place == RELEASE else int(place)


def definition_of(name: str, service: ServiceSettings) -> str:
    return f"{name}/{service.fingerprint()}"


def service_of(definition: str) -> str:
    return definition.partition("/")[0]


def tenure_of(labels: dict[str, str]) -> str:
    return labels.get(TENURE_LABEL, "")


def is_ours(installation: str, name: str, labels: dict[str, str]) -> bool:
    return (labels.get(OWNER_LABEL), labels.get(NAME_LABEL)) == (installation, name)


async def made_by(engine: Engine, installation: str, definition: str = "") -> list[Made]:
    """Of one definition, or of all. The oldest first."""
    label = f"{DEFINITION_LABEL}={definition}" if definition else f"{OWNER_LABEL}={installation}"
    found = await engine.containers(label)
    return [
        Made(each.id, each.name, each.labels[DEFINITION_LABEL], tenure_of(each.labels))
        for each in sorted(found, key=lambda each: (each.created, each.name))
        if each.labels and is_ours(installation, each.name, each.labels)
    ]


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:12]
