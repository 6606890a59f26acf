"""Calls that Python has only if it was built against a recent Linux, which conda's is not."""

import os
import signal

# Since Linux 5.1, a new call has the same number on every architecture.
_PIDFD_SEND_SIGNAL = 424
_PIDFD_OPEN = 434
_MFD_CLOEXEC = 1


def memfd_create(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    return _libc("memfd_create", name.encode(), _MFD_CLOEXEC)


def pidfd_open(pid: int) -> int:
    if hasattr(os, "pidfd_open"):
        return os.pidfd_open(pid)
    return _libc("syscall", _PIDFD_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, number: int) -> None:
    if hasattr(signal, "pidfd_send_signal"):
        signal.pidfd_send_signal(pidfd, number)
    else:
        _libc("syscall", _PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def _libc(function: str, *arguments: int | bytes) -> int:
    import ctypes  # A gateway's worker has no other use for it.

    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(error := ctypes.get_errno(), os.strerror(error))
    return result
