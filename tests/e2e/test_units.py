"""systemd units that sleep, in a throwaway host."""

import shutil
import subprocess
from pathlib import Path

import pytest

from hosts.host import HostError
from tests.e2e.clients import hold, paths_seen, pid_in, reply_on, was_held
from tests.e2e.lives import act, assert_copies_took_turns, crash, phases
from tests.support.needs import lacking
from tests.support.ports import free_port
from tests.support.processes import alive
from tests.support.units import Systemd
from tests.support.waiting import until
from tests.systemd.installed import POLICYD, PYTHON, WAKEGATE, Installed, host_with_wakegate

by_hand = pytest.mark.on_host("systemd")
either = pytest.mark.parametrize("systemd", ["system", "user"], indirect=True)
SLEEPS = {"enabled": True, "no_background_work": True}
POLKIT_RULE = """
polkit.addRule(function (action, subject) {
    if (action.id == "org.freedesktop.systemd1.manage-units" &&
        action.lookup("unit") == "shared.service" && subject.user == "tenant")
        return polkit.Result.YES;
});
"""


@pytest.fixture
def systemd(request):
    with Systemd(getattr(request, "param", "system")) as systemd:
        yield systemd


def add_unit(wakegate, systemd, *lines, app=None, **keys):
    port = free_port()
    service = wakegate.add(app=app, port=port, **systemd.keys, **keys)
    wakegate.folder.chmod(0o777)
    lines = f"Environment=PORT={port}", f"WorkingDirectory={wakegate.folder}", *lines
    service.unit = service.table["unit"] = systemd.add(service.table.pop("command"), *lines)
    return service


@by_hand
@either
def test_a_unit_wakes_for_a_request_and_sleeps_when_idle(systemd, wakegate):
    app = add_unit(wakegate, systemd, "Restart=always", idle={"idle_seconds": 1})
    wakegate.run()
    assert app.status()["state"] == "asleep" and not app.running()
    assert was_held(app.request("/?print=hello%0A"))
    until(lambda: app.events("exit"))
    app.until("asleep")
    assert systemd.show(app.unit, "ActiveState") == "inactive"
    assert until(lambda: wakegate.cli("logs", "app").stdout) == "hello\n"
    for _ in range(7):  # More than systemd allows in 10 s.
        assert was_held(app.request())
        act(wakegate, "sleep", app)
    assert_copies_took_turns(app)
    assert "warning" not in wakegate.log()


@by_hand
@either
def test_a_unit_freezes_and_thaws_and_a_long_freeze_ends_in_a_stop(systemd, wakegate):
    app = add_unit(wakegate, systemd, idle={"mode": "freeze"})
    wakegate.run()
    pid = pid_in(app.request())
    for _ in range(10):
        act(wakegate, "sleep", app)
        assert systemd.show(app.unit, "FreezerState") == "frozen"
        assert pid_in(app.request()) == pid
    app.table["idle"]["stop_after"] = 0.2
    wakegate.reload()
    act(wakegate, "sleep", app)
    until(lambda: not alive(pid))
    assert [event["pid"] for event in app.events("exit")] == [pid]
    assert pid_in(app.request()) != pid


@by_hand
def test_what_others_do_to_a_unit_is_noticed(systemd, wakegate):
    app = add_unit(wakegate, systemd)
    systemd.ctl("start", app.unit)
    wakegate.run()
    app.until("awake")
    systemd.ctl("restart", app.unit)
    pid = int(systemd.show(app.unit, "MainPID"))
    until(lambda: f"{pid}" in str(app.status()["copies"]) and phases(app) == ["ready"])
    systemd.ctl("freeze", app.unit)
    app.until("asleep")
    assert pid_in(app.request()) == pid
    systemd.ctl("stop", app.unit)
    until(lambda: not phases(app))
    assert pid_in(app.request()) != pid
    act(wakegate, "sleep", app)
    systemd.ctl("start", app.unit)
    app.until("awake")
    act(wakegate, "stop", app)
    systemd.ctl("start", app.unit)
    act(wakegate, "stop", app)
    assert systemd.show(app.unit, "MainPID") == "0"


