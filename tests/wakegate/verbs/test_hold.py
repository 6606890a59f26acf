import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.terminal import Terminal
from tests.support.waiting import until

HELD = "it is kept awake by 1 `hold` command"


@pytest.fixture
def app(wakegate):
    app = wakegate.add(idle={"idle_seconds": 1}, app={"start_seconds": 0.2})
    wakegate.run()
    return app


def test_the_service_is_awake_for_exactly_as_long_as_the_command_runs(wakegate, app):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    hold = wakegate.spawn("hold", "app", "--", "sh", "-c", "echo begun; cat; exit 42", **pipes)
    assert hold.stdout.readline() == b"begun\n"
    assert app.status().items() >= {"state": "awake", "why": HELD}.items()
    assert HELD in wakegate.cli("sleep", "app", code=1).stderr
    assert hold.communicate(b"input") == (b"input", None)
    assert hold.returncode == 42
    app.until("asleep")


def test_the_command_starts_as_it_would_from_a_shell(wakegate, app):
    script = "grep SigIgn /proc/$$/status; ls /proc/$$/fd"
    direct = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert wakegate.cli("hold", "app", "--", "sh", "-c", script).stdout == direct.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_reaches_the_command_and_the_hold_ends_with_it(wakegate, app, number):
    script, before = "echo begun; exec sleep 600", len(wakegate.processes())
    hold = wakegate.spawn("hold", "app", "--", "sh", "-c", script, stdout=subprocess.PIPE)
    hold.stdout.readline()
    hold.send_signal(number)
    assert hold.wait() == -number
    app.until("asleep")
    until(lambda: len(wakegate.processes()) == before)


def test_a_ctrl_c_that_the_command_survives_leaves_the_hold_in_place(wakegate, app):
    # Not a handler: Python would not run one for a signal that came just before `input` blocks.
    script = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, {2}); print('ready');"
        " signal.sigwait({2}); input('caught'); exit(len(signal.sigpending()))"
    )
    with Terminal(wakegate, "hold", "app", "--", sys.executable, "-c", script) as terminal:
        terminal.until("ready")
        terminal.press_ctrl_c()
        terminal.until("caught")
        assert HELD in wakegate.cli("why", "app").stdout
        terminal.type("\n")
        assert terminal.exit_code() == 0  # It got no second one.


def test_the_hold_is_taken_again_when_policyd_restarts(wakegate):
    app = wakegate.add()  # With a short idle time, it could sleep before the hold is back.
    wakegate.run()
    hold = wakegate.spawn("hold", "app", "--", "sleep", "600")
    until(lambda: psutil.Process(hold.pid).cmdline() == ["sleep", "600"])
    before = app.running()
    wakegate.daemon("policyd").kill()
    until(lambda: "lost the hold on app" in wakegate.log())
    until(lambda: HELD in wakegate.cli("why", "app", code=None).stdout)
    assert app.running() == before and hold.poll() is None


def test_nothing_is_woken_for_a_missing_command_and_nothing_run_for_a_failed_wake(wakegate, app):
    (line,) = wakegate.cli("hold", "app", "--", "no-such-program", code=2).stderr.splitlines()
    assert "cannot run 'no-such-program'" in line
    assert not app.events("start")
    wakegate.cli("stop", "app")
    done = wakegate.cli("hold", "app", "--", "echo", "ran", code=1)
    assert "app is stopped" in done.stderr and done.stdout == ""


def test_a_program_that_the_kernel_cannot_run_gets_one_line(wakegate, app):
    (wakegate.folder / "junk").touch(0o755)
    said = wakegate.cli("hold", "app", "--", "./junk", code=2).stderr
    assert said == "wakegate: cannot run './junk': Exec format error\n"
