"""The kinds of traffic on which the proxies are compared, and Wakegate's target for each."""

from dataclasses import dataclass, replace
from typing import Literal

from bench.client import HOST
from bench.load import Traffic

KIB, MIB, GIB = 2**10, 2**20, 2**30
BROWSER_HEADERS = {
    "Sec-Ch-Ua": '"Chromium";v="128", "Not;A=Brand";v="24", "Google Chrome";v="128"',
    "Sec-Ch-Ua-Mobile": "?0",
    "Sec-Ch-Ua-Platform": '"Linux"',
    "Upgrade-Insecure-Requests": "1",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)"
    " Chrome/128.0.0.0 Safari/537.36",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,"
    "*/*;q=0.8",
    "Sec-Fetch-Site": "same-origin",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Dest": "document",
    "Referer": f"http://{HOST}/articles",
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Accept-Language": "en-GB,en;q=0.9",
    "Cookie": "session=5f2b8c1e9a7d4e03b6c1f8a2d9e07c44; theme=dark; consent=1",
}
GRPC_HEADERS = {"content-type": "application/grpc", "te": "trailers", "user-agent": "grpc-c/44.0"}
GRPC_METHOD = "/bench.Echo/Echo"


@dataclass(frozen=True)
class Work:
    title: str
    traffic: Traffic
    most_times_haproxy: float = 1.0
    unit: Literal["request", "message", "GiB"] = "request"
    tcp: bool = False
    """The proxy is not told that the bytes are HTTP."""

    @property
    def bulk(self) -> bool:
        return self.unit == "GiB"

    @property
    def app_protocol(self) -> Literal["http", "grpc", "tcp"]:
        return "tcp" if self.tcp else "grpc" if "grpc" in self.traffic.protocol else "http"


PAGES = Traffic("http1", "/articles/scale-to-zero?page=2", BROWSER_HEADERS)
_MULTIPLEXED = replace(PAGES, protocol="http2", connections=8, streams=8)
_CALLS = replace(_MULTIPLEXED, path=GRPC_METHOD, headers=GRPC_HEADERS)
_FEW = replace(PAGES, connections=8, at_once=8)
_DOWNLOADS = replace(_FEW, path=f"/bytes/{MIB}", down=MIB)
_WITH_DEADLINE = GRPC_HEADERS | {"grpc-timeout": "30S"}

WORKS = {
    "get": Work("HTTP/1.1, GET 1 KiB", PAGES),
    "post": Work("HTTP/1.1, POST 1 KiB", replace(PAGES, up=KIB)),
    "download": Work("HTTP/1.1, GET 1 MiB", _DOWNLOADS, unit="GiB"),
    "upload": Work("HTTP/1.1, POST 1 MiB", replace(_FEW, up=MIB), unit="GiB"),
    "h2": Work("HTTP/2", _MULTIPLEXED),
    "grpc": Work("gRPC, unary", replace(_CALLS, protocol="grpc", headers=_WITH_DEADLINE)),
    "grpc-stream": Work("gRPC, streaming", replace(_CALLS, protocol="grpc-stream"), unit="message"),
    "tcp": Work(
        "TCP, small messages", Traffic("http1", "/bytes/64", down=64), unit="message", tcp=True
    ),
    "tcp-bulk": Work("TCP, bulk", _DOWNLOADS, unit="GiB", tcp=True),
    "tls": Work("TLS, HTTP/1.1", replace(PAGES, tls=True), 1.25),
    "tls-h2": Work("TLS, HTTP/2", replace(_MULTIPLEXED, tls=True), 1.25),
    "new-tls": Work("New connections, TLS", replace(PAGES, reconnect=True, tls=True), 1.5),
    "new": Work("New connections, plain", replace(PAGES, reconnect=True), 1.5),
}
