import json
import re
import shlex
import socket
import subprocess

import psutil
import pytest
import trio

from policyd.runtimes.interface import NotReady, StartFailed
from policyd.runtimes.ports import Ports
from tests.policyd.runtimes.test_contract import lasts, tell
from tests.support.ports import accepts, free_port

pytestmark = pytest.mark.on_host("systemd")


def in_shell(bench, script):
    """The script may say SERVER."""
    file = bench.rig.folder / "script"
    file.write_text(script.replace("SERVER", shlex.join(map(str, bench.server))))
    return ["env", f"--chdir={file.parent}", "sh", file]


async def test_many_wakes_in_a_row_do_not_hit_the_start_limit(bench):
    # An enabled unit stays loaded while it is stopped, and so does its count of starts.
    service = bench.service("[Unit]", "StartLimitBurst=2", "StartLimitIntervalSec=1h")
    keeper = bench.systemd.add(["sleep", 600], "[Unit]", f"Before={service.unit}")
    await bench.ctl("start", keeper)
    for _ in range(5):
        await (await bench.awake(service)).stop()


@pytest.mark.parametrize("pause", ["0", "1h"])
async def test_a_copy_that_dies_stays_down_in_spite_of_restart(rig, bench, pause):
    service = bench.service("Restart=always", f"RestartSec={pause}")
    copy = await bench.awake(service)
    await tell(await copy.locate(), "exit 3")
    assert (await copy.wait()).startswith("exited with code 3")
    if pause == "0":
        await rig.until(lambda: accepts(bench.port))
    await copy.stop()
    assert await bench.state(service) in ("inactive", "failed")


async def test_a_wake_does_not_wait_for_a_pending_restart(rig, bench):
    service = bench.service("Restart=always", "RestartSec=1h")
    await bench.ctl("start", service.unit)
    await bench.ctl("kill", "--signal=KILL", service.unit)
    await rig.until(lambda: bench.systemd.show(service.unit, "SubState") == "auto-restart")
    await bench.awake(service)


async def test_a_restart_by_somebody_else_ends_the_copy_and_is_left_to_succeed(rig, bench):
    service = bench.service()
    copy = await bench.awake(service)
    record = copy.record()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(bench.ctl, "restart", service.unit)
        await copy.wait()
        await copy.stop()
    await bench.runtime.until_running("app", service)
    rig.restart()
    assert await bench.runtime.adopt(record, service) is None


async def test_a_unit_keeps_its_own_stop_signal_and_is_waited_for(rig, bench):
    script = "trap 'until [ -e go ]; do sleep 0.01; done; exit' USR1; SERVER & wait"
    lines = "KillSignal=SIGUSR1", "KillMode=mixed"
    service = bench.service(*lines, command=in_shell(bench, script))
    copy = await bench.awake(service)
    assert await lasts(copy.stop)
    await rig.until(lambda: bench.systemd.show(service.unit, "ActiveState") == "deactivating")
    assert await lasts(copy.stop) and accepts(bench.port)
    (rig.folder / "go").touch()
    await copy.stop()
    assert not accepts(bench.port)


async def test_a_unit_that_notifies_is_not_ready_before_it_has(rig, bench):
    script = "SERVER & until [ -e go ]; do sleep 0.01; done; systemd-notify --ready; wait"
    lines = "Type=notify", "NotifyAccess=all"
    copy = await bench.start(bench.service(*lines, command=in_shell(bench, script)))
    await rig.until(lambda: accepts(bench.port))
    with pytest.raises(NotReady, match="still starting"):
        await copy.locate()
    (rig.folder / "go").touch()
    await rig.located(copy)


async def test_a_start_that_hangs_can_be_stopped(bench):
    service = bench.service("Type=notify")
    await (await bench.start(service)).stop()
    assert await bench.state(service) == "inactive"


async def test_a_unit_may_fork_into_the_background(bench):
    command = in_shell(bench, "setsid SERVER &")
    copy = await bench.awake(bench.service("Type=forking", "GuessMainPID=no", command=command))
    assert await tell(await copy.locate())


async def test_a_unit_may_get_its_port_from_a_socket_unit(bench):
    service = bench.service(command=["sleep", 600])
    listener = bench.systemd.file(service.unit).with_suffix(".socket")
    listener.write_text(f"[Socket]\nListenStream=127.0.0.1:{bench.port}\n")
    await bench.ctl("start", listener.name)
    await bench.awake(service)
    await bench.ctl("stop", listener.name)


async def test_a_worker_has_no_address(rig, bench):
    service = bench.service(command=["sleep", 600], kind="worker", port=None)
    assert await rig.located(await bench.start(service)) is None


