"""The kernel's counts of what processes have used."""

import ctypes
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from bench.failure import Failure

CALM_SECONDS = 0.25
CALM_SHARE = 0.05
"""Of a core: far above the target for rest, and far below what any catching up takes."""
SETTLING_SECONDS = 600


def cpu_seconds(pids: Sequence[int]) -> float:
    """User and system time of every thread, to the nanosecond. /proc has it only in ticks."""
    return sum(time.clock_gettime(_cpu_clock(pid)) for pid in pids)


def await_rest(pids: Sequence[int], finished: Callable[[], bool] = lambda: True) -> None:
    deadline = time.monotonic() + SETTLING_SECONDS
    while time.monotonic() < deadline:
        before = cpu_seconds(pids)
        time.sleep(CALM_SECONDS)
        if cpu_seconds(pids) - before < CALM_SHARE * CALM_SECONDS and finished():
            return
    raise Failure(f"the daemons did not come to rest within {SETTLING_SECONDS} s")


def resident_kib(pids: Sequence[int]) -> float:
    return sum(psutil.Process(pid).memory_info().rss for pid in pids) / 1024


def proportional_mib(pids: Sequence[int]) -> float:
    """PSS: a page that several processes share is split among them."""
    return sum(psutil.Process(pid).memory_full_info().pss for pid in pids) / 2**20


def unshared_mib(pids: Sequence[int]) -> float:
    """About what their PSS would be if no other process, such as this one, mapped their files."""
    own, files = 0, Counter[str]()
    for mapped in (each for pid in pids for each in psutil.Process(pid).memory_maps()):
        if mapped.path.startswith("/"):
            own += min(mapped.anonymous, mapped.pss)
            files[mapped.path] = max(files[mapped.path], mapped.rss - mapped.anonymous)
        else:
            own += mapped.pss
    return (own + files.total()) / 2**20


def reset_peak_memory(pids: Sequence[int]) -> None:
    """Makes the present size the peak, so that a peak during the start hides no growth."""
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_memory_mib(pids: Sequence[int]) -> float:
    return sum(_peak_kib(pid) for pid in pids) / 1024


def _cpu_clock(pid: int) -> int:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Failure(f"process {pid} ended while it was measured")
    return clock.value


def _peak_kib(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    except (OSError, IndexError):
        raise Failure(f"process {pid} ended while it was measured") from None
