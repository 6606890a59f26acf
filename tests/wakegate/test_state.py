import ctypes
import re
import stat
from pathlib import Path

import pytest

from tests.support.waiting import until
from wakegate.failures import BadInput
from wakegate.state import StateFolder

VARIABLES = ("WAKEGATE_STATE_DIR", "STATE_DIRECTORY", "XDG_STATE_HOME")


@pytest.mark.parametrize(
    ("given", "values", "chosen"),
    [
        (Path("/flag"), ("/ours", "/systemd", "/xdg"), "/flag"),
        (None, ("/ours", "/systemd", "/xdg"), "/ours"),
        (None, ("", "/systemd:/second", "/xdg"), "/systemd"),
        (None, ("", "", "/xdg"), "/xdg/wakegate"),
        (None, ("", "", "relative"), "/home/someone/.local/state/wakegate"),
        (None, ("", "", ""), "/home/someone/.local/state/wakegate"),
    ],
)
def test_the_folder_is_the_first_that_is_named(monkeypatch, given, values, chosen):
    monkeypatch.setenv("HOME", "/home/someone")
    for name, value in zip(VARIABLES, values, strict=True):
        monkeypatch.setenv(name, value)
    assert StateFolder(given).path == Path(chosen)


@pytest.mark.parametrize("named", ["~/state", "/var/lib/state\r", '"/var/lib/state"'])
def test_a_slip_in_its_name_makes_no_new_folder(monkeypatch, named):
    monkeypatch.setenv("WAKEGATE_STATE_DIR", named)
    with pytest.raises(BadInput, match=re.escape(repr(named))):
        StateFolder(None)


def test_the_state_is_private_and_the_copies_keep_the_callers_umask(wakegate):
    app = wakegate.add()
    wakegate.write()
    wakegate.start("run", umask=0o002)
    app.request().json()
    until((wakegate.state / "journal.snapshot").exists)
    # A private folder hides all that is in it, and a draft may be gone at any moment.
    paths = [wakegate.state, *(p for p in wakegate.state.iterdir() if ".draft" not in p.name)]
    assert {"api.sock", "control.sock", "journal.db", "logs", "gateway"} <= {
        path.name for path in paths
    }
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert app.events("start")[0]["umask"] == 0o002


def test_a_folder_too_deep_for_a_socket_address_works(wakegate):
    deep = wakegate.folder / ("é" * 60) / ("deep" * 30)
    wakegate.env["WAKEGATE_STATE_DIR"] = str(deep)
    wakegate.cli("status", code=3)
    app = wakegate.add()
    wakegate.run()
    app.request().json()
    assert "app is asleep" in wakegate.cli("sleep", "app").stdout
    assert (deep / "api.sock").is_socket()


def obey_permissions():
    """Makes root subject to file modes in the next program. For anyone else it does nothing."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, ctypes.c_ulong(cap_dac_override))


@pytest.mark.parametrize("verb", ["run", "policyd", "gateway"])
def test_an_unwritable_folder_gets_one_line(wakegate, verb):
    wakegate.write()
    wakegate.state.mkdir(0o500)
    (line,) = wakegate.cli(verb, code=1, preexec_fn=obey_permissions).stderr.splitlines()
    assert f"cannot write to the state folder {wakegate.state}: Permission denied" in line


def test_a_file_in_place_of_the_folder_gets_one_line(wakegate):
    wakegate.write()
    wakegate.state.touch()
    (line,) = wakegate.cli("run", code=1).stderr.splitlines()
    assert f"{wakegate.state}: Not a directory" in line


def test_a_second_daemon_is_refused_and_harms_nothing(wakegate):
    app = wakegate.add()
    policyd, gateway = wakegate.run_apart()
    for verb, holder in (("policyd", policyd), ("gateway", gateway), ("run", policyd)):
        (line,) = wakegate.cli(verb, code=1).stderr.splitlines()
        assert f"is already running on {wakegate.state} (pid {holder.pid})" in line
    app.request().json()
    assert app.status()["state"] == "awake"


def test_run_does_not_take_a_lone_gateway_for_a_stranger_on_the_port(wakegate):
    policyd, _ = wakegate.run_apart()
    policyd.terminate()
    policyd.wait()
    assert "a gateway is already running" in wakegate.cli("run", code=1).stderr
