import os
import signal

from policyd.runtimes.process import Process


async def test_a_child_runs_while_suspended_but_not_once_it_has_ended_reaped_or_not():
    child = Process.of_child(os.posix_spawnp("sleep", ["sleep", "600"], os.environ))
    try:
        child.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WNOWAIT)
        assert child.runs()
        assert not Process(child.pid, child.started - 1).runs()
    finally:
        child.signal(signal.SIGKILL)
    await child.wait()
    assert not child.runs()
    assert child.reap() == -signal.SIGKILL
    assert not child.runs()
