"""The rules for TLS, private access and the PROXY protocol."""

from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.network import is_address
from policyd.settings.rules.keys import ServiceKeys
from policyd.settings.rules.pem import require_pair
from policyd.settings.security import TlsFiles

MAX_ACME_NAMES = 100


def check_gateway(draft: Draft) -> None:
    gateway, key = draft.settings.gateway, ("gateway", "proxy_protocol")
    if gateway.proxy_protocol and draft.is_empty("gateway", "trusted_proxies"):
        reason = "only a trusted proxy may send the header; add it to gateway.trusted_proxies"
        draft.refuse(key, reason)
    ports: list[Key] = [("gateway", "http"), ("gateway", "https")]
    ports += [("services", name, "listen") for name in draft.settings.services]
    if isinstance(gateway.proxy_protocol, bool) or any(draft.doubts(*port) for port in ports):
        return
    ours = draft.settings.entrances
    for place, address in draft.items(key, gateway.proxy_protocol):
        if address not in ours:
            reason = (
                "allowed an address as gateway.http, gateway.https or a service's listen has it"
            )
            draft.refuse(place, reason)


class EdgeRules(ServiceKeys):
    def check(self) -> None:
        service = self._service
        if service.kind == "worker":
            return
        self._check_ports()
        if service.tls == "acme":
            self._check_acme()
        elif isinstance(service.tls, TlsFiles):
            require_pair(self._draft, self._key("tls"))
        elif self._lacks("tls") and service.protocol != "tcp":
            self._forbid(("redirect",), "there is no HTTPS to redirect to; add tls, or remove it")
        if service.proxy_protocol and service.http2:
            reason = (
                "clients share a connection to an HTTP/2 copy; remove it (X-Forwarded-For is set)"
            )
            self._refuse("proxy_protocol", reason)
        self._check_access()

    def _check_ports(self) -> None:
        service, gateway = self._service, self._draft.settings.gateway
        no_https, tcp = self._draft.is_empty("gateway", "https"), service.protocol == "tcp"
        if service.tls and no_https and self._lacks("listen"):
            self._refuse("tls", 'no port takes TLS; set gateway.https (such as ":443"), or listen')
        elif not service.hosts or service.tls == "acme":
            return
        elif tcp:
            if no_https:
                reason = "a tcp service's hosts are SNI names on gateway.https; set that"
                self._refuse("hosts", f"{reason}, or use listen alone")
        elif service.tls:
            plain_works = gateway.http and (gateway.redirect_port or not service.redirect)
            if no_https and not plain_works:
                reason = "with tls, hosts are served on gateway.https; set that"
                self._refuse("hosts", f"{reason}, or use listen alone")
        elif self._lacks("tls") and self._no_http:
            mend = "fill it, or use listen" if no_https else "fill it, add tls, or use listen"
            self._refuse("hosts", f"gateway.http is empty, so no request comes by host; {mend}")

    def _check_acme(self) -> None:
        hosts, no_hook = self._service.hosts, self._draft.is_empty("acme", "dns_hook")
        if self._lacks("hosts"):
            self._refuse("tls", "the certificate is for the service's hosts; add hosts")
        elif len(hosts) > MAX_ACME_NAMES:
            self._refuse("hosts", f'allowed {MAX_ACME_NAMES} names with tls = "acme"')
        elif no_hook and self._no_http:
            reason = (
                'the authority checks port 80; set gateway.http (such as ":80"), or acme.dns_hook'
            )
            self._refuse("tls", reason)
        for key, host in self._draft.items(("services", self._name, "hosts"), hosts):
            if host == "*" or is_address(host):
                reason = 'tls = "acme" is for DNS names; give those, or use tls = { cert, key }'
                self._draft.refuse(key, reason)
            elif host.startswith("*.") and no_hook:
                reason = "a wildcard is proved through DNS; set acme.dns_hook, or list the names"
                self._draft.refuse(key, reason)

    def _check_access(self) -> None:
        access = self._service.access
        if access is None:
            return
        if self._value("access.allow") is None and self._lacks("access.allow"):
            self._refuse(
                "access.allow", 'list who is admitted, such as ["10.0.0.0/8"]; [] is nobody'
            )
        elif access.names:
            if self._lacks("access.ca"):
                self._refuse("access.ca", "cert: rules need the PEM file of the clients' authority")
            if self._lacks("tls"):
                reason = "cert: rules need the gateway to end TLS; add tls, or remove them"
                self._refuse("access.allow", reason)
        elif access.ca and not self._draft.doubts("services", self._name, "access", "allow"):
            self._refuse("access.ca", 'it admits nobody by itself; add "cert:NAME" to access.allow')

    @property
    def _no_http(self) -> bool:
        return not self._draft.settings.gateway.http and not self._draft.doubts("gateway", "http")
