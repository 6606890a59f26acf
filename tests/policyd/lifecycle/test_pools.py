from collections import Counter

import pytest
import trio
from pytest import approx

from policyd.lifecycle import verbs
from policyd.lifecycle.phases import Phase
from tests.policyd.lifecycle.world import SLEEPS, several, with_room
from tests.policyd.projects.asking import pool, steady_traffic

SCALED = SLEEPS | {"with_scaling": True}


async def test_requests_go_to_the_copy_with_the_fewest_in_flight(autojump_clock, site_with):
    async with site_with(pool()) as site:
        await trio.sleep(1)
        slow = [site.gateway.request(100) for _ in range(2)]
        quick = [(await site.request()).served_by for _ in range(10)]
        assert len({*quick, *(request.served_by for request in slow)}) == 3
        assert len(set(quick)) == 1


async def test_a_copy_gets_no_traffic_before_it_is_ready(autojump_clock, site_with):
    async with site_with(pool(1)) as site, steady_traffic(site) as requests:
        site.machine.start_seconds = 5
        site.machine.started[0].started_at -= 5
        await site.declare(pool(2))
        second = site.machine.started[1]
        assert not any(request.served_by is second for request in requests[:-1])
        await trio.sleep(1)
        assert any(request.served_by is second for request in requests)


async def test_scaling_in_sends_the_leaving_nothing_and_cuts_nothing(autojump_clock, site_with):
    async with site_with(pool(), gateways=2) as site, steady_traffic(site, 5) as requests:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(site.declare, pool(1))
            await trio.sleep(0.01)
            burst = [site.gateway.request() for _ in range(50)]
            assert "2 copies are leaving" in site.why
        assert {request.served_by.index for request in burst} == {0}
        assert [process.index for process in site.machine.running] == [0]
        assert len(Counter(request.served_by for request in requests)) == 3


async def test_a_drain_ends_at_its_deadline(autojump_clock, site_with):
    async with site_with(pool(2, drain_seconds=7)) as site:
        await trio.sleep(1)
        for _ in range(2):
            site.gateway.request(1000)
        began = trio.current_time()
        await site.declare(pool(1, drain_seconds=7))
        assert site.machine.started[1].signalled_at - began == approx(7, abs=0.01)


async def test_a_refused_seal_does_not_confirm_that_a_copy_has_left_the_pool(
    autojump_clock, site_with
):
    async with site_with(pool(2, SCALED)) as site, trio.open_nursery() as nursery:
        await verbs.wake(site.app)
        site.gateway.delay = lambda: 1
        await site.app.rested.until(lambda: site.app.facts.in_phase(Phase.SEALING))
        nursery.start_soon(site.declare, pool(1, SCALED))
        await site.request()  # So the gateway refuses, with nothing in flight, and keeps its pool.
        await site.app.rested.until(lambda: site.app.facts.in_phase(Phase.READY))
        requests = [site.gateway.request(0.5) for _ in range(2)]
        await trio.sleep(30)
        assert {request.served_by.index for request in requests if request.whole} == {0, 1}
        assert [process.index for process in site.machine.running] == [0]


@pytest.mark.parametrize("fault", ["dies", "fails its probe"])
async def test_a_bad_copy_is_replaced_while_the_others_serve(autojump_clock, site_with, fault):
    async with site_with(pool(ready={"http": "/"})) as site:
        await trio.sleep(20)
        bad = site.machine.started[1]
        bad.die() if fault == "dies" else setattr(bad, "healthy", False)
        async with steady_traffic(site) as requests:
            await trio.sleep(30)
        assert sorted(p.index for p in site.machine.running) == [0, 1, 2] and bad.ended_at
        assert not any(request.held_since for request in requests)


async def test_copies_that_die_together_are_one_crash(autojump_clock, site_with):
    async with site_with(pool(8)) as site:
        await trio.sleep(1)
        for process in site.machine.running:
            process.die()
        await trio.sleep(0.5)
        assert len(site.machine.running) == 8 and (await site.request()).whole


async def test_a_copy_that_cannot_start_backs_off_while_the_rest_serve(autojump_clock, site_with):
    async with site_with(pool(1)) as site, steady_traffic(site):
        site.machine.crashes = True
        assert await site.declare(pool(3)) == ["app's scale failed: exited with code 3"]
        await trio.sleep(20)
        assert site.why.startswith("1 of 3 copies is ready (exited with code 3)")
        assert len(site.machine.started) == 1 + 2 * 5
        site.machine.crashes = False
        await trio.sleep(12)
        assert len(site.machine.running) == 3


