"""A network between the host that this process runs in and further hosts, booted inside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from hosts.boot import booted
from hosts.host import Host, wait_for

_USUAL = 77
HOME = f"10.{_USUAL}.0.1"
"""This host's own address on the usual one."""
_numbers = count(2)


class Neighbour(NamedTuple):
    host: Host
    address: str


@contextmanager
def lan(home: Host, net: int = _USUAL) -> Iterator[None]:
    """Its addresses are 10.NET.0.0/24."""
    bridge = f"lan{net}"
    home.run("ip", "link", "add", bridge, "address", f"02:00:00:{net}:00:01", "type", "bridge")
    try:
        home.run("ip", "address", "add", f"10.{net}.0.1/24", "dev", bridge)
        home.run("ip", "link", "set", bridge, "up")
        yield
    finally:
        home.run("ip", "link", "delete", bridge)


@contextmanager
def neighbour(home: Host, kind: str, net: int = _USUAL, number: int = 0) -> Iterator[Neighbour]:
    """Its end of the link is eth0. Its address ends in `number`, or in one that is new."""
    number = number or next(_numbers)
    address, link, bridge = f"10.{net}.0.{number}", f"to{net}-{number}", f"lan{net}"
    with booted(kind) as host:
        home.run("ip", "link", "add", link, "type", "veth", "peer", "eth0", "netns", host.pid)
        home.run("ip", "link", "set", link, "master", bridge, "up")
        host.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        ends = (host, "eth0"), (home, link), (home, bridge)
        wait_for(lambda: all(_is_up(*end) for end in ends), "the link to carry packets")
        yield Neighbour(host, address)


def _is_up(host: Host, link: str) -> bool:
    """The kernel brings that about some time after `ip link set` has returned."""
    return host.path(f"/sys/class/net/{link}/operstate").read_text() == "up\n"
