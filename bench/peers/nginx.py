"""nginx, as one process with no access log."""

from bench.client import HOST
from bench.packages import nginx_stream_module
from bench.peers.site import Site
from bench.programs import LOOPBACK
from bench.proxies import certificate_in

_NEVER = 2**31 - 1
"""By default it closes a connection after 1,000 requests."""
_BULK = (
    "proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k;"
    " client_body_buffer_size 256k;"
)


def command(site: Site) -> list[str]:
    config = f"""
{f"load_module {nginx_stream_module()};" if site.work.tcp else ""}
daemon off;
master_process off;
pid {site.folder}/nginx.pid;
events {{ worker_connections {site.most_connections}; }}
{_stream(site) if site.work.tcp else _http(site)}
"""
    return ["nginx", "-e", "stderr", "-p", str(site.folder), "-c", site.file("nginx.conf", config)]


def _stream(site: Site) -> str:
    return f"""
stream {{
    server {{
        listen {LOOPBACK}:{site.port} backlog=4096;
        {"proxy_buffer_size 256k;" if site.work.bulk else ""}
        proxy_pass {LOOPBACK}:{site.app_port};
    }}
}}"""


def _http(site: Site) -> str:
    traffic, grpc = site.work.traffic, site.work.app_protocol == "grpc"
    module, scheme = ("grpc", "grpc") if grpc else ("proxy", "http")
    flags = f"{'ssl' if traffic.tls else ''} {'' if traffic.protocol == 'http1' else 'http2'}"
    certificate = certificate_in(site.folder)
    kinds = "client_body", "proxy", "fastcgi", "scgi", "uwsgi"
    return f"""
http {{
    access_log off;
    {" ".join(f"{kind}_temp_path {site.folder}/{kind};" for kind in kinds)}
    keepalive_requests {_NEVER};
    keepalive_timeout 10m;
    client_max_body_size 0;
    upstream app {{
        server {LOOPBACK}:{site.app_port};
        keepalive 128;
        keepalive_requests {_NEVER};
    }}
    server {{
        listen {LOOPBACK}:{site.port} {flags} backlog=4096;
        server_name {HOST};
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        location / {{
            {module}_pass {scheme}://app;
            {module}_set_header Host $host;
            {module}_set_header X-Forwarded-For $remote_addr;
            {module}_set_header X-Forwarded-Proto $scheme;
            {module}_set_header X-Forwarded-Host $host;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            # Bodies stream through, as with the others, and never go to a file.
            proxy_request_buffering off;
            proxy_max_temp_file_size 0;
            {_BULK if site.work.bulk else ""}
        }}
    }}
}}"""
