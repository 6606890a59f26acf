"""What it takes for the kernel to carry a connection to a copy, and the replies back."""

import socket
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

from policyd.direct.machine import Machine
from policyd.direct.namespace import Namespace, Network, our_addresses
from policyd.runtimes.connect import source_for
from protocols.address import Address

TRIAL_SECONDS = 1


class NoWay(Exception):
    """The text is a clause for the operator."""


class Way(NamedTuple):
    target: Address
    interface: str | None
    """Ours, by which it is reached. None if the target is an address of our own."""
    home: Namespace | None = None

    @property
    def version(self) -> int:
        return ip_address(self.target.host).version

    def strays(self) -> list[Network]:
        """The clients to whom it would not reply through us, and whom it must take for us."""
        if self.interface is None:
            return []
        with suppress(OSError):
            if self.home and _replies_to_us(self.home, self.target):
                return [to for to, _ in self.home.routes(self.version) if to.prefixlen]
        return [ip_network("0.0.0.0/0" if self.version == 4 else "::/0")]

    def lacks_forwarding(self) -> str | None:
        """The sysctl that is off, if one is."""
        if self.interface is None:
            return None
        switches = ["net.ipv6.conf.all.forwarding"]
        if self.version == 4:
            switches = ["net.ipv4.ip_forward", f"net/ipv4/conf/{self.interface}/forwarding"]
        for switch in switches:
            with suppress(FileNotFoundError):
                path = switch if "/" in switch else switch.replace(".", "/")
                if Path("/proc/sys", path).read_text() == "0\n":
                    return switch
        return None


def way_to(target: Address) -> Way:
    try:
        ip = ip_address(target.host)
        if ip.is_loopback or ip.is_unspecified or ip.is_link_local or "%" in target.host:
            raise NoWay(f"its copy is at {target}, and a direct route needs a routable address")
        if str(ip) in (ours := our_addresses()):
            _check_untranslated(target)
            return Way(target, None)
        return Way(target, ours.get(source_for(target.host), "all"), home_of(target))
    except ValueError:
        raise NoWay(f"{target.host!r} is no IP address") from None
    except OSError as error:
        raise NoWay(f"its copy at {target} is out of reach: {error.strerror or error}") from None


def home_of(target: Address) -> Namespace | None:
    """Its namespace, if that is ours or one that has us for its router, as a container's does."""
    if target.host in our_addresses():
        return Namespace.ours()
    found = [each for each in Machine().owners(target.host) if _replies_to_us(each, target)]
    return found[0] if len(found) == 1 else None  # A nested engine may use the same addresses.


def _replies_to_us(home: Namespace, target: Address) -> bool:
    with suppress(OSError):
        routes = home.routes(ip_address(target.host).version)
        return {hop for to, hop in routes if not to.prefixlen} == {source_for(target.host)}
    return False


def _check_untranslated(target: Address) -> None:
    """The kernel translates a connection once, so after ours an engine's rule would not apply."""
    with socket.create_connection(target, TRIAL_SECONDS) as trial:
        port = trial.getsockname()[1]
        ends = Namespace.ours().tcp([target.port])
    if not any(end.local == target and end.peer.port == port for end in ends):
        raise NoWay(f"{target} is itself forwarded by NAT; name the address that it leads to")
