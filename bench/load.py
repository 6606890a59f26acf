"""Driving the load generator, native/load.c, which checks every byte of every reply."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Literal

from bench import cores, native
from bench.client import HOST
from bench.failure import Failure
from bench.programs import ENVIRONMENT

LONGEST_SECONDS = 120


@dataclass(frozen=True)
class Traffic:
    protocol: Literal["http1", "http2", "grpc", "grpc-stream"]
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    up: int = 0
    """Bytes in the body of an HTTP/1.1 request. With any, it is a POST."""
    down: int = 1024
    """Bytes in the body of a reply, or in a gRPC message either way."""
    tls: bool = False
    connections: int = 64
    streams: int = 1
    """On each connection."""
    at_once: int = 64
    reconnect: bool = False
    """For each request."""
    host: str = HOST
    hosts: int = 0
    """If any, the requests are spread over that many names under `host`."""

    def host_names(self) -> list[str]:
        return [f"{number:05}.{self.host}" for number in range(self.hosts)] or [self.host]


@dataclass
class Spell:
    """The times are on the monotonic clock."""

    requests: int
    began_at: float
    all_sent_at: float
    """Only for a number of requests."""
    ended_at: float
    p50_ms: float
    p99_ms: float

    @property
    def seconds(self) -> float:
        return self.ended_at - self.began_at


class Load:
    """Its connections stay open from one spell to the next."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def flat_out(self, seconds: float) -> Spell:
        return self._spell(seconds, 0, sys.maxsize)

    def at_rate(self, rate: float, seconds: float) -> Spell:
        return self._spell(seconds, rate, sys.maxsize)

    def exactly(self, requests: int) -> Spell:
        spell = self._spell(LONGEST_SECONDS, 0, requests)
        if spell.requests != requests:
            raise Failure(f"only {spell.requests} of {requests} requests were sent in time")
        return spell

    def _spell(self, seconds: float, rate: float, most: int) -> Spell:
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        print(seconds, rate, most, file=process.stdin, flush=True)
        if not (line := process.stdout.readline()):
            raise Failure(process.stderr.read().strip() or "the load ended without a word")
        return Spell(**json.loads(line))


@contextmanager
def towards(port: int, traffic: Traffic) -> Iterator[Load]:
    headers = {f"+{name}": value for name, value in traffic.headers.items()}
    settings = asdict(traffic) | headers | {"port": port}
    del settings["headers"]
    arguments = [f"{k}={int(v) if isinstance(v, bool) else v}" for k, v in settings.items()]
    command = cores.on(cores.other(), [native.program("load"), *arguments])
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdin=pipe, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield Load(process)
        finally:
            process.kill()
