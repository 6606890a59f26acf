"""Services that the operator's own commands start and stop."""

import shlex
import socket
import subprocess

from tests.e2e.clients import hold, occupy, paths_seen, pid_in, reply_on, was_held
from tests.e2e.lives import act, assert_copies_took_turns, crash, hooks_for, phases
from tests.support.ports import free_port
from tests.support.processes import alive
from tests.support.waiting import until
from tests.systemd.installed import POLICYD, Installed, host_with_wakegate


def sh(script):
    return ["sh", "-c", script]


def add_daemon(wakegate, before="", **keys):
    service = wakegate.add(upstream=f"127.0.0.1:{free_port()}", **keys)
    service.table["hooks"] = hooks_for(service.app_command(), before) | {"period": 0.1}
    return service


def port_of(service):
    return int(service.table["upstream"].rpartition(":")[2])


def test_hooks_wake_it_for_a_request_and_put_it_to_sleep_when_idle(wakegate):
    app = add_daemon(wakegate, "echo powering up", idle={"idle_seconds": 1})
    wakegate.run()
    assert was_held(app.request())
    until(lambda: app.events("exit"))
    assert was_held(app.request())
    assert_copies_took_turns(app)
    assert wakegate.cli("logs", "app").stdout == "powering up\n" * 2
    assert "warning" not in wakegate.log()


def test_a_direct_connection_to_a_local_upstream_keeps_it_awake(wakegate):
    app = add_daemon(wakegate, idle={"idle_seconds": 1})
    wakegate.run()
    client = occupy(app, "go")  # Or it might sleep before the connection is made.
    [pid] = app.running()
    with socket.create_connection(("127.0.0.1", port_of(app))):
        wakegate.touch("go")
        reply_on(client)
        until(lambda: "direct connection" in app.status()["why"])
        assert alive(pid)
    until(lambda: not alive(pid))


def start_by_hand(wakegate, app):
    with (wakegate.folder / "by-hand.log").open("w") as log:
        start, env = app.table["hooks"]["start"], {"PORT": str(port_of(app))}
        subprocess.run(start, cwd=wakegate.folder, env=env, stdout=log, stderr=log, check=True)


def test_another_stop_ends_what_somebody_started_during_the_first(wakegate):
    app = add_daemon(wakegate, "echo >> runs")
    wakegate.run()
    act(wakegate, "stop", app)
    start_by_hand(wakegate, app)
    [pid] = until(app.running)
    act(wakegate, "stop", app)
    assert not alive(pid) and (wakegate.folder / "runs").read_text() == "\n"


def test_stop_ends_what_somebody_started_since_the_last_look(wakegate):
    app = add_daemon(wakegate)
    app.table["hooks"] |= {"period": 600, "running": sh("test -e on; on=$?; touch asked; exit $on")}
    app.table["hooks"]["stop"] = ["rm", "on"]
    wakegate.run()
    until((wakegate.folder / "asked").exists)
    wakegate.touch("on")
    act(wakegate, "stop", app)
    assert not (wakegate.folder / "on").exists()


def test_a_start_and_a_death_behind_our_back_are_noticed(wakegate):
    app = add_daemon(wakegate)
    wakegate.run()
    start_by_hand(wakegate, app)
    app.until("awake")
    [pid] = app.running()
    crash(pid)
    until(lambda: not phases(app))
    until(lambda: app.request().status == 200)
    assert len(app.events("start")) == 2


def test_a_failing_start_hook_fails_the_waiters_and_is_named(wakegate):
    app = add_daemon(wakegate, "echo no power; exit 4")
    wakegate.run()
    assert app.request().status == 503
    assert "start hook exited with code 4: no power" in wakegate.cli("why", "app").stdout


def test_a_failing_stop_hook_leaves_it_serving(wakegate):
    app = add_daemon(wakegate)
    app.table["hooks"]["stop"] = sh("echo locked; exit 2")
    wakegate.run()
    pid = pid_in(app.request())
    wakegate.cli("sleep", "app", code=None)
    until(lambda: "stop hook exited with code 2: locked" in wakegate.log())
    assert pid_in(app.request()) == pid


def test_a_start_hook_goes_on_while_policyd_is_dead_and_runs_once(wakegate):
    app = add_daemon(wakegate, "echo >> runs; until [ -e go ]; do sleep 0.01; done")
    policyd, _ = wakegate.run_apart()
    client = hold(app, "/write")
    until((wakegate.folder / "runs").exists)
    crash(policyd.pid)
    wakegate.start("policyd")
    wakegate.touch("go")
    pid = pid_in(reply_on(client))
    assert paths_seen(app) == ["/write"] and (wakegate.folder / "runs").read_text() == "\n"
    act(wakegate, "sleep", app)
    assert not alive(pid)


def test_a_daemon_left_by_a_hook_outlives_a_restart_of_the_installed_policyd():
    with host_with_wakegate() as host:
        system = Installed(host, 80)
        system.install()
        table = system.app("vm", upstream="127.0.0.1:9000", directory=system.records)
        start = sh(f"{shlex.join(table.pop('command'))} & echo $! > pid")
        system.configure(vm=table | {"hooks": {"start": start, "stop": sh("kill $(cat pid)")}})
        pid = system.get("vm")["pid"]
        system.systemctl("restart", POLICYD)
        assert system.get("vm")["pid"] == pid
        assert host.run("stat", "--format=%U", f"/proc/{pid}") == "wakegate-app"
        system.wakegate("stop", "vm")
        until(lambda: system.events("vm", "exit"))
