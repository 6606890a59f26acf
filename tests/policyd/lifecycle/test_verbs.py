import pytest
import trio
from pytest import approx

from gateway.causes import Cause
from policyd.lifecycle import verbs
from policyd.settings import Settings
from tests.policyd.lifecycle.world import SLEEPS, settings


async def test_stop_lets_a_request_finish_and_refuses_new_ones(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        slow = site.gateway.request(seconds=10)
        await verbs.stop(site.app)
        assert slow.whole and slow.served_by.signalled_at - slow.ended_at < 0.01
        assert (await site.request()).refused is Cause.STOPPED
        assert site.state == "stopped" and not site.machine.running


async def test_a_drain_ends_at_its_deadline(autojump_clock, site_with):
    async with site_with(settings(drain_seconds=20)) as site:
        await site.request()
        endless = site.gateway.request(seconds=3600)
        await verbs.stop(site.app)
        assert endless.served_by.signalled_at - endless.began_at == approx(20, abs=0.01)


async def test_no_deadline_excuses_a_gateway_that_is_away(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        site.gateway.disconnect()
        site.roster.leave(site.gateway.name)
        with pytest.raises(verbs.Refused, match="not connected"):
            await verbs.stop(site.app)
        assert (await site.request()).whole
        site.gateway.connect(site.roster)
        await trio.sleep(1)
        assert site.state == "stopped"


async def test_a_drain_counts_from_when_a_gateway_that_was_away_has_heard_of_it(
    autojump_clock, site_with
):
    async with site_with(settings(drain_seconds=20)) as site:
        await site.request()
        site.gateway.disconnect()
        site.roster.leave(site.gateway.name)
        with pytest.raises(verbs.Refused):
            await verbs.stop(site.app)
        latecomer = site.gateway.request(seconds=19)
        site.gateway.connect(site.roster)
        assert (await latecomer.outcome()).whole


async def test_stop_ends_a_start_and_fails_its_waiters(autojump_clock, site_with):
    async with site_with(settings()) as site:
        site.machine.start_seconds = 20
        waiter = site.gateway.request()
        await trio.sleep(1)
        await verbs.stop(site.app)
        assert waiter.refused is Cause.STOPPED and not site.machine.running


async def test_only_start_undoes_stop(autojump_clock, site_with):
    async with site_with(settings(idle={})) as site:
        await verbs.stop(site.app)
        for verb in (verbs.wake, verbs.restart):
            with pytest.raises(verbs.Refused, match="wakegate start app"):
                await verb(site.app)
        assert await site.services.apply(settings(idle={}, env={"V": "2"})) == []
        await site.services.apply(Settings())
        await site.services.apply(settings(idle={}))
        await site.kill_policyd()
        await site.start_policyd(settings(idle={}))
        assert (await site.request()).refused is Cause.STOPPED and not site.machine.running
        await verbs.start(site.app)
        assert not (await site.request()).held_since


async def test_wake_tells_why_it_failed_and_does_not_wait_out_the_backoff(
    autojump_clock, site_with
):
    async with site_with(settings()) as site:
        site.machine.crashes = True
        began = trio.current_time()
        for _ in range(3):
            with pytest.raises(verbs.Refused, match="exited with code 3"):
                await verbs.wake(site.app)
        assert len(site.machine.started) == 3 and trio.current_time() - began < 0.1


async def test_wake_restarts_the_idle_time(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        await trio.sleep(50)
        await verbs.wake(site.app)
        await trio.sleep(50)
        assert site.state == "awake"


async def test_sleep_waits_for_a_quiet_moment_and_cuts_nothing(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        slow = site.gateway.request(seconds=10)
        await verbs.sleep(site.app)
        assert slow.whole and site.state == "asleep"


async def test_sleep_gives_up_on_a_service_that_stays_busy(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        slow = site.gateway.request(seconds=100)
        with pytest.raises(verbs.Refused, match="kept awake by 1 open request"):
            await verbs.sleep(site.app)
        await slow.outcome()
        await trio.sleep(30)
        assert site.state == "awake"


async def test_sleep_needs_the_owners_consent(autojump_clock, site_with):
    async with site_with(settings(idle={})) as site:
        with pytest.raises(verbs.Refused, match=r"idle\.enabled"):
            await verbs.sleep(site.app)


async def test_a_hold_keeps_it_awake_and_the_idle_time_runs_from_its_end(autojump_clock, site_with):
    async with site_with(settings()) as site:
        with verbs.holding(site.app):
            await verbs.wake(site.app)
            await trio.sleep(3600)
            assert "1 `hold` command" in site.why
        released = trio.current_time()
        await trio.sleep(100)
        assert site.machine.started[0].signalled_at - released == approx(60, abs=0.01)


@pytest.mark.parametrize("by", ["restart", "reload"])
async def test_a_copy_is_swapped_with_traffic_held(autojump_clock, site_with, by):
    async with site_with(settings()) as site, trio.open_nursery() as nursery:
        await site.request()
        before = site.gateway.request(seconds=5)
        if by == "restart":
            nursery.start_soon(verbs.restart, site.app)
        else:
            nursery.start_soon(site.services.apply, settings(env={"V": "2"}))
        await trio.sleep(1)
        during = await site.request()
        assert [before.served_by, during.served_by] == site.machine.started and before.whole


async def test_reload_tells_of_a_new_definition_that_fails(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        site.machine.crashes = True
        (failure,) = await site.services.apply(settings(env={"V": "2"}))
        assert "exited with code 3" in failure


async def test_reload_leaves_a_sleeping_service_asleep(autojump_clock, site_with):
    async with site_with(settings()) as site:
        assert await site.services.apply(settings(env={"V": "2"})) == []
        assert not site.machine.started


async def test_new_routes_and_times_keep_the_copy(autojump_clock, site_with):
    async with site_with(settings()) as site:
        request = await site.request()
        await site.services.apply(settings(hosts=["b.test"], idle=SLEEPS | {"idle_seconds": 90}))
        await trio.sleep(100)
        assert request.served_by.signalled_at - request.ended_at == approx(90, abs=0.01)


async def test_a_mended_probe_applies_to_a_start_under_way(autojump_clock, site_with):
    async with site_with(settings(ready={"tcp": True, "successes": 9, "period": 60})) as site:
        request = site.gateway.request()
        await trio.sleep(5)
        await site.services.apply(settings(ready={"tcp": True}))
        assert (await request.outcome()).whole


async def test_turning_sleep_off_wakes_it(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.services.apply(settings(idle={}))
        assert site.state == "awake"


async def test_a_service_that_leaves_the_file_is_drained_and_forgotten(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        slow = site.gateway.request(seconds=10)
        await site.services.apply(Settings())
        await trio.sleep(0.1)
        assert slow.whole and not site.machine.running
        assert not site.services.by_name and not site.gateway.gates.by_service


async def test_shutting_down_stops_the_copies_but_not_the_service(autojump_clock, site_with):
    async with site_with(settings(idle={})) as site:
        await site.request()
        slow = site.gateway.request(seconds=10)
        await site.services.shut_down()
        assert slow.whole and not site.machine.running
        await site.kill_policyd()
        await site.start_policyd(settings(idle={}))
        assert (await site.request()).whole


async def test_sleep_works_with_no_time_to_drain(autojump_clock, site_with):
    async with site_with(settings(drain_seconds=0)) as site:
        await site.request()
        await verbs.sleep(site.app)
        assert site.state == "asleep"


async def test_a_sleep_that_a_wake_overtakes_says_so_at_once(autojump_clock, site_with):
    async with site_with(settings()) as site, trio.open_nursery() as nursery:
        await site.request()
        slow = site.gateway.request(seconds=20)
        await trio.sleep(1)
        site.gateway.call_later(1, nursery.start_soon, verbs.wake, site.app)
        with pytest.raises(verbs.Refused, match="did not go to sleep"):
            await verbs.sleep(site.app)
        assert trio.current_time() - slow.began_at == approx(2, abs=0.01)


async def test_wake_names_a_gateway_that_does_not_answer(autojump_clock, site_with):
    async with site_with(settings()) as site:
        site.gateway.delay = lambda: 3600
        with trio.fail_after(10), pytest.raises(verbs.Refused, match="gateway is not answering"):
            await verbs.wake(site.app)


async def test_a_reload_during_a_shutdown_starts_nothing(autojump_clock, site_with):
    async with site_with(Settings()) as site:
        await site.services.shut_down()
        with pytest.raises(verbs.Refused, match="shutting down"):
            await site.services.apply(settings(idle={}))
        await trio.sleep(1)
        assert not site.machine.started
