"""Finding the processes that a test gave rise to, and no others."""

from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.waiting import until


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def frozen(*pids):
    """Until one has stopped it can still act, and a SIGTERM would overtake the SIGSTOP."""
    processes = [psutil.Process(pid) for pid in pids]
    try:
        for process in processes:
            process.suspend()
        until(lambda: all(map(_has_stopped, processes)))
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def _has_stopped(process):
    with suppress(psutil.NoSuchProcess):  # A thread has just ended.
        threads = (psutil.Process(thread.id) for thread in process.threads())
        return all(thread.status() == psutil.STATUS_STOPPED for thread in threads)
    return False


def writing_into(folder):
    """Those whose standard error is a file in `folder`, and their descendants.

    That holds for every daemon and copy of an installation, even once it is an orphan.
    """
    found = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if Path(f"/proc/{pid}/fd/2").readlink().is_relative_to(folder):
                process = psutil.Process(pid)
                found |= {process, *process.children(recursive=True)}
    return [process for process in found if alive(process.pid)]


def parts_of(supervisor, role):
    """The living children of a gateway's supervisor that are a "worker", or for "metrics"."""
    found = []
    for child in psutil.Process(supervisor.pid).children():
        with suppress(psutil.Error):
            if child.cmdline()[3:5] == ["wakegate.gateway_part", role]:
                found.append(child)
    return found


def workers_of(supervisor):
    return parts_of(supervisor, "worker")


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # psutil also refuses a pid that has been reused.
            process.kill()
