"""Clients that send numbered requests, one at a time, and never send one again."""

from bench.callers.caller import Caller, Exchange, Fault
from bench.callers.http import Grpc, GrpcAlone, Http1, Http1Anew, Http2
from bench.callers.tunnels import Tcp, WebSocket

__all__ = [
    "Caller",
    "Exchange",
    "Fault",
    "Grpc",
    "GrpcAlone",
    "Http1",
    "Http1Anew",
    "Http2",
    "Tcp",
    "WebSocket",
]
