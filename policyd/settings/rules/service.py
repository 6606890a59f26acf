"""The rules for a service's name, route and probe."""

import re

from policyd.settings.models import SERVICE_NAME
from policyd.settings.rules.keys import ServiceKeys

_FOR_HTTP = ("paths", "strip_prefix", "redirect")
_FOR_TRAFFIC = (
    *_FOR_HTTP,
    *("hosts", "listen", "protocol", "port", "max_concurrency", "direct"),
    *("tls", "access", "proxy_protocol"),
    *("ready.http", "ready.tcp", "ready.grpc"),
)


class ServiceRules(ServiceKeys):
    def check(self) -> None:
        if not re.fullmatch(SERVICE_NAME, self._name):
            reason = "bad name; allowed up to 63 letters, digits, - and _, not starting with - or _"
            self._draft.faults.append((("services", self._name), reason))
        self._check_route()
        self._check_probe()

    def _check_route(self) -> None:
        if self._service.kind == "worker":
            reason = 'a worker takes no traffic and has no port; remove it, or set kind = "web"'
            self._forbid(_FOR_TRAFFIC, reason)
            if self.runtime == "upstream":
                self._refuse("upstream", reason)
        elif self._service.protocol == "tcp":
            self._forbid(
                _FOR_HTTP, 'protocol = "tcp" carries no HTTP that the gateway reads; remove it'
            )
        elif self._value("paths") and self._lacks("hosts") and self._lacks("listen"):
            self._refuse("paths", 'paths only narrow a route; add hosts ("*" is any) or listen')
        elif self._service.strip_prefix and self._lacks("paths"):
            self._refuse("strip_prefix", "there is no prefix to strip; add paths, or remove it")

    def _check_probe(self) -> None:
        given = [
            kind
            for kind in ("http", "tcp", "grpc", "command")
            if self._value(f"ready.{kind}") not in (None, False)
        ]
        for kind in given[1:]:
            self._refuse(f"ready.{kind}", f"allowed one probe; remove this or ready.{given[0]}")
