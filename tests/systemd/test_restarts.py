import pytest

from tests.support.waiting import until
from tests.systemd.installed import COPIES, GATEWAY, POLICYD, PYTHON
from tests.systemd.traffic import CLIENTS

WATCHDOG_SECONDS = 6
"""It is fed twice as often, so this allows for a stall of half as long."""
each_daemon = pytest.mark.parametrize("unit", [POLICYD, GATEWAY])


@each_daemon
def test_a_restart_and_a_reload_lose_no_request(either, unit):
    before = either.show(unit, "MainPID")
    with either.under_traffic() as failures:
        either.systemctl("restart", unit)
        either.systemctl("reload", unit)
    assert failures == []
    assert either.show(unit, "MainPID") != before
    assert "Cannot store" not in either.host.run("journalctl")


def test_a_killed_policyd_comes_back_and_no_request_is_lost(system):
    pid = system.show(POLICYD, "MainPID")
    with system.under_traffic() as failures:
        system.systemctl("kill", "--signal=KILL", POLICYD)
        system.wakegate("status")  # It waits in the socket's backlog.
        system.await_successor(POLICYD, pid)
    assert failures == []


def test_a_killed_gateway_comes_back_and_loses_only_what_it_had_accepted(system):
    pid = system.show(GATEWAY, "MainPID")
    with system.under_traffic() as failures:
        system.systemctl("kill", "--signal=KILL", GATEWAY)
        system.await_successor(GATEWAY, pid)
    assert len(failures) <= CLIENTS
    assert "ConnectionRefusedError" not in failures


def test_installing_again_renews_both_daemons_and_loses_no_request(either):
    def processes(unit):
        return either.host.path(
            f"/sys/fs/cgroup{either.show(unit, 'ControlGroup')}/cgroup.procs"
        ).read_text()

    before = {unit: processes(unit) for unit in (POLICYD, GATEWAY)}
    text = either.host.path(either.config).read_text()
    with either.under_traffic() as failures:
        either.install()
    assert failures == []
    assert all(processes(unit) != earlier for unit, earlier in before.items())
    assert either.host.path(either.config).read_text() == text


@pytest.mark.parametrize("order", [(POLICYD, GATEWAY), (GATEWAY, POLICYD)], ids=" then ".join)
def test_the_copies_outlive_both_units_which_start_in_either_order(system, order):
    copy = system.pid_of("steady")
    system.systemctl("stop", *order)
    assert "systemctl start wakegate-policyd" in system.wakegate("status", code=3)
    for unit in order:
        system.systemctl("start", unit)
    system.wakegate("wake", "steady")
    assert system.get("steady")["pid"] == copy


def test_a_copy_lives_in_the_unit_of_the_copies(either):
    cgroup = either.host.run("cat", f"/proc/{either.pid_of('steady')}/cgroup")
    assert f"/{COPIES}/wakegate-" in cgroup.rpartition("0::")[2]


@each_daemon
def test_the_watchdog_spares_a_working_daemon_and_replaces_a_frozen_one(system, unit):
    setting = f"/run/systemd/system/{unit}.d/impatient.conf"
    system.host.write(setting, f"[Service]\nWatchdogSec={WATCHDOG_SECONDS}\n")
    system.systemctl("daemon-reload")
    system.systemctl("restart", unit)
    system.host.path(setting).unlink()
    pid = system.show(unit, "MainPID")
    fed_in_time = int(system.show(unit, "ActiveEnterTimestampMonotonic")) + WATCHDOG_SECONDS * 1e6
    until(lambda: int(system.show(unit, "WatchdogTimestampMonotonic")) > fed_in_time)
    assert system.show(unit, "MainPID") == pid
    system.systemctl("kill", "--kill-who=main", "--signal=STOP", unit)
    system.await_successor(unit, pid)
    until(lambda: "Watchdog timeout" in system.run("journalctl", "--unit", unit))
    system.systemctl("daemon-reload")
    system.systemctl("restart", unit)
    assert system.get("steady")


def test_at_shutdown_each_copy_gets_its_own_signal_and_its_time(fresh_system):
    system = fresh_system
    farewell = f"{system.records}/farewell"
    script = (
        "import signal, sys, time; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]);"
        "signal.sigwait([signal.SIGUSR1]); time.sleep(0.5); open(sys.argv[1], 'w')"
    )
    system.configure(
        slow={"kind": "worker", "command": [PYTHON, "-c", script, farewell], "stop_signal": "USR1"}
    )
    # All of a shutdown but its last step, which would end the host.
    unit = "[Unit]\nDefaultDependencies=no\nRequires=shutdown.target\nAfter=shutdown.target\n"
    system.host.write("/run/systemd/system/almost-off.target", unit)
    system.systemctl("start", "almost-off.target")
    assert system.host.path(farewell).exists()
    assert system.events("steady", "exit")
    assert {system.show(unit, "Result") for unit in (POLICYD, GATEWAY, COPIES)} == {"success"}
