"""A throwaway Wakegate with the demo's app behind it, and the means to observe both."""

import http.client
import select
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from protocols.address import Address
from wakegate.client import Client, Document
from wakegate.endpoints import Local
from wakegate.failures import Failure
from wakegate.state import StateFolder
from wakegate.supervision.child import Child

IDLE_SECONDS = 3
PATIENCE_SECONDS = 60
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Stage:
    state: StateFolder
    address: Address

    @property
    def client(self) -> Client:
        return Client(Local(self.state))

    def service(self) -> Document:
        service: Document = self.client.status("app")["services"][0]
        return service

    def visit(self) -> float:
        """How many milliseconds a request takes."""
        with closing(http.client.HTTPConnection(*self.address, PATIENCE_SECONDS)) as connection:
            connection.connect()
            began = time.perf_counter()
            connection.request("GET", "/")
            response = connection.getresponse()
            response.read()
            took = time.perf_counter() - began
        if response.status != 200:
            raise Failure(f"the demo's request got {response.status}: {self.service()['why']}")
        return 1000 * took


@contextmanager
def staged() -> Iterator[Stage]:
    # An interruption waits while things are made or removed, so that none is left behind.
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    with tempfile.TemporaryDirectory(prefix="wakegate-demo-") as folder:
        stage = Stage(StateFolder(Path(folder)), _free_address())
        flags = [f"--listen={stage.address}", f"--idle={IDLE_SECONDS}s", "--ready=/healthz"]
        app = [sys.executable, "-I", str(Path(__file__).with_name("app.py")), str(IDLE_SECONDS)]
        log = Path(folder, "daemons.log")
        with log.open("wb") as output:
            run = Child(stage.state, ["run", *flags, "--", *app], output)
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
            # `run` bounds its own start.
            while not run.ready:
                if select.select([run], [], [], 0.1)[0]:
                    run.hear()
                elif run.code is not None:
                    raise Failure(f"the demo could not start:\n{log.read_text(errors='replace')}")
            yield stage
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
            run.send(signal.SIGTERM)
            run.send(signal.SIGINT)  # Hurries it: no request here is worth waiting for.
            run.close()


def _free_address() -> Address:
    with socket.create_server(("127.0.0.1", 0)) as trial:
        return Address(*trial.getsockname())
