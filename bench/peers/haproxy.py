"""HAProxy, with one thread and no log."""

from bench.client import HOST
from bench.peers.site import Site
from bench.programs import LOOPBACK
from bench.proxies import certificate_in

# Large buffers and pipes speed up large bodies and slow down small ones, so only bulk gets them.
_BULK_GLOBALS = """
    tune.bufsize 65536
    tune.pipesize 1048576
"""
_BULK_DEFAULTS = """
    option splice-request
    option splice-response
"""
_HTTP = f"""
    mode http
    timeout http-request 30s
    timeout http-keep-alive 10m
    use_backend app if {{ req.hdr(host),field(1,:) -i {HOST} }}

backend app
    mode http
    http-reuse always
    http-request set-header X-Forwarded-For %[src]
    http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]
    http-request set-header X-Forwarded-Host %[req.hdr(host)]
"""
_TCP = """
    default_backend app

backend app
"""


def command(site: Site) -> list[str]:
    work = site.work
    tls = f"ssl crt {certificate_in(site.folder)} alpn h2,http/1.1" if work.traffic.tls else ""
    config = f"""
global
    nbthread 1
    maxconn {site.most_connections}
    # It wants two descriptors for each connection, though an idle one needs only one.
    no strict-limits
    {_BULK_GLOBALS if work.bulk else ""}

defaults
    timeout connect 5s
    timeout client 10m
    timeout server 10m
    {_BULK_DEFAULTS if work.bulk else ""}

frontend edge
    bind {LOOPBACK}:{site.port} {tls}
    {_TCP if work.tcp else _HTTP}
    server app {LOOPBACK}:{site.app_port} {"proto h2" if work.app_protocol == "grpc" else ""}
"""
    return ["haproxy", "-db", "-f", site.file("haproxy.cfg", config)]
