"""The app of native/app.c, and what it can tell of the proxy before it."""

from typing import NamedTuple

import grpc

from bench import client, native
from bench.failure import Failure
from bench.programs import LOOPBACK, PATIENCE_SECONDS
from bench.works import GRPC_METHOD


class Facts(NamedTuple):
    connections: int
    """That it has ever had."""
    listening_at: float
    forwarded: list[str]
    """The X-Forwarded-For, -Proto and -Host of a request that came with a forged -For."""


def command(start_ms: int = 0) -> list[str]:
    return [native.program("app"), str(start_ms)]


def facts(port: int, tls: bool = False) -> Facts:
    with client.request(port, "GET", "/facts", {"X-Forwarded-For": "192.0.2.1"}, tls=tls) as reply:
        connections, listening_at, *forwarded = reply.read().decode().split("\n")
    return Facts(int(connections), float(listening_at), forwarded)


def check_grpc(port: int) -> None:
    """A real gRPC client must take the exchange for a call that succeeded."""
    options = [("grpc.default_authority", client.HOST), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"{LOOPBACK}:{port}", options) as channel:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(GRPC_METHOD)
        try:
            reply = call(b"hello", timeout=PATIENCE_SECONDS)
        except grpc.RpcError as error:
            raise Failure(f"a gRPC call failed: {error}") from None
    if reply != b"hello":
        raise Failure("a gRPC call got a wrong reply")
