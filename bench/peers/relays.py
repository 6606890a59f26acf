"""The two that pass bytes on without reading them."""

from bench import native
from bench.packages import path_of
from bench.peers.site import Site
from bench.programs import LOOPBACK


def bare(site: Site) -> list[str]:
    way = "splice" if site.work.bulk else "copy"
    return [native.program("relay"), str(site.port), str(site.app_port), way]


def socket_proxyd(site: Site) -> list[str]:
    """At the first connection, systemd-socket-activate turns into it."""
    return [
        "systemd-socket-activate",
        f"--listen={LOOPBACK}:{site.port}",
        str(path_of("systemd-socket-proxyd")),
        f"--connections-max={site.most_connections}",
        f"{LOOPBACK}:{site.app_port}",
    ]
