import signal

import pytest

from tests.support.waiting import until


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_either_daemon_leaves_the_copies_running(wakegate, number):
    app = wakegate.add()
    daemons = wakegate.run_apart()
    pid = app.request().json()["pid"]
    for daemon in daemons:
        daemon.send_signal(number)
        assert daemon.wait() == 0
    assert app.running() == [pid]
    assert not list(wakegate.state.glob("*.sock"))
    wakegate.run_apart()
    assert app.request().json()["pid"] == pid


def test_a_bad_file_gets_its_lines_and_code_2(wakegate):
    wakegate.add(statless=True)
    wakegate.write()
    (line,) = wakegate.cli("policyd", code=2).stderr.splitlines()
    assert line.startswith("wakegate.toml:") and "statless" in line


def test_one_missing_program_or_folder_does_not_keep_the_other_services_down(wakegate):
    wakegate.add("gone", command=["no-such-program-anywhere"])
    wakegate.add("moved", directory="nowhere")
    app = wakegate.add()
    wakegate.run_apart()
    app.request().json()
    assert "no such command" in wakegate.cli("wake", "gone", code=1).stderr
    assert "there is no folder" in wakegate.cli("wake", "moved", code=1).stderr


def test_a_journal_that_cannot_be_opened_gets_one_line(wakegate):
    wakegate.write()
    (wakegate.state / "journal.db").mkdir(parents=True)
    for verb in ("policyd", "run"):
        (line,) = wakegate.cli(verb, code=1).stderr.splitlines()
        assert f"cannot open {wakegate.state}/journal.db: " in line


def test_a_failed_reload_by_signal_is_logged(wakegate):
    wakegate.write()
    policyd = wakegate.start("policyd")
    wakegate.file.write_text("[[[")
    policyd.send_signal(signal.SIGHUP)
    until(lambda: "policyd error: reload failed:\nwakegate.toml:1: " in wakegate.log())
    wakegate.cli("status")
