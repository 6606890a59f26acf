"""Caddy, with no admin port, automatic HTTPS or access log. It sets the forwarding headers."""

import json
from typing import Any

from bench.client import HOST
from bench.peers.site import Site
from bench.programs import LOOPBACK
from bench.proxies import certificate_in


def command(site: Site) -> list[str]:
    transport = {
        "protocol": "http",
        "versions": ["h2c"] if site.work.app_protocol == "grpc" else ["1.1"],
        "compression": False,
        "keep_alive": {"max_idle_conns_per_host": 128},
    }
    proxy = {
        "handler": "reverse_proxy",
        "upstreams": [{"dial": f"{LOOPBACK}:{site.app_port}"}],
        "transport": transport,
    }
    server: dict[str, Any] = {
        "listen": [f"{LOOPBACK}:{site.port}"],
        "protocols": ["h1", "h2", "h2c"],
        "automatic_https": {"disable": True},
        "routes": [{"match": [{"host": [HOST]}], "handle": [proxy]}],
    }
    apps: dict[str, Any] = {"http": {"servers": {"edge": server}, "grace_period": "1s"}}
    if site.work.traffic.tls:
        file = certificate_in(site.folder)
        server["tls_connection_policies"] = [{}]
        apps["tls"] = {"certificates": {"load_files": [{"certificate": file, "key": file}]}}
    config = {"admin": {"disabled": True, "config": {"persist": False}}, "apps": apps}
    file = site.file("caddy.json", json.dumps(config))
    return ["env", f"HOME={site.folder}", "caddy", "run", "--config", file]
