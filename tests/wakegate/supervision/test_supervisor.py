import fcntl
import os
import re
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.ports import accepts
from tests.support.processes import alive, frozen
from tests.support.terminal import Terminal
from tests.support.waiting import until


def kill(wakegate, verb):
    daemon = wakegate.daemon(verb)
    daemon.kill()
    until(lambda: not alive(daemon.pid))


def answers(wakegate):
    return wakegate.cli("status", code=None).returncode == 0


@pytest.mark.parametrize("verb", ["policyd", "gateway"])
def test_a_daemon_that_dies_is_restarted_and_the_copy_stays(wakegate, verb):
    app = wakegate.add()
    wakegate.run()
    pid = app.request().json()["pid"]
    kill(wakegate, verb)
    until(lambda: answers(wakegate) and accepts(wakegate.port))
    assert app.request().json()["pid"] == pid
    assert f"{verb} was ended by signal 9; restarting it" in wakegate.log()


def test_a_daemon_that_hangs_is_killed_and_restarted_and_the_copy_stays(wakegate):
    app = wakegate.add()
    wakegate.env["WATCHDOG_USEC"] = "4000000"
    wakegate.run()
    pid, gateway = app.request().json()["pid"], wakegate.daemon("gateway")
    with frozen(hung := wakegate.daemon("policyd").pid):
        until(lambda: not alive(hung))
    until(lambda: answers(wakegate))
    assert app.request().json()["pid"] == pid and alive(gateway.pid)
    assert "policyd has hung for 4 s; killing it" in wakegate.log()


def test_while_the_file_is_bad_the_gateway_serves_and_policyd_is_tried_ever_more_slowly(wakegate):
    app = wakegate.add()
    wakegate.run()
    pid = app.request().json()["pid"]
    wakegate.file.write_text("[[[")
    kill(wakegate, "policyd")
    until(lambda: wakegate.log().count("policyd exited with code 2") >= 2)
    assert re.findall(r"restarting it in (\S+) s", wakegate.log())[:3] == ["0.1", "0.2", "0.4"]
    assert app.request().json()["pid"] == pid
    wakegate.write()
    until(lambda: answers(wakegate))
    assert app.request().json()["pid"] == pid


def test_sighup_reloads(wakegate):
    run = wakegate.run()
    app = wakegate.add(own_port=True)
    wakegate.write()
    run.send_signal(signal.SIGHUP)
    until(lambda: accepts(app.port))
    app.request().json()


def run_on_a_terminal(wakegate, **streams):
    """Gives the process, and the terminal's far end to close."""
    wakegate.write()
    screen, device = os.openpty()
    run = wakegate.start(
        "run",
        preexec_fn=lambda: fcntl.ioctl(device, termios.TIOCSCTTY, 0),
        **dict.fromkeys(("stdin", "stdout", "stderr"), device) | streams,
    )
    os.close(device)
    return run, screen


def test_on_a_terminal_sighup_reloads_and_closing_it_leaves_nothing(wakegate):
    run, screen = run_on_a_terminal(wakegate)
    app = wakegate.add(own_port=True)
    wakegate.write()
    run.send_signal(signal.SIGHUP)
    until(lambda: accepts(app.port))
    app.request().json()
    daemons = [child.pid for child in psutil.Process(run.pid).children()]
    os.close(screen)
    assert run.wait() == 0
    assert app.events("term") and not any(map(alive, daemons)) and not wakegate.processes()


def test_with_its_input_elsewhere_as_under_nohup_it_outlasts_the_terminal(wakegate):
    _, screen = run_on_a_terminal(wakegate, stdin=subprocess.DEVNULL)
    app = wakegate.add(own_port=True)
    wakegate.write()
    os.close(screen)
    until(lambda: accepts(app.port))
    app.request().json()


def test_a_sighup_during_the_start_waits_for_policyd(wakegate):
    wakegate.write()
    run = wakegate.spawn("run")
    until(lambda: wakegate.daemon("policyd"))
    run.send_signal(signal.SIGHUP)
    until(lambda: "applying the file again" in wakegate.log())
    assert "restarting" not in wakegate.log()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_told_to_stop_it_lets_a_request_finish_and_then_leaves_nothing(wakegate, number):
    app = wakegate.add(app={"forks": True}, stop_seconds=0.2)
    run = wakegate.run()
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(app.request, "/?wait_for=go")
        until(lambda: app.events("request"))
        run.send_signal(number)
        app.until("draining")
        assert not app.events("term")
        wakegate.touch("go")
        reply.result().json()
    assert run.wait() == 0
    assert app.events("term") and not wakegate.processes()


def test_a_second_ctrl_c_cuts_open_requests_and_a_third_leaves_at_once(wakegate):
    app = wakegate.add(protocol="tcp", app={"exit_when": "go"}, drain_seconds=600, stop_seconds=600)
    wakegate.write()
    with Terminal(wakegate, "run") as terminal:
        terminal.until("Wakegate is listening")
        with app.socket() as client:
            assert client.recv(100)
            terminal.press_ctrl_c()
            app.until("draining", in_flight=1)
            terminal.press_ctrl_c()
            assert client.recv(100) == b""
        until(lambda: app.events("term"))
        terminal.press_ctrl_c()
        assert terminal.exit_code() == 1
        assert "some copies may still be running" in terminal.text()


def test_stopping_while_policyd_is_down_and_the_file_bad_leaks_no_copy(wakegate):
    app = wakegate.add()
    run = wakegate.run()
    app.request().json()
    wakegate.file.write_text("[[[")
    kill(wakegate, "policyd")
    run.terminate()
    assert run.wait() == 0
    assert app.events("term") and not wakegate.processes()


def test_a_sigterm_to_all_three_processes_at_once_leaks_no_copy(wakegate):
    app = wakegate.add()
    run = wakegate.run()
    app.request().json()
    for process in (wakegate.daemon("policyd"), wakegate.daemon("gateway"), run):
        process.terminate()
    assert run.wait() == 0
    assert app.events("term") and not wakegate.processes()


def orphan_a_copy(wakegate):
    app = wakegate.add()
    run = wakegate.run()
    pid = app.request().json()["pid"]
    run.kill()
    until(lambda: [process.pid for process in wakegate.processes()] == [pid])
    return app, pid


def test_a_killed_supervisor_takes_the_daemons_along_and_the_next_adopts_the_copy(wakegate):
    app, pid = orphan_a_copy(wakegate)
    wakegate.file.write_text("[[[")
    wakegate.cli("run", code=2)
    wakegate.run()
    assert app.request().json()["pid"] == pid


def test_stopping_while_policyd_is_still_starting_leaks_no_copy(wakegate):
    app, _ = orphan_a_copy(wakegate)
    run = wakegate.spawn("run")
    with frozen(until(lambda: wakegate.daemon("policyd")).pid):
        run.terminate()
        until(lambda: "stopping" in wakegate.log())
    assert run.wait() == 0
    assert app.events("term") and not wakegate.processes()


def test_a_gateway_that_cannot_start_ends_the_run_with_nothing_left(wakegate):
    wakegate.add(idle=False)
    wakegate.write()
    # It cannot clear this away, as it does the mark of an earlier gateway.
    (wakegate.state / "gateway/earlier.alive").mkdir(parents=True)
    assert wakegate.spawn("run").wait() == 1
    assert "earlier.alive" in wakegate.log() and not wakegate.processes()
