"""Runtimes that need preparing, that may be away, and that others use too."""

import math

import pytest
import trio
from pytest import approx

from gateway.causes import Cause
from policyd.lifecycle import verbs
from policyd.runtimes.interface import StartFailed, Unavailable
from tests.policyd.lifecycle.world import SLEEPS, settings

DOWN, MISSING = Unavailable("the engine is down"), StartFailed("there is no such container")


async def test_a_copy_that_somebody_else_starts_is_timed(autojump_clock, site_with):
    async with site_with(settings(), shared=True) as site:
        for _ in range(2):
            site.machine.start_behind_our_back("app")
            await trio.sleep(1)
            assert site.state == "awake"
            await trio.sleep(61)
            assert site.state == "asleep"
        assert len(site.machine.started) == 2


async def test_what_somebody_starts_during_a_stop_is_left_to_them(autojump_clock, site_with):
    async with site_with(settings(), shared=True) as site:
        await verbs.stop(site.app)
        site.machine.start_behind_our_back("app")
        await trio.sleep(600)
        assert site.state == "stopped" and not site.machine.started


async def test_another_stop_ends_what_somebody_started_and_starts_nothing_else(
    autojump_clock, site_with
):
    async with site_with(settings(), shared=True) as site:
        for _ in range(2):
            await verbs.stop(site.app)
        assert not site.machine.started
        site.machine.start_behind_our_back("app")
        await verbs.stop(site.app)
        assert len(site.machine.started) == 1 and not site.machine.running
        site.machine.set_trouble(DOWN)
        await verbs.stop(site.app)
        assert site.state == "stopped"


async def test_stop_returns_though_the_runtime_never_answers(autojump_clock, site_with):
    async with site_with(settings(), shared=True) as site:
        await verbs.stop(site.app)
        site.machine.look_seconds = math.inf
        with trio.fail_after(2 * site.app.leave_seconds):
            await verbs.stop(site.app)
        assert site.state == "stopped"


@pytest.mark.parametrize(("traffic", "pause"), [(False, 3), (True, 1)])
async def test_what_somebody_stops_is_not_started_under_their_hands(
    autojump_clock, site_with, traffic, pause
):
    async with site_with(settings({}), shared=True) as site:
        await trio.sleep(20)
        site.machine.started[0].die()
        await trio.sleep(1)
        assert "is left alone for 2 s" in site.why
        if traffic:
            assert (await site.request()).whole
        await trio.sleep(5)
        first, second = site.machine.started
        assert second.started_at - first.ended_at == approx(pause, abs=0.01)


async def test_a_freeze_and_a_thaw_by_somebody_else_are_noticed(autojump_clock, site_with):
    async with site_with(settings(), shared=True) as site:
        process = (await site.request()).served_by
        await trio.sleep(20)
        process.set_frozen(True)
        await trio.sleep(1)
        assert site.state == "asleep"
        assert (await site.request()).served_by is process and not process.frozen
        await site.services.apply(settings(SLEEPS | {"mode": "freeze"}))
        await trio.sleep(61)
        process.set_frozen(False)
        await trio.sleep(1)
        assert site.state == "awake"
        await trio.sleep(61)
        assert process.frozen


async def test_traffic_is_held_for_an_engine_that_is_away(autojump_clock, site_with):
    async with site_with(settings(), shared=True) as site:
        site.machine.set_trouble(DOWN)
        await trio.sleep(1)
        assert (site.state, site.why) == ("failed", "the engine is down; Wakegate keeps trying")
        with pytest.raises(verbs.Refused, match="the engine is down"):
            await verbs.wake(site.app)
        request = await site.request()
        assert request.refused is Cause.WAIT_OVER
        request = site.gateway.request()
        await trio.sleep(10)
        site.machine.set_trouble(None)
        assert (await request.outcome()).whole


async def test_what_is_missing_is_refused_at_once_until_it_is_there(autojump_clock, site_with):
    async with site_with(settings(), trouble=MISSING) as site:
        await trio.sleep(100)
        request = await site.request()
        assert request.refused is Cause.START_FAILED and request.ended_at == request.began_at
        assert "there is no such container" in site.why
        site.machine.set_trouble(None)
        await trio.sleep(31)
        assert site.state == "asleep" and (await site.request()).whole


async def test_wake_skips_the_wait_for_the_next_look(autojump_clock, site_with):
    async with site_with(settings(), trouble=MISSING) as site:
        await trio.sleep(100)
        site.machine.set_trouble(None)
        began = trio.current_time()
        await verbs.wake(site.app)
        assert trio.current_time() - began < 0.2


async def test_a_stop_waits_for_the_engine_and_says_so(autojump_clock, site_with):
    async with site_with(settings()) as site:
        process = (await site.request()).served_by
        site.machine.set_trouble(DOWN)
        with pytest.raises(verbs.Refused, match="cannot be stopped yet: the engine is down"):
            await verbs.stop(site.app)
        site.machine.set_trouble(None)
        await trio.sleep(1)
        assert process.ended_at and site.state == "stopped"


async def test_the_old_copy_serves_while_a_new_definition_is_prepared(autojump_clock, site_with):
    async with site_with(settings()) as site, trio.open_nursery() as nursery:
        old = (await site.request()).served_by
        site.machine.prepare_seconds = 300
        nursery.start_soon(site.services.apply, settings(env={"A": "1"}))
        await trio.sleep(200)
        assert (await site.request()).served_by is old
        await trio.sleep(101)
        assert old.ended_at and (await site.request()).served_by is site.machine.started[1]


async def test_a_definition_that_cannot_be_prepared_fails_the_reload_and_takes_nothing_down(
    autojump_clock, site_with
):
    async with site_with(settings()) as site:
        old = (await site.request()).served_by
        site.machine.set_trouble(MISSING)
        failures = await site.services.apply(settings(env={"A": "1"}))
        assert failures == ["app cannot start: there is no such container"]
        await trio.sleep(600)
        assert (await site.request()).served_by is old


async def test_a_change_that_is_taken_back_before_it_was_prepared_restarts_nothing(
    autojump_clock, site_with
):
    async with site_with(settings()) as site:
        old = (await site.request()).served_by
        site.machine.set_trouble(MISSING)
        await site.services.apply(settings(env={"A": "1"}))
        site.machine.set_trouble(None)
        assert await site.services.apply(settings()) == []
        assert (await site.request()).served_by is old


async def test_an_unreadable_env_file_starts_nothing_and_stops_nothing(autojump_clock, site_with):
    whole, lacking = settings(env={"A": "1"}), settings()
    lacking.services["app"] = lacking.services["app"].failing("its env_file cannot be read")
    async with site_with(whole) as site:
        old = (await site.request()).served_by
        await site.kill_policyd()
        await site.start_policyd(lacking)
        await trio.sleep(600)
        assert (await site.request()).served_by is old
        old.die()
        await trio.sleep(5)
        assert site.why.startswith("its env_file cannot be read") and not site.machine.running
        await site.services.apply(whole)
        assert (await site.request()).whole


async def test_restarts_and_pauses_by_somebody_else_are_no_crash_loop(autojump_clock, site_with):
    async with site_with(settings({}), shared=True) as site:
        for _ in range(10):
            process = (await site.request()).served_by
            process.set_frozen(True)
            await trio.sleep(0.1)
            assert (await site.request()).served_by is process
            process.die()
            await trio.sleep(0.1)
            site.machine.start_behind_our_back("app")
            await trio.sleep(0.01)
