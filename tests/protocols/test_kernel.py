import os
import signal
import subprocess
from pathlib import Path

import pytest

from protocols.kernel import memfd_create, pidfd_open, pidfd_send_signal


@pytest.fixture(autouse=True, params=["as it is", "built for an old Linux"])
def python(request, monkeypatch):
    if request.param != "as it is":
        for name in ("os.memfd_create", "os.pidfd_open", "signal.pidfd_send_signal"):
            monkeypatch.delattr(name, raising=False)


def test_a_file_in_memory_has_a_path_and_is_not_inherited():
    with os.fdopen(memfd_create("key"), "wb", buffering=0) as file:
        file.write(b"secret")
        assert Path(f"/proc/self/fd/{file.fileno()}").read_bytes() == b"secret"
        assert not os.get_inheritable(file.fileno())


def test_a_process_is_signalled_by_its_descriptor_until_it_has_gone():
    process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    with process, os.fdopen(pidfd_open(process.pid)) as pidfd:
        pidfd_send_signal(pidfd.fileno(), signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
        with pytest.raises(ProcessLookupError):
            pidfd_send_signal(pidfd.fileno(), signal.SIGKILL)
