import pytest
import trio
from pytest import approx

from gateway.causes import Cause
from policyd.lifecycle import verbs
from policyd.settings import Settings
from protocols.control import Pool
from tests.policyd.lifecycle.world import settings


async def test_a_copy_found_running_is_adopted_probed_and_timed(autojump_clock, site_with):
    async with site_with(settings()) as site:
        process = (await site.request()).served_by
        await site.kill_policyd()
        await trio.sleep(600)
        restarted = trio.current_time()
        await site.start_policyd(settings())
        await trio.sleep(100)
        assert site.machine.started == [process] and process.probed_at[-1] >= restarted
        assert process.signalled_at - restarted == approx(60, abs=0.01)


async def test_awake_traffic_is_not_held_while_a_slow_probe_adopts_its_copy(
    autojump_clock, site_with
):
    async with site_with(settings()) as site:
        await site.request()
        await site.kill_policyd()
        quick_probe = site.machine.probe

        async def slow_probe(*arguments):
            await trio.sleep(3)
            return await quick_probe(*arguments)

        site.machine.probe = slow_probe
        await site.start_policyd(settings())
        for _ in range(50):
            assert not (await site.request(seconds=0.1)).held_since


async def test_a_wake_that_waits_is_served_when_policyd_returns(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.kill_policyd()
        assert (await site.request()).refused is Cause.POLICYD_ABSENT
        waiter = site.gateway.request()
        await trio.sleep(20)
        await site.start_policyd(settings())
        assert (await waiter.outcome()).whole


async def test_a_start_under_way_is_finished(autojump_clock, site_with):
    async with site_with(settings()) as site:
        site.machine.start_seconds = 10
        waiter = site.gateway.request()
        await trio.sleep(5)
        await site.kill_policyd()
        await site.start_policyd(settings())
        assert [(await waiter.outcome()).served_by] == site.machine.started


async def test_a_stop_under_way_is_finished_and_its_copy_gets_nothing(autojump_clock, site_with):
    async with site_with(settings()) as site:
        site.machine.exit_seconds = 8
        await site.request()
        await trio.sleep(61)
        await site.kill_policyd()
        await site.start_policyd(settings())
        assert (await site.request()).served_by is site.machine.started[1]


async def test_a_drain_under_way_is_finished(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        slow = site.gateway.request(seconds=20)
        with trio.move_on_after(1):
            await verbs.stop(site.app)
        await site.kill_policyd()
        await site.start_policyd(settings())
        await trio.sleep(21)
        assert slow.whole and site.state == "stopped"


async def test_a_restarted_policyd_does_not_take_silence_for_consent(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        await site.kill_policyd()
        await site.start_policyd(settings(), connect=False)
        await trio.sleep(3600)
        assert (await site.request()).whole


@pytest.mark.parametrize("now", [settings(env={"V": "2"}), Settings()], ids=["changed", "removed"])
async def test_a_copy_of_an_earlier_definition_is_drained(autojump_clock, site_with, now):
    async with site_with(settings()) as site:
        await site.request()
        slow = site.gateway.request(seconds=20)
        await site.kill_policyd()
        await site.start_policyd(now)
        await trio.sleep(21)
        assert slow.whole and slow.served_by.ended_at
        assert [p.service for p in site.machine.running] == list(now.services.values())


async def test_a_copy_that_died_unseen_is_forgotten(autojump_clock, site_with):
    async with site_with(settings()) as site:
        process = (await site.request()).served_by
        await site.kill_policyd()
        process.die()
        await site.start_policyd(settings())
        assert site.state == "asleep"
        assert (await site.request()).served_by is site.machine.started[1]


async def test_no_gateway_is_sent_a_copy_before_the_journal_has_it_as_ready(
    autojump_clock, site_with
):
    async with site_with(settings()) as site:
        journalled = []

        def hear(message):
            if isinstance(message, Pool) and message.members:
                journalled.extend(entry.phase for entry in site.app.world.journal.copies())

        site.roster.join("onlooker", hear)
        await site.request()
        assert journalled == ["ready"]
