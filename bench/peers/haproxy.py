"""HAProxy, with one thread and no log."""

from bench.client import HOST
from bench.peers.site import Site
from bench.programs import LOOPBACK
from bench.proxies import certificate_in

# Each is given only to the works that it makes cheaper. With splice, larger buffers cost more.
_GRPC = """
    tune.bufsize 65536
    tune.h2.initial-window-size 1048576
"""
_BULK = """
    option splice-request
    option splice-response
"""
_TCP = """
    default_backend app

backend app
"""


def command(site: Site) -> list[str]:
    work, grpc = site.work, site.work.app_protocol == "grpc"
    tls = f"ssl crt {certificate_in(site.folder)} alpn h2,http/1.1" if work.traffic.tls else ""
    config = f"""
global
    nbthread 1
    maxconn {site.most_connections}
    # It wants two descriptors for each connection, though an idle one needs only one.
    no strict-limits
    tune.pipesize 1048576
    {_GRPC if grpc else ""}

defaults
    timeout connect 5s
    timeout client 10m
    timeout server 10m
    {_BULK if work.bulk else ""}

frontend edge
    bind {LOOPBACK}:{site.port} {tls}
    {_TCP if work.tcp else _http(work.traffic.tls)}
    server app {LOOPBACK}:{site.app_port} {"proto h2" if grpc else ""}
"""
    return ["haproxy", "-db", "-f", site.file("haproxy.cfg", config)]


def _http(tls: bool) -> str:
    return f"""
    mode http
    timeout http-request 30s
    timeout http-keep-alive 10m
    use_backend app if {{ req.hdr(host),field(1,:) -i {HOST} }}

backend app
    mode http
    http-reuse always
    http-request set-header X-Forwarded-For %[src]
    http-request set-header X-Forwarded-Proto {"https" if tls else "http"}
    http-request set-header X-Forwarded-Host %[req.hdr(host)]
"""
