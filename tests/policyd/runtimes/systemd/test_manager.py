import os
import signal
from contextlib import suppress

import pytest
import trio

from policyd.runtimes.interface import Unavailable
from policyd.runtimes.systemd import manager
from tests.policyd.runtimes.test_contract import ended_by_this, lasts, tell
from tests.support.processes import frozen
from tests.support.units import Systemd

pytestmark = pytest.mark.on_host("systemd")


async def at_last(function, *arguments):
    with trio.fail_after(30):
        while True:
            with suppress(Unavailable):
                return await function(*arguments)
            await trio.sleep(0.02)


def bus_hung(bench):
    return frozen(int(bench.systemd.show("dbus.service", "MainPID")))


@pytest.mark.parametrize("upheaval", ["daemon-reload", "daemon-reexec", "restart dbus.service"])
async def test_a_copy_outlasts_an_upheaval_and_changes_are_still_noticed(bench, upheaval):
    service = bench.service()
    copy = await bench.awake(service)
    async with ended_by_this(copy.wait) as endings:
        await bench.ctl(*upheaval.split())
        await at_last(bench.runtime.prepare, "app", service)
        assert not endings and await tell(await copy.locate())
        await bench.ctl("stop", service.unit)
    await copy.stop()
    async with ended_by_this(bench.runtime.until_running, "app", service):
        await bench.ctl("start", service.unit)


async def test_a_start_in_the_midst_of_a_reexec_succeeds(bench, monkeypatch):
    monkeypatch.setattr(manager, "RETURN_SECONDS", manager.CALL_SECONDS)  # The machine may be busy.
    service = bench.service()
    await bench.runtime.prepare("app", service)
    os.kill(1, signal.SIGTERM)  # The host's systemd takes that as daemon-reexec.
    await bench.awake(service)


async def test_a_copy_serves_while_the_bus_is_down_and_its_end_is_found_afterwards(
    bench, monkeypatch
):
    monkeypatch.setattr(manager, "RETURN_SECONDS", 0.1)
    service = bench.service()
    copy = await bench.awake(service)
    async with ended_by_this(copy.wait):
        await bench.ctl("stop", "dbus.socket", "dbus.service")
        try:
            assert await tell(await copy.locate())
            with pytest.raises(Unavailable, match="cannot reach systemd: /run/dbus/system_bus"):
                await bench.runtime.prepare("app", service)
            await bench.ctl("stop", service.unit)
        finally:
            await bench.ctl("start", "dbus.service")


async def test_a_copy_that_went_with_its_users_systemd_counts_as_stopped(rig, bench, monkeypatch):
    monkeypatch.setattr(manager, "RETURN_SECONDS", 0.1)
    with Systemd("user") as theirs:
        service = rig.service(unit=theirs.add(bench.server), port=bench.port, **theirs.keys)
        copy = await bench.awake(service)
    await copy.stop()
    with pytest.raises(Unavailable, match="enable-linger"):
        await bench.runtime.prepare("app", service)


async def test_a_hung_bus_bounds_each_call_and_loses_no_copy(rig, bench, monkeypatch):
    service = bench.service()
    record = (await bench.awake(service)).record()
    with bus_hung(bench), monkeypatch.context() as settings:
        settings.setattr(manager, "CALL_SECONDS", 0.2)
        with pytest.raises(Unavailable, match="did not answer within"):
            await bench.runtime.prepare("app", service)
        rig.restart()
        adopted = await bench.runtime.adopt(record, service)
        assert await lasts(adopted.wait)
    assert await tell(await rig.located(adopted))
    await adopted.stop()
    assert await bench.state(service) == "inactive"


async def test_no_start_is_missed_in_a_burst_among_more_units_than_the_bus_allows_calls(rig, bench):
    bench.systemd.add(["sleep", 600], name="crowd@.service")
    units, found = [f"crowd@{number}.service" for number in range(150)], []

    async def watch(unit):
        await bench.runtime.until_running(unit, rig.service(unit=unit, kind="worker"))
        found.append(unit)

    async with trio.open_nursery() as nursery:
        for unit in units:
            nursery.start_soon(watch, unit)
        await bench.runtime.prepare("app", bench.service())
        await bench.ctl("start", *units[:10])
        await rig.until(lambda: len(found) >= 10)
        nursery.cancel_scope.cancel()
    assert sorted(found) == sorted(units[:10])
