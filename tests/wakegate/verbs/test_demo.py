import re
import signal

import httpx
import pytest

from tests.support.terminal import Terminal


@pytest.fixture
def temporary(wakegate):
    """The demo's temporary folder lies in here, so its processes count as the installation's."""
    folder = wakegate.folder / "tmp"
    folder.mkdir()
    wakegate.env["TMPDIR"] = str(folder)
    return folder


def test_in_a_pipe_it_tells_the_story_and_leaves_nothing_behind(wakegate, temporary):
    done = wakegate.cli("demo")
    states = re.findall(r"^  (asleep|waking|awake) ", done.stdout, re.MULTILINE)
    assert states == ["asleep", "waking", "awake", "asleep"]
    total, *parts, _ = map(float, re.findall(r"([\d.]+) ms", done.stdout))
    assert len(parts) == 5 and sum(parts) == pytest.approx(total, abs=0.3)
    assert "readiness: " in done.stdout and "#code=" not in done.stdout
    assert "\x1b" not in done.stdout and done.stderr == ""
    assert not list(temporary.iterdir()) and not wakegate.processes()
    assert not wakegate.state.exists()


def test_on_a_terminal_it_stays_up_and_reports_until_ctrl_c(wakegate, temporary):
    with Terminal(wakegate, "demo") as terminal:
        terminal.until("Ctrl-C ends the demo")
        url = re.search(r"curl -I (\S+)", terminal.text())[1]
        state = re.search(r"WAKEGATE_STATE_DIR=(\S+)", terminal.text())[1]
        page = httpx.get(url, trust_env=False, timeout=60)
        pid = re.search(r"This is page 1 from process (\d+)", page.text)[1]
        terminal.until(f"Process {pid} started in")
        terminal.until("woken by GET / from 127.0.0.1")
        origin, code = re.search(
            r"(http://[\d.:]+)/dashboard/#code=([\w-]+)", terminal.text()
        ).groups()
        signing = {
            "headers": {"Authorization": f"Bearer {code}"},
            "trust_env": False,
            "timeout": 60,
        }
        assert httpx.post(f"{origin}/api/v1/session", **signing).status_code == 201
        wakegate.cli("--state-dir", state, "sleep", "app")
        terminal.until("The process is gone.")
        wakegate.cli("--state-dir", state, "wake", "app")
        terminal.press_ctrl_c()
        assert terminal.exit_code() == 0
    assert not list(temporary.iterdir()) and not wakegate.processes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("moment", ["starting the gateway", "200 OK"])
def test_cut_short_it_still_leaves_nothing_behind(wakegate, temporary, moment, number):
    with Terminal(wakegate, "demo") as terminal:
        terminal.until(moment)
        terminal.process.send_signal(number)
        assert terminal.exit_code() == -signal.SIGINT
    assert not list(temporary.iterdir()) and not wakegate.processes()
