"""The table from which a service's previews are made."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from policyd.settings.idle import Idle
from policyd.settings.names import EngineName, Gpu, ServiceNames, volume
from policyd.settings.network import OneOrMore, dns_name, listed
from policyd.settings.ready import Ready
from policyd.settings.scaling import MemoryMb, Millicores, Resources
from policyd.settings.schedules import Schedule
from policyd.settings.security import AccessSettings
from policyd.settings.table import Startable
from policyd.settings.values import (
    DAY,
    Command,
    Duration,
    Environment,
    Place,
    Port,
    Word,
    lasting,
    whole,
)

NAME = "{name}"
SAMPLE = "0nm0"
"""Stands for NAME while a value is checked."""


def _pattern(text: str) -> str:
    label, _, domain = text.strip().lower().partition(".")
    shaped = re.fullmatch(r"(?!-)[a-z0-9-]{0,40}\{name}[a-z0-9-]{0,20}(?<!-)", label)
    if not (shaped and (known := dns_name(domain))):
        raise ValueError(
            "allowed a host with {name} once in its first label, such as"
            ' "{name}.blog.example.com" or "blog-{name}.example.com"'
        )
    return f"{label}.{known}"


def _volume(text: str, info: ValidationInfo) -> str:
    return volume(text.replace(NAME, SAMPLE), info).replace(SAMPLE, NAME)


class PreviewSettings(Startable):
    """What its previews have of their own. {name} stands for a preview's name."""

    host: Annotated[str, AfterValidator(_pattern)] | None = None
    """The host of each, such as "{name}.blog.example.com"."""
    ttl: Annotated[Duration, lasting(1, 365 * DAY)] = 7 * DAY
    """How long a preview lasts after its last `up`."""
    max_count: Annotated[int, whole(1, 100_000)] = 10_000
    """The most previews at once."""
    command: Command | None = None
    """What runs in place of the image's own command."""
    release_command: Command | None = None
    """Runs once for each new image, before its copy starts."""
    env: Environment = Field(default={}, repr=False)
    """Environment variables. A value may have {name}."""
    env_file: Place | None = None
    """A file of NAME=value lines."""
    volumes: OneOrMore[Annotated[Word, AfterValidator(_volume)]] = ()
    """As a service's. With {name} in its source, each preview has its own."""
    network: EngineName | None = None
    """The engine's network on which they are reached."""
    depends_on: ServiceNames = ()
    """Services that wake before a preview, and stay awake while it is."""
    schedules: Annotated[tuple[Schedule, ...], BeforeValidator(listed)] = ()
    """Commands that run at set times. They need idle.enabled = false."""
    port: Port | None = None
    """The port inside the container. Unset: the service's."""
    ready: Ready | None = None
    access: AccessSettings | None = None
    memory_mb: MemoryMb | None = None
    """Unset: the service's."""
    cpu_millicores: Millicores | None = None
    """Unset: the service's."""
    resources: Resources | None = None
    """Unset: the service's."""
    gpus: OneOrMore[Gpu] | None = None
    """Unset: the service's."""
    idle: Idle | None = None


def fits(pattern: str, host: str) -> bool:
    before, _, after = pattern.partition(NAME)
    return bool(re.fullmatch(f"{re.escape(before)}[^.*]+{re.escape(after)}", host))


def could_meet(pattern: str, other: str) -> bool:
    """Whether some host fits both."""
    (before, _, after), (begins, _, ends) = pattern.partition(NAME), other.partition(NAME)
    return (
        pattern.partition(".")[2] == other.partition(".")[2]
        and (before.startswith(begins) or begins.startswith(before))
        and (after.endswith(ends) or ends.endswith(after))
    )
