"""What the clients of every protocol share."""

import socket
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from enum import Enum
from typing import NamedTuple

from bench.programs import LOOPBACK

TIMEOUT_SECONDS = 90
ANY_PORT = 0


class Fault(Enum):
    CUT = "its connection broke"
    BAD_GATEWAY = "the gateway lost the copy"
    OTHER = "it was refused, timed out or got a wrong reply"


class Failed(Exception):
    def __init__(self, fault: Fault, detail: object) -> None:
        super().__init__(detail)
        self.fault = fault

    @classmethod
    def with_status(cls, status: int, cause: object) -> "Failed":
        return cls(Fault.BAD_GATEWAY if status == 502 else Fault.OTHER, f"{status} {cause}")


class Exchange(NamedTuple):
    number: int
    caller: type["Caller"]
    ports: tuple[int, int]
    """Of its connection: the gateway's, and the client's if that is known."""
    last_sent_at: float
    """When the request before it on that connection was sent. With none, when it was itself."""
    sent_at: float
    ended_at: float
    pid: int = 0
    label: str = ""
    fault: Fault | None = None
    detail: str = ""

    @property
    def ms(self) -> float:
        return 1000 * (self.ended_at - self.sent_at)


class Caller(ABC):
    """It connects when it has a request to send, and hangs up after any failure."""

    title: str
    is_tunnel = False
    """Then its connection leads to one copy, and keeps that awake."""

    def __init__(self, port: int, host: str) -> None:
        self._port, self._host = port, host
        self._own_port = ANY_PORT
        self._opened = ExitStack()
        self._last_sent_at: float | None = None

    @staticmethod
    def is_read(number: int) -> bool:
        """Whether it goes as a GET with no body."""
        return False

    def exchange(self, number: int) -> Exchange:
        """The reply must be `NUMBER PID LABEL`."""
        before, sent_at = self._last_sent_at, time.monotonic()
        pid, label, fault, detail = 0, "", None, ""
        try:
            pid, label = self._ask(number)
            self._last_sent_at = sent_at
        except Failed as failed:
            fault, detail = failed.fault, str(failed)
        times = before or sent_at, sent_at, time.monotonic()
        if fault:
            self.hang_up()
        ports = self._port, self._own_port
        return Exchange(number, type(self), ports, *times, pid, label, fault, detail)

    def hang_up(self) -> None:
        self._last_sent_at = None
        self._opened.close()

    def _ask(self, number: int) -> tuple[int, str]:
        try:
            if self._last_sent_at is None:
                self._connect()
            reply = self._send(number)
        except (ConnectionResetError, BrokenPipeError) as error:
            raise Failed(Fault.CUT, repr(error)) from None
        except OSError as error:
            raise Failed(Fault.OTHER, repr(error)) from None
        match reply.split():
            case [echo, pid, label] if echo == b"%d" % number and pid.isdigit():
                return int(pid), label.decode(errors="replace")
        raise Failed(Fault.OTHER, f"the reply was {reply[:100]!r}")

    def _dial(self) -> socket.socket:
        line = self._opened.enter_context(socket.socket())
        line.settimeout(TIMEOUT_SECONDS)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            line.connect((LOOPBACK, self._port))
        finally:  # A reset may overtake the news that it has connected.
            self._own_port = line.getsockname()[1]
        return line

    @abstractmethod
    def _connect(self) -> None:
        """What must be closed goes in `_opened`."""

    @abstractmethod
    def _send(self, number: int) -> bytes:
        """Gives the reply, or raises Failed or OSError."""
