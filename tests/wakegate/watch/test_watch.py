"""`wakegate status --watch`"""

import json
import re
import signal

import pytest

from tests.support.terminal import Terminal
from tests.support.waiting import until
from wakegate.watch.feed import Picture
from wakegate.watch.screen import frame


def test_it_follows_a_wake_and_a_restart_of_policyd_on_a_terminal_and_in_a_pipe(wakegate):
    app, file = wakegate.add(), wakegate.folder / "changes"
    policyd, _ = wakegate.run_apart()

    def changes():
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]]

    with file.open("w") as pipe:
        wakegate.spawn("status", "app", "--watch", "--json", stdout=pipe)
    with Terminal(wakegate, "status", "--watch") as terminal:
        terminal.until("1 asleep")
        until(changes)
        app.request("/door")
        terminal.until("GET /door")
        until(lambda: changes()[-1]["state"] == "awake")
        policyd.kill()
        policyd.wait()
        terminal.until("OUT OF DATE")
        until(lambda: changes()[-1]["event"] == "lost")
        wakegate.start("policyd")
        wakegate.cli("stop", "app")
        terminal.until("1 stopped")
        until(lambda: changes()[-1].get("state") == "stopped")
        terminal.press_ctrl_c()
        assert terminal.exit_code() == -signal.SIGINT
    events = [change["event"] for change in changes() if change["event"] != "state"]
    assert events == ["lost", "back"]
    assert changes()[0]["state"] == "asleep"
    assert "GET /door from 127.0.0.1" in [change.get("woken_by") for change in changes()]


def test_it_does_not_wait_for_a_policyd_that_never_answered(wakegate):
    assert "policyd is not running" in wakegate.cli("status", "--watch", code=3).stderr


@pytest.mark.parametrize(("width", "height"), [(80, 23), (30, 6), (5, 1)])
def test_a_thousand_services_fit_the_window_with_those_that_are_awake_first(width, height):
    asleep = {"state": "asleep", "ready": 0, "desired": 1, "in_flight": 0, "held": 0}
    rows = {f"s{n}": asleep | {"name": f"s{n}", "last_wake": None} for n in range(1000)}
    rows["s999"] |= {"state": "awake", "last_wake": {"at": 0, "cause": "\x1b[2J\n\u202e" * 99}}
    lines = frame(Picture(rows, {"connected": 1, "problems": []}), list, width, height)
    assert len(lines) == height
    assert all(len(line) <= width and line.isprintable() for line in lines)
    if height > 1:
        assert re.match("s999 +awake", lines[-2])
        assert lines[-1] == f"and {1000 - (height - 3)} more"
