"""The rules for a direct route: the kernel can do none of what needs the gateway."""

from policyd.settings.network import is_loopback
from policyd.settings.rules.keys import ServiceKeys


class DirectRules(ServiceKeys):
    def check(self) -> None:
        service = self._service
        if service.direct and service.kind != "worker" and (obstacle := self._obstacle()):
            self._refuse("direct", obstacle)

    def _obstacle(self) -> str | None:
        service, proxied = self._service, self._draft.settings.gateway.proxy_protocol
        if service.protocol != "tcp" and not self._doubts("protocol"):
            return 'the kernel reads no HTTP; set protocol = "tcp", or remove it'
        if self._lacks("listen"):
            return "the kernel knows a service only by its port; add listen"
        if self.runtime == "command":
            return (
                "a command listens on loopback, where no route leads; use a container, or remove it"
            )
        if self.runtime == "swarm_service":
            return "a swarm moves its tasks between machines, where no route follows; remove it"
        if local := [address for address in service.upstream if is_loopback(address.host)]:
            return f"no route leads to loopback; give another address than {local[0]}, or remove it"
        needs_gateway = {
            "a cert: rule": service.access and service.access.names,
            "tls": service.tls,
            "proxy_protocol": service.proxy_protocol,
            "max_concurrency": service.max_concurrency,
            "target_concurrency": service.scaling.enabled and service.scaling.target_concurrency,
            "gateway.proxy_protocol on its port": proxied is True
            or set(proxied or ()) & set(service.listen),
        }
        for what, given in needs_gateway.items():
            if given:
                return f"{what} needs the gateway in between; remove one of the two"
        return None
