import os
import signal
from pathlib import Path

import pytest


@pytest.fixture
def running(wakegate):
    wakegate.add()
    wakegate.write()
    wakegate.start("policyd")
    return wakegate


def test_a_closed_pipe_ends_a_command_in_silence(running):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        for verb in ("status", "check"):
            assert running.cli(verb, stdout=closed, code=-signal.SIGPIPE).stderr == ""


def test_a_full_disk_under_the_output_gets_one_line(running):
    with Path("/dev/full").open("w") as full:
        (line,) = running.cli("status", "--json", stdout=full, code=1).stderr.splitlines()
    assert "No space left on device" in line


def test_a_command_works_with_its_output_closed(running):
    running.cli("wake", "app", preexec_fn=lambda: os.closerange(1, 3))
    assert "is awake" in running.cli("why", "app").stdout


def test_text_that_the_locale_cannot_encode_is_spelled_out(wakegate):
    (wakegate.folder / "é.toml").write_text("[services]")
    env = wakegate.env | {"PYTHONIOENCODING": "ascii"}
    assert wakegate.cli("check", "-c", "é.toml", env=env).stdout.startswith(r"\xe9.toml is good")


def test_status_loads_no_daemon_and_no_heavy_library(running):
    imports = running.cli("status", env=running.env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("| ")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "wakegate" in loaded
    assert not loaded & {"policyd", "gateway", "pydantic", "trio", "httpx", "uvloop", "asyncio"}
