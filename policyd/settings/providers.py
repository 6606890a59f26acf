"""The tables of the providers. Only the one in use must be complete, so no key is required."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from policyd.settings.network import OneOrMore, is_loopback
from policyd.settings.table import Table
from policyd.settings.values import Word, matching, revealed


def _endpoint(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise ValueError("allowed https, or http to loopback, since each call carries a secret")
    return url.rstrip("/")


def _with_port_in_range(url: str | SecretStr) -> str | SecretStr:
    try:
        _ = urlsplit(revealed(url)).port
    except ValueError:
        raise ValueError("allowed a valid address, with a port up to 65535") from None
    return url


_PLACE = r"([\w-]{1,63}(\.[\w-]{1,63})*|\[[0-9a-fA-F:]+\])(:[0-9]+)?"
Endpoint = Annotated[
    str,
    matching(rf"https?://{_PLACE}(/[\w./~-]*)?", 'a URL with no user or query: "https://HOST/api"'),
    AfterValidator(_with_port_in_range),
    AfterValidator(_endpoint),
]
_Hidden = Annotated[SecretStr, Field(strict=False)]
Secret = Annotated[_Hidden, matching(r"[!-~]+", "printable ASCII with no space or line break")]
Proxy = Annotated[
    _Hidden,
    matching(rf"https?://([\w.~%:-]+@)?{_PLACE}/?", 'a URL such as "http://proxy.internal:3128"'),
    AfterValidator(_with_port_in_range),
]
Namespace = Annotated[
    str,
    matching(r"[a-z][a-z0-9_-]{0,59}", "a-z, 0-9, - and _, at most 60, starting with a letter"),
]
Region = Annotated[str, matching(r"[a-z]+(-[a-z]+)+-[0-9]+", 'a region such as "eu-west-2"')]
InstanceType = Annotated[str, matching(r"[\w-]+\.[\w-]+", 'a type such as "m7i.large"')]
Subnet = Annotated[str, matching(r"subnet-[0-9a-f]+", 'an id such as "subnet-0a1b2c3d"')]
Version = Annotated[str, matching(r"\$Default|\$Latest|[0-9]+", '"$Default", "$Latest" or "3"')]


class YellowDogSettings(Table):
    """For provider = "yellowdog". WAKEGATE_FLEET_YELLOWDOG_URL sets url, and so on."""

    key: Secret | None = None
    """Required: the id of an application's API key."""
    secret: Secret | None = None
    """Required: that key's secret."""
    namespace: Namespace | None = None
    """Required: where the Work Requirements are made."""
    url: Endpoint = "https://portal.yellowdog.co/api"
    """The platform's API."""
    worker_tag: Word | None = None
    """That of the pool's workers; by default worker-NAMESPACE."""
    task_type: Word = "bash"
    """One that the pool's agents define as a shell. It is given -c and the launch command."""
    proxy: Proxy | None = None
    """An HTTP proxy for the API. HTTPS_PROXY and the like are not read."""


class Ec2Settings(Table):
    """For provider = "ec2". WAKEGATE_FLEET_EC2_REGION sets region, and so on."""

    region: Region | None = None
    """Required."""
    launch_template: Word | None = None
    """Required: its id or name. It gives the image, security groups, disks and role."""
    launch_template_version: Version = "$Default"
    """A number in quotes, $Default or $Latest."""
    instance_types: OneOrMore[InstanceType] = ()
    """Best first; by default the template's."""
    subnets: OneOrMore[Subnet] = ()
    """Best first, and all are tried before the next type; by default the template's."""
    key: Secret | None = None
    """An access key's id. Without one, AWS's own places are tried, such as the machine's role."""
    secret: Secret | None = None
    """That key's secret."""
    url: Endpoint | None = None
    """EC2's API; by default the region's."""
    proxy: Proxy | None = None
    """An HTTP proxy for the API. HTTPS_PROXY and the like are not read."""
