"""Callers whose requests are messages on one connection to a copy."""

from collections.abc import Iterator
from contextlib import contextmanager

from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus
from websockets.sync.client import connect

from bench.callers.caller import TIMEOUT_SECONDS, Caller, Failed, Fault


class Tcp(Caller):
    title = "TCP"
    is_tunnel = True

    def _connect(self) -> None:
        self._line = self._dial()
        self._replies = self._opened.enter_context(self._line.makefile("rb"))

    def _send(self, number: int) -> bytes:
        self._line.sendall(b"%d\n" % number)
        if not (reply := self._replies.readline()):
            raise ConnectionResetError("closed")
        return reply


class WebSocket(Caller):
    title = "WebSocket"
    is_tunnel = True

    def _connect(self) -> None:
        with _as_faults():
            opening = connect(
                f"ws://{self._host}/",
                sock=self._dial(),
                open_timeout=TIMEOUT_SECONDS,
                ping_interval=None,
            )
            self._socket = self._opened.enter_context(opening)

    def _send(self, number: int) -> bytes:
        with _as_faults():
            self._socket.send(str(number))
            return self._socket.recv(TIMEOUT_SECONDS, decode=False)


@contextmanager
def _as_faults() -> Iterator[None]:
    try:
        yield
    except InvalidStatus as error:
        reply = error.response
        raise Failed.with_status(reply.status_code, reply.headers.get("Proxy-Status")) from None
    except (ConnectionClosed, InvalidMessage) as error:
        raise Failed(Fault.CUT, repr(error)) from None
