import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import frozen
from wakegate import client
from wakegate.endpoints import Local
from wakegate.failures import Unreachable
from wakegate.state import StateFolder
from wakegate.waiting import showing_progress

NAMING = ["status", "why", "logs", "wake", "sleep", "stop", "start", "restart"]
NAMED_CALLS = [*([verb, "blgo"] for verb in NAMING), ["hold", "blgo", "--", "true"]]


@pytest.mark.parametrize("words", [["status"], ["reload"], *NAMED_CALLS], ids=" ".join)
def test_without_policyd_the_code_is_3(wakegate, words):
    (line,) = wakegate.cli(*words, code=3).stderr.splitlines()
    assert f"policyd is not running on {wakegate.state}" in line
    assert not wakegate.state.exists()


def test_the_socket_of_a_dead_policyd_gives_code_3(wakegate):
    wakegate.state.mkdir()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(wakegate.state / "api.sock"))
    assert "policyd is not running" in wakegate.cli("status", code=3).stderr


def test_an_unknown_name_gets_code_2_and_the_nearest_one(wakegate):
    wakegate.add("blog")
    wakegate.write()
    wakegate.start("policyd")
    for words in NAMED_CALLS:
        said = wakegate.cli(*words, code=2).stderr
        assert said == "wakegate: there is no service named 'blgo'; did you mean blog?\n"
    for odd in ("blog?x", "blog#", "a b", "%62log", "é\x1b[2J\r\n", "\udcff"):
        (line,) = wakegate.cli("why", odd, code=2).stderr.splitlines()
        assert "there is no service named" in line and line.isprintable()


def test_a_policyd_that_dies_during_an_act_gives_code_3(wakegate):
    app = wakegate.add(app={"start_when": "never"})
    wakegate.write()
    policyd = wakegate.start("policyd")
    wake = wakegate.spawn("wake", "app", stderr=subprocess.PIPE, text=True)
    app.until("waking")
    policyd.kill()
    assert "policyd went away" in wake.communicate()[1]
    assert wake.returncode == 3


def test_a_frozen_policyd_is_not_awaited_for_ever(wakegate, monkeypatch):
    monkeypatch.setattr(client, "ANSWER_SECONDS", 0.1)
    wakegate.add()
    wakegate.write()
    policyd = wakegate.start("policyd")
    api = client.Client(Local(StateFolder(wakegate.state)))
    with (
        frozen(policyd.pid),
        pytest.raises(Unreachable, match="did not answer"),
        showing_progress(api, "app") as tick,
    ):
        api.call("POST", "services/app/stop", tick)


@pytest.mark.on_host("bare")
def test_systemctl_is_not_suggested_where_there_is_no_systemd():
    with pytest.raises(Unreachable, match="start it with `wakegate run`"):
        client.Client(Local(StateFolder(Path("/var/lib/wakegate")))).status()
