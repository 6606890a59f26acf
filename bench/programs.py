"""Finding, running and stopping other programs."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from bench.failure import Failure

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 30
WAKEGATE = str(Path(sys.executable).with_name("wakegate"))
DEBIAN_PACKAGES = {
    "chromium": "chromium",
    "h2load": "nghttp2-client",
    "nghttpd": "nghttp2-server",
    "haproxy": "haproxy",
    "taskset": "util-linux",
    "wrk": "wrk",
}
ENVIRONMENT = {"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin", "LANG": "C.UTF-8"}
"""So small that a program gets the same from us as from Wakegate."""


def require(programs: Sequence[str]) -> None:
    if missing := [name for name in programs if not shutil.which(name, path=ENVIRONMENT["PATH"])]:
        packages = " ".join(DEBIAN_PACKAGES[name] for name in missing)
        raise Failure(f"cannot find {', '.join(missing)}; on Debian: apt-get install {packages}")
    if not shutil.which(WAKEGATE):
        raise Failure(f"there is no {WAKEGATE}; use the Python that Wakegate is installed in")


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
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(command: Sequence[str], port: int) -> Iterator[psutil.Process]:
    """Runs a server, from the moment that it listens. A failure meanwhile shows its output."""
    with TemporaryFile("a+", errors="replace") as log:
        server = subprocess.Popen(
            command,
            env=ENVIRONMENT | {"PORT": str(port)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # A Ctrl-C reaches only us, and we stop things in order.
        )
        try:
            _await_listener(server, port)
            yield psutil.Process(server.pid)
        except Failure as failure:
            log.seek(0)
            raise Failure(f"{failure}\n{log.read()[-2000:]}".strip()) from None
        finally:
            _stop(server)


def _await_listener(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)) as trial:
            if trial.getsockname() != trial.getpeername():  # A socket can connect to itself.
                return
        time.sleep(0.02)
    raise Failure(f"{server.args!r} did not listen on port {port}")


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
