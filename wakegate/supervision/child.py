"""One `wakegate` process that this one started."""

import ctypes
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from typing import IO

from wakegate.state import StateFolder

_PR_SET_PDEATHSIG = 1
_CREDENTIALS = struct.Struct("iII")


class Child:
    """It has a session of its own, so that a Ctrl-C reaches only its parent."""

    def __init__(
        self,
        state: StateFolder,
        arguments: Sequence[str],
        output: IO[bytes] | None = None,
        watchdog_seconds: float = 0,
    ) -> None:
        self.ready = False
        self.beats = 0
        self._notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._notices.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self._notices.bind("")  # The kernel picks an abstract name.
        variables = {
            "NOTIFY_SOCKET": "@" + self._notices.getsockname()[1:].decode(),
            "WATCHDOG_USEC": str(round(1e6 * watchdog_seconds)),
        }
        self._process = subprocess.Popen(
            # -P: a folder named `gateway` in the user's project must not be imported for ours.
            [sys.executable, "-P", "-m", "wakegate", f"--state-dir={state.path}", *arguments],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=partial(end_with, os.getpid(), signal.SIGTERM),
        )

    @property
    def code(self) -> int | None:
        """None while it runs, and negative if a signal ended it."""
        return self._process.poll()

    @property
    def ending(self) -> str:
        return ending(self.code or 0)

    def fileno(self) -> int:
        """Readable when there is something to `hear`."""
        return self._notices.fileno()

    def hear(self) -> None:
        notice, extras, _, _ = self._notices.recvmsg(4096, socket.CMSG_LEN(_CREDENTIALS.size))
        # Any process on the machine may write to an abstract socket.
        sender, _, _ = _CREDENTIALS.unpack(extras[0][2])
        lines = notice.split(b"\n") if sender == self._process.pid else []
        self.ready |= b"READY=1" in lines
        self.beats += b"WATCHDOG=1" in lines

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def close(self) -> None:
        """Waits for it to end."""
        self._process.wait()
        self._notices.close()


def ending(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"


def end_with(parent: int, number: signal.Signals) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))
    if os.getppid() != parent:  # It died too soon for the kernel to tell us.
        signal.raise_signal(number)
