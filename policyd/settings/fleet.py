"""The table for the hosts that are bought on demand."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_serializer

from policyd.settings.network import is_loopback
from policyd.settings.providers import Ec2Settings, YellowDogSettings
from policyd.settings.table import Table
from policyd.settings.values import DAY, Command, Duration, Word, lasting, matching, whole

MAX_HOSTS = 5000
BEATS_IN_A_SILENCE = 4
JOIN = ("wakegate", "fleet", "join")
_URL = r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?(/[\w./~-]*)?"
_TAG_FORM = "up to 60 small letters, digits, - and _, the first a letter"
_Tag = Annotated[str, matching(r"[a-z][a-z0-9_-]{0,59}", _TAG_FORM)]


def _join_url(text: str) -> str:
    if not re.fullmatch(_URL, text, re.ASCII):
        raise ValueError('allowed an address such as "https://wakegate.example.com:7443"')
    url = urlsplit(text)
    if url.scheme == "http" and not is_loopback(url.hostname or ""):
        raise ValueError("tokens would travel in the clear; use https")
    return text.rstrip("/")


class FleetSettings(Table):
    """Hosts that are bought on demand. WAKEGATE_FLEET_KEY in the environment overrides a key."""

    provider: Word | None = None
    """Who supplies hosts: "yellowdog", "ec2" or a plug-in. With none, none is bought or shed."""
    floor: Annotated[int, whole(0, MAX_HOSTS)] = 0
    """The fewest bought hosts that are kept, counting those on their way."""
    max: Annotated[int, whole(0, MAX_HOSTS)] = 0
    """The most that may be billing. 0 keeps just the floor; otherwise it is not below that."""
    headroom_min: Annotated[int, whole(0, 1_000_000)] = 0
    """Free slots to keep, counting hosts on their way. 0 acts as 1 if max is above floor."""
    slots_per_host: Annotated[int, whole(1, 100_000)] = 20
    """What a host on its way is assumed to bring."""
    idle_timeout: Annotated[Duration, lasting(0, 365 * DAY)] = 600
    """An empty host is shed after this. 0 never sheds."""
    hard_idle_timeout: Annotated[Duration, lasting(0, 365 * DAY)] = 4 * 3600
    """While any host is full, idle ones are kept, but no longer than this. 0 sets no limit."""
    max_concurrent_provisions: Annotated[int, whole(1, 1000)] = 1
    """The most hosts that are asked for within one reconcile_interval."""
    reconcile_interval: Annotated[Duration, lasting(0.1, 3600)] = 30
    """The time between cycles. New demand also starts one."""
    max_provisioning_age: Annotated[Duration, lasting(1, DAY)] = 1800
    """A host that is not ready by then is given back, and another is asked for."""
    silence_timeout: Annotated[Duration, lasting(1, DAY)] = 120
    """A host that is silent for this long is replaced; after three times this it is given back."""
    deployment_tag: _Tag | None = None
    """Marks our machines at the provider. By default one is made for this installation."""
    registry: Word | None = Field(default=None, repr=False)
    """An image mirror. New hosts get it as WAKEGATE_REGISTRY."""
    launch: Command = JOIN
    """What a new host runs."""
    join_url: Annotated[str, AfterValidator(_join_url)] | None = None
    """Where a new host reports. By default it is made from api.listen."""
    yellowdog: YellowDogSettings = Field(default_factory=YellowDogSettings)
    ec2: Ec2Settings = Field(default_factory=Ec2Settings)
    plugin: dict[str, Any] = Field(default={}, repr=False)
    """Any keys, for a provider that is a plug-in."""

    @field_serializer("registry")
    def _without_login(self, registry: str | None) -> str | None:
        return registry and re.sub(r"^(\w+://)?.*@", r"\1[hidden]@", registry)

    @property
    def ceiling(self) -> int:
        return self.max or self.floor

    @property
    def headroom(self) -> int:
        return self.headroom_min or int(self.max > self.floor)

    @property
    def heartbeat_seconds(self) -> float:
        return min(self.reconcile_interval / 2, self.silence_timeout / BEATS_IN_A_SILENCE)
