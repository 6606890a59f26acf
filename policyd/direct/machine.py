"""Who else is on this machine, in whichever network namespace."""

from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address

import psutil

from policyd.direct.namespace import Namespace, our_addresses


class Machine:
    """Each thing is read when it is first needed, and then kept."""

    @cached_property
    def namespaces(self) -> set[Namespace]:
        return set(Namespace.each_of(psutil.pids()))

    @cached_property
    def _ours(self) -> dict[str, str]:
        return our_addresses()

    def is_ours(self, host: str) -> bool:
        return host in self._ours or ip_address(host).is_loopback

    def has(self, host: str, seen_from: Namespace) -> bool:
        """A container that has ended leaves an address that is nobody's, on a bridge of ours."""
        if self.is_ours(host) or self.owners(host):
            return True
        ip = ip_address(host)
        routes = seen_from.routes(ip.version)
        on_link = any(ip in to and ip_address(hop).is_unspecified for to, hop in routes)
        return on_link and any(self.owners(hop) for to, hop in routes if not to.prefixlen)

    def owners(self, host: str) -> list[Namespace]:
        found = []
        for each in self.namespaces:
            with suppress(OSError):
                if each.has_address(host):
                    found.append(each)
        return found