async def test_a_stranger_on_the_port_fails_the_start_before_it_or_during_it(rig, bench):
    service = bench.service(command=["sleep", 600])
    taken = pytest.raises(StartFailed, match=f"port {bench.port}: another program listens")
    with socket.create_server(("127.0.0.1", bench.port)), taken:
        await bench.start(service)
    await rig.stop_all()
    copy = await bench.start(service)
    with socket.create_server(("127.0.0.1", bench.port)), taken:
        await rig.located(copy)


async def test_a_unit_that_listens_elsewhere_is_told_where(bench):
    copy = await bench.start(bench.service(port=free_port()))
    advice = f"listens on 127.0.0.1:{bench.port}, not on port .*; set `port`"
    with trio.fail_after(30):
        while True:
            with pytest.raises(NotReady) as absence:
                await copy.locate()
            if re.search(advice, str(absence.value)):
                break
            await trio.sleep(0.05)


@pytest.mark.parametrize(
    ("lines", "ending"),
    [
        (["[Unit]", "ConditionPathExists=/absent"], "one of its conditions is not met"),
        (
            ["[Unit]", "Requires=fails.service", "After=fails.service"],
            "requires has failed",
        ),
        (["Type=notify", "TimeoutStartSec=100ms"], "systemd's result is 'timeout'"),
        (["User=nobody-at-all"], "exited with code 217"),
    ],
    ids=["condition", "dependency", "timeout", "user"],
)
async def test_a_start_that_systemd_gives_up_says_why(bench, lines, ending):
    bench.systemd.add(["false"], "Type=oneshot", name="fails.service")
    assert ending in await (await bench.start(bench.service(*lines))).wait()


async def test_a_failure_ends_with_the_last_line(rig, bench, host):
    service = bench.service()
    copy = await bench.awake(service)
    await tell(await copy.locate(), "print out of luck")
    await rig.until(lambda: "out of luck" in host.run("journalctl", "--unit", service.unit))
    psutil.Process(copy.describe()["pid"]).kill()
    assert await copy.wait() == "was ended by signal 9 (Killed): out of luck"


async def test_the_kernel_is_believed_when_systemd_calls_a_running_unit_frozen(bench):
    service = bench.service()
    copy = await bench.awake(service)
    await copy.freezer.freeze()
    psutil.Process(copy.describe()["pid"]).kill()
    await copy.wait()
    await copy.stop()
    copy = await bench.awake(service)
    assert not await copy.freezer.is_frozen()
    await copy.freezer.freeze()
    assert await lasts(tell, await copy.locate())


async def test_a_frozen_unit_is_thawed_before_its_stop_as_newer_versions_require(bench, host):
    copy = await bench.awake(bench.service())
    await copy.freezer.freeze()
    rules = [f"--match=member={method}" for method in ("ThawUnit", "StopUnit")]
    with host.spawn("busctl", "monitor", "--json=short", *rules, stderr=subprocess.STDOUT) as bus:
        try:
            assert "Monitoring" in bus.stdout.readline()
            await copy.stop()
            assert json.loads(bus.stdout.readline())["member"] == "ThawUnit"
        finally:
            bus.kill()


async def test_a_template_has_an_instance_for_each_copy_named_after_its_port(rig, bench):
    command = [*bench.server[:4], "%i", "token"]
    service = bench.service(command=command, name="many@.service", port=None)
    copies = [await bench.awake(service) for _ in range(2)]
    addresses = [await copy.locate() for copy in copies]
    assert [copy.describe()["unit"] for copy in copies] == [
        f"many@{address.port}.service" for address in addresses
    ]
    await tell(addresses[0], "exit 1")
    await copies[0].wait()
    await copies[0].stop()
    assert await tell(addresses[1])
    assert "many@" not in await bench.ctl("list-units", "--failed")
    fixed = await bench.awake(rig.service(unit="many@.service", port=bench.port))
    assert fixed.describe()["unit"] == f"many@{bench.port}.service"


async def test_an_adopted_unit_that_does_not_listen_yet_keeps_its_port_from_others(rig, bench):
    service = bench.service(command=["/bin/sleep", "600"])
    copy = await bench.start(service)  # Its fixed port is unclaimed, as any is after a crash.
    await bench.ctl("start", service.unit)  # Waits for that start.
    rig.restart()
    rig.instances.append(await rig.runtimes["unit"].adopt(copy.record(), service))
    with pytest.raises(StartFailed, match="no free port"):
        Ports(range(bench.port, bench.port + 1)).take("theirs")


async def test_a_reader_of_the_journal_that_is_closed_leaves_no_process(rig, bench):
    service = bench.service()
    await tell(await (await bench.awake(service)).locate(), "print one")
    children = psutil.Process().children()
    reader = bench.runtime.logs("app", service, 1, True)
    assert await anext(reader) == b"one\n"
    await reader.aclose()
    await rig.until(lambda: psutil.Process().children() == children)