@by_hand
def test_a_missing_unit_is_named_harms_no_other_and_serves_once_it_is_there(systemd, wakegate):
    app, other = add_unit(wakegate, systemd), wakegate.add("other")
    file = systemd.file(app.unit)
    away = shutil.move(file, wakegate.folder)
    wakegate.run()
    assert app.request().status == 503 and other.request().status == 200
    assert f"has no unit {app.unit}" in wakegate.cli("why", "app").stdout
    shutil.move(away, file)
    systemd.ctl("daemon-reload")
    until(lambda: app.request().status == 200)


@by_hand
def test_a_start_goes_on_while_policyd_is_dead_and_the_next_one_takes_it_up(systemd, wakegate):
    app = add_unit(wakegate, systemd, app={"start_when": "go"})
    policyd, _ = wakegate.run_apart()
    client = hold(app, "/write")
    [pid] = until(app.running)
    crash(policyd.pid)
    wakegate.start("policyd")
    wakegate.touch("go")
    assert pid_in(reply_on(client)) == pid and paths_seen(app) == ["/write"]
    act(wakegate, "sleep", app)
    assert not alive(pid)


def app_unit(installed, file, port, *lines):
    record = f"{installed.records}/{Path(file).stem.rstrip('@')}"
    start = f"ExecStart={PYTHON} /opt/code/app.py {record}"
    installed.host.write(file, "\n".join(["[Service]", start, f"Environment=PORT={port}", *lines]))


def sleeper(unit, mode="stop", **keys):
    host, idle = Path(unit).stem.rstrip("@"), SLEEPS | {"mode": mode}
    return {"hosts": [host], "unit": unit, "stateless": True, "idle": idle, **keys}


def test_installed_units_let_policyd_do_all_of_it_and_a_lack_of_privilege_is_named():
    if not Path("/usr/lib/polkit-1/polkitd").exists():
        lacking("polkitd is not installed")
    with host_with_wakegate() as host:
        system, tenant = Installed(host, 80), Installed(host, 8081, "tenant")
        app_unit(system, "/etc/systemd/system/blog@.service", "%i", "User=nobody")
        app_unit(tenant, "/etc/systemd/user/own.service", 9001)
        app_unit(system, "/etc/systemd/user/lent.service", 9002)
        app_unit(tenant, "/etc/systemd/system/shared.service", 9003, "User=nobody")
        system.install()
        system.configure(
            blog=sleeper("blog@.service", "freeze"),
            lent=sleeper("lent.service", port=9002, unit_manager="user", user="tenant"),
        )
        tenant.install()
        shared = sleeper("shared.service", port=9003, unit_manager="system")
        with pytest.raises(HostError, match=r"may not manage .* shared\.service.* polkit rule"):
            tenant.configure(own=sleeper("own.service", "freeze", port=9001), shared=shared)

        for installed, name in ((system, "blog"), (system, "lent"), (tenant, "own")):
            pid = installed.get(name)["pid"]
            installed.systemctl("restart", POLICYD)
            assert installed.get(name)["pid"] == pid
            installed.wakegate("sleep", name)
            assert (installed.get(name)["pid"] == pid) == (name != "lent")

        host.write("/etc/polkit-1/rules.d/50-wakegate.rules", POLKIT_RULE)
        host.run("systemctl", "restart", "polkit")
        until(lambda: "polkit" not in tenant.wakegate("wake", "shared", code=None))
        tenant.get("shared")
        tenant.wakegate("sleep", "shared")
        assert system.show("shared.service", "ActiveState") == "inactive"
        with pytest.raises(HostError, match="only root may freeze"):
            tenant.configure(shared=shared | {"idle": SLEEPS | {"mode": "freeze"}})
        assert "Traceback" not in host.run("journalctl", "--no-pager")


def test_a_release_command_outlives_a_restart_of_the_installed_policyd():
    with host_with_wakegate() as host:
        system = Installed(host, 80)
        system.install()
        hold, said = (f"{system.records}/{name}" for name in ("hold", "said"))
        script = f"id -un >{said}; while [ -e {hold} ]; do sleep 0.02; done; echo done >>{said}"
        system.configure(blog=system.app("blog", release_command=["sh", "-c", script]))
        host.run("rm", "-f", said)
        host.write(hold, "")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with host.spawn(*WAKEGATE, "deploy", "blog", **quiet):
            until(host.path(said).exists)
            system.systemctl("restart", POLICYD)
            host.run("rm", hold)
            until(lambda: host.path(said).read_text() == "wakegate-app\ndone\n")
        until(lambda: "not known" in system.wakegate("activity", "blog"))