@pytest.mark.parametrize("mode", ["stop", "freeze"])
async def test_a_scaled_service_goes_from_many_to_none_and_back(autojump_clock, site_with, mode):
    async with site_with(pool(idle=SCALED | {"mode": mode})) as site:
        for _ in range(2):
            assert all(process.frozen for process in site.machine.running)
            assert site.state == "asleep" and (await site.request()).whole
            await trio.sleep(1)
            assert sum(not process.frozen for process in site.machine.running) == 3
            await trio.sleep(61)
        assert len(site.machine.started) == (6 if mode == "stop" else 3)


async def test_one_busy_copy_keeps_the_whole_pool_awake(autojump_clock, site_with):
    async with site_with(pool(idle=SCALED | {"busy": {"http": "/busy"}})) as site:
        await site.request()
        site.machine.started[2].busy = "it says so"
        await trio.sleep(600)
        assert len(site.machine.running) == 3
        site.machine.started[2].busy = None
        await trio.sleep(65)
        assert not site.machine.running


async def test_stop_and_restart_act_on_every_copy(autojump_clock, site_with):
    async with site_with(pool()) as site:
        async with steady_traffic(site):
            await verbs.restart(site.app)
        assert site.machine.running == site.machine.started[3:] and len(site.machine.running) == 3
        await verbs.stop(site.app)
        assert not site.machine.running


async def test_a_restarted_policyd_adopts_each_copy_and_replaces_the_dead(
    autojump_clock, site_with
):
    async with site_with(pool()) as site:
        await trio.sleep(1)
        await site.kill_policyd()
        site.machine.started[1].die()
        await site.start_policyd(pool())
        await trio.sleep(1)
        assert sorted(process.index for process in site.machine.running) == [0, 1, 2]
        assert len(site.machine.started) == 4


async def test_a_pool_grows_only_as_far_as_there_is_room(autojump_clock, site_with):
    async with site_with(with_room(pool(memory_mb=100), memory_mb=250)) as site:
        await trio.sleep(1)
        assert site.why.startswith("2 of 3 copies are ready (it needs 300 MiB of memory")
        await site.declare(with_room(pool(memory_mb=100), memory_mb=300))
        await trio.sleep(1)
        assert len(site.machine.running) == 3


@pytest.mark.parametrize("how", ["restart", "crash", "release", "failed release"])
async def test_a_replaced_copys_room_goes_to_no_other_service(autojump_clock, site_with, how):
    def file(**keys):
        gpu = {"resources": {"gpu": 1}, "idle": {}}
        return with_room(several(app=gpu | keys, other=gpu), resources={"gpu": 1})

    alone = several(app={"resources": {"gpu": 1}, "idle": {}})
    async with site_with(with_room(alone, resources={"gpu": 1})) as site:
        await site.request()
        await site.declare(file())
        for number in range(10):
            await trio.sleep(20)
            if how == "restart":
                await verbs.restart(site.app)
            elif how == "crash":
                site.machine.running[0].die()
            else:
                await site.declare(file(env={"BROKEN" if "failed" in how else "V": number}))
            assert (await site.request()).whole
        assert {process.name for process in site.machine.started} == {"app"}


async def test_a_shorter_drain_applies_to_a_copy_that_is_draining(autojump_clock, site_with):
    async with site_with(pool(1, drain_seconds=600)) as site, trio.open_nursery() as nursery:
        await site.request()
        site.gateway.request(1000)
        nursery.start_soon(verbs.stop, site.app)
        await trio.sleep(10)
        await site.declare(pool(1, drain_seconds=5))
        await trio.sleep(1)
        assert not site.machine.running


async def test_a_pool_that_served_with_a_copy_missing_is_asleep_and_not_failed(
    autojump_clock, site_with
):
    async with site_with(pool(2, SCALED, start_seconds=5)) as site:

        def keep_the_second_down():
            site.machine.started[-1].listening = site.machine.started[-1].index == 0

        site.machine.after_each_start = keep_the_second_down
        await site.request()
        await trio.sleep(30)
        assert "1 of 2 copies is ready (was not ready within 5 s" in site.why
        await trio.sleep(100)
        assert site.state == "asleep"


async def test_an_engines_veto_puts_off_sleep(autojump_clock, site_with):
    async with site_with(pool(1, SCALED)) as site:
        process = (await site.request()).served_by
        process.veto = lambda: "the swarm is updating it"
        await trio.sleep(100)
        assert site.why == "it cannot sleep, because the swarm is updating it"
        del process.veto
        await trio.sleep(62)
        assert site.state == "asleep"


async def test_a_stop_in_a_back_off_reaches_what_was_left_for_the_next_copy(
    autojump_clock, site_with
):
    async def hand_over():
        return True

    async with site_with(pool(1, start_seconds=5), picks=True, start_seconds=100) as site:
        await trio.sleep(1)
        site.machine.started[0].hand_over = hand_over
        await trio.sleep(4.5)
        assert site.state == "failed" and site.machine.running
        await verbs.stop(site.app)
        assert not site.machine.running
