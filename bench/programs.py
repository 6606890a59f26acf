"""Finding, running and stopping other programs."""

import os
import resource
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bench.failure import Failure

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 30
WAKEGATE = str(Path(sys.executable).with_name("wakegate"))
BUILT = Path(__file__).parent.parent / "build" / "bench"
UNPACKED = BUILT / "packages"
"""Debian's packages that the machine lacks. They are not installed, so no service starts."""
_FOLDERS = [
    f"{root}/{folder}"
    for root in ("", UNPACKED)
    for folder in ("usr/bin", "usr/sbin", "lib/systemd", "usr/lib/systemd")
]
ENVIRONMENT = {"PATH": ":".join([os.environ.get("PATH", os.defpath), *_FOLDERS]), "LANG": "C.UTF-8"}
"""So small that a program gets the same from us as from Wakegate."""
_recent_ports = deque[int](maxlen=64)


def allow_many_files() -> None:
    """For whatever we start, as a server's unit would."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def output_of(command: Sequence[str], seconds: float = PATIENCE_SECONDS) -> str:
    try:
        done = subprocess.run(
            command, env=ENVIRONMENT, capture_output=True, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{command[0]} did not end within {seconds} s") from None
    if done.returncode:
        raise Failure(f"{command[0]} exited with code {done.returncode}: {done.stderr.strip()}")
    return done.stdout


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="wakegate-bench-") as folder:
        yield Path(folder)


def free_port() -> int:
    """Never one of the last few, on which nothing may be listening yet."""
    while True:
        with socket.create_server((LOOPBACK, 0)) as listener:
            port: int = listener.getsockname()[1]
        if port not in _recent_ports:
            _recent_ports.append(port)
            return port


@contextmanager
def serving(
    command: Sequence[str], port: int, output: Path | None = None
) -> Iterator[psutil.Process]:
    """Runs a server, from the moment that it listens. A failure meanwhile shows its output."""
    with scratch() as folder, (output or folder / "log").open("a+", errors="replace") as log:
        server = subprocess.Popen(
            command,
            env=ENVIRONMENT | {"PORT": str(port)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # A Ctrl-C reaches only us, and we stop things in order.
        )
        try:
            await_listener(port, lambda: server.poll() is None)
            yield psutil.Process(server.pid)
        except Failure as failure:
            log.seek(0)
            raise Failure(f"{failure}\n{log.read()[-2000:]}".strip()) from None
        finally:
            _stop(server)


def await_listener(port: int, alive: Callable[[], bool] = lambda: True) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while alive() and time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)) as trial:
            if trial.getsockname() != trial.getpeername():  # A socket can connect to itself.
                return
        time.sleep(0.01)
    raise Failure(f"nothing came to listen on port {port}")


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        root = psutil.Process(server.pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()
        raise Failure(f"{server.args!r} had to be killed") from None
