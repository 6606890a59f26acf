"""Reservations, waiting for room, and taking turns."""

import random
from collections import Counter
from contextlib import ExitStack
from itertools import pairwise

import pytest
import trio
from pytest import approx

from gateway.causes import Cause
from policyd.lifecycle import verbs
from policyd.lifecycle.phases import State
from tests.policyd.lifecycle.world import SLEEPS, several, with_room

FREEZES = SLEEPS | {"mode": "freeze"}


def on_one_gpu(*names, **keys):
    model = {"resources": {"gpu": 1}, "reserve": False} | keys
    return with_room(several(**dict.fromkeys(names, model)), resources={"gpu": 1})


def preview(memory_mb=100, **keys):
    return {"tier": "preview", "memory_mb": memory_mb} | keys


def running(site):
    return sorted(process.name for process in site.machine.running)


async def keep_busy(site, name, requests, every=0.5, seconds=2):
    while True:
        requests.append(site.gateway.request(seconds, name))
        await trio.sleep(every)


async def test_sleeping_production_keeps_its_room(autojump_clock, site_with):
    file = with_room(several(app=preview(), shop={"memory_mb": 100}), memory_mb=150)
    async with site_with(file) as site:
        request = site.gateway.request()
        await trio.sleep(1)
        assert site.why.startswith(
            "it is waiting for room: it needs 100 MiB of memory, and [capacity] has 50 left"
        )
        woken = await site.request(to="shop")
        assert woken.ended_at - woken.began_at < 0.2
        await request.outcome()
        assert request.refused is Cause.WAIT_OVER
        assert request.ended_at - request.began_at == approx(30)
        await verbs.stop(site.services.by_name["shop"])
        assert (await site.request()).served_by


async def test_a_reservation_is_made_by_stopping_previews(autojump_clock, site_with):
    async with site_with(with_room(several(app=preview()), memory_mb=150)) as site:
        await site.request()
        both = with_room(several(app=preview(), shop={"memory_mb": 100}), memory_mb=150)
        with verbs.holding(site.app):
            await site.declare(both)
            await trio.sleep(5)
            assert "it lacks its reservation: it needs 100 MiB" in site.why_of("shop")
        await trio.sleep(2)
        assert running(site) == []
        assert site.why_of("shop") == "nothing needs it now; any traffic will wake it"
        assert (await site.request()).refused is Cause.WAIT_OVER


async def test_the_longest_idle_is_stopped_early_and_no_other(autojump_clock, site_with):
    file = with_room(several(a=preview(), b=preview(), c=preview(), app=preview()), memory_mb=300)
    async with site_with(file) as site:
        for name in "abca":
            await site.request(to=name)
            await trio.sleep(1)
        request = await site.request()
        assert request.ended_at - request.began_at < 0.3
        assert running(site) == ["a", "app", "c"]


async def test_none_is_stopped_that_has_nothing_of_use_or_where_it_is_of_no_use(
    autojump_clock, site_with
):
    gpu = {"resources": {"gpu": 1}, "reserve": False}
    file = several(app=gpu, other=gpu, small=preview(), large=preview(300), shop={"memory_mb": 100})
    async with site_with(with_room(file, memory_mb=300, resources={"gpu": 1})) as site:
        for name in ("small", "other", "app"):
            await site.request(to=name)
        assert (await site.request(to="large")).refused is Cause.WAIT_OVER
        assert running(site) == ["app", "small"]


async def test_a_busy_one_gives_way_after_a_quarter_of_the_wait_with_no_reply_cut(
    autojump_clock, site_with
):
    async with site_with(on_one_gpu("app", "other", drain_seconds=1)) as site:
        long = site.gateway.request(20, "other")
        await trio.sleep(1)
        waiter = site.gateway.request()
        await trio.sleep(7.3)
        assert site.gateway.request(to="other").served_by
        await trio.sleep(0.4)
        late = site.gateway.request(to="other")
        await trio.sleep(1)
        assert site.why_of("other") == (
            "it is giving way to a service that waits for room, after 1 open request, with 1 held"
        )
        await late.outcome()
        assert long.whole and waiter.whole and late.whole
        assert [process.name for process in site.machine.started] == ["other", "app", "other"]


async def test_of_the_busy_the_longest_running_gives_way(autojump_clock, site_with, nursery):
    file = with_room(several(a=preview(), b=preview(), app=preview()), memory_mb=200)
    async with site_with(file) as site:
        for name in "ba":
            nursery.start_soon(keep_busy, site, name, [])
            await trio.sleep(1)
        await site.request()
        assert [p.name for p in site.machine.started if p.ended_at] == ["b"]
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize("keys", [{}, {"idle": FREEZES}, {"max_concurrency": 20}])
@pytest.mark.parametrize("start_seconds", [0.1, 9])
async def test_three_busy_models_take_turns_and_none_starves(
    autojump_clock, site_with, keys, start_seconds
):
    keys = keys | {"idle": keys.get("idle", SLEEPS) | {"wake_seconds": 90}}
    requests = []
    async with site_with(on_one_gpu(*"abc", **keys), start_seconds=start_seconds) as site:
        with trio.move_on_after(200):
            async with trio.open_nursery() as nursery:
                for name in "abc":
                    nursery.start_soon(keep_busy, site, name, requests, 1)
        for request in requests:
            assert (await request.outcome()).whole
        turns = sorted(site.machine.started, key=lambda process: process.started_at)
        assert all(one.ended_at <= other.started_at for one, other in pairwise(turns))
        first = [process.name for process in turns[:3]]
        assert [process.name for process in turns[:6]] == first * 2


async def test_when_the_waiter_gives_up_the_held_traffic_is_served(autojump_clock, site_with):
    async with site_with(on_one_gpu("app", "other")) as site:
        site.gateway.request(3600, "other")
        await trio.sleep(1)
        waiter = site.gateway.request()
        await trio.sleep(10)
        held = await site.request(to="other")
        assert waiter.refused is Cause.WAIT_OVER
        assert held.served_by is site.machine.started[0]


async def test_an_endless_reply_does_not_starve_its_own_service_too(autojump_clock, site_with):
    requests = []
    async with site_with(on_one_gpu("app", "other", drain_seconds=1)) as site:
        endless = site.gateway.request(3600, "other")
        await trio.sleep(1)
        with trio.move_on_after(120):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(keep_busy, site, "app", [], 1)
                nursery.start_soon(keep_busy, site, "other", requests, 1)
        assert all([(await request.outcome()).whole for request in requests])
        assert endless.served_by.signalled_at is None


@pytest.mark.parametrize("why", ["hold", "visitor", "busy", "never sleeps"])
async def test_what_may_not_sleep_does_not_give_way(autojump_clock, site_with, why):
    idle = {"never sleeps": {}, "busy": SLEEPS | {"busy": {"http": "/busy"}}}.get(why, SLEEPS)
    gpu = {"resources": {"gpu": 1}, "reserve": False}
    file = with_room(several(app=gpu, other=gpu | {"idle": idle}), resources={"gpu": 1})
    async with site_with(file) as site:
        process = (await site.request(to="other")).served_by
        process.busy = "a job"
        process.execs = why == "visitor"
        site.services.by_name["other"].facts.holds = why == "hold"
        assert (await site.request()).refused is Cause.WAIT_OVER
        with pytest.raises(verbs.Refused, match="waiting for room"):
            await verbs.wake(site.app)
        assert (await site.request(to="other")).served_by is process


async def test_a_frozen_copy_keeps_its_memory_but_not_its_cpu(autojump_clock, site_with):
    keys = preview(cpu_millicores=1000, idle=FREEZES)
    file = with_room(several(app=keys, b=keys, c=keys), memory_mb=200, cpu_millicores=1000)
    async with site_with(file) as site:
        first = (await site.request()).served_by
        await trio.sleep(61)
        site.gateway.request(3, "b")
        await trio.sleep(1)
        assert first.frozen and running(site) == ["app", "b"]
        thawed = await site.request()
        assert thawed.served_by is first
        assert site.machine.started[1].ended_at <= thawed.ended_at
        for name in "bc":
            await trio.sleep(61)
            await site.request(to=name)
        assert running(site) == ["b", "c"]


async def test_a_wake_gets_room_together_with_its_dependencies(autojump_clock, site_with):
    pairs = {name: preview(depends_on=f"{name}-db") for name in ("app", "b")}
    file = several(**pairs, **{f"{name}-db": preview() for name in pairs})
    async with site_with(with_room(file, memory_mb=300)) as site:
        one, other = (site.gateway.request(3, name) for name in pairs)
        await trio.sleep(1)
        assert running(site) in (["app", "app-db"], ["b", "b-db"])
        assert "it and its dependencies need 200 MiB" in site.why + site.why_of("b")
        assert (await one.outcome()).whole and (await other.outcome()).whole


async def test_a_dependency_gives_way_only_after_its_dependant(autojump_clock, site_with):
    gpu = {"resources": {"gpu": 1}, "reserve": False}
    file = several(app=gpu, model=gpu, chat={"reserve": False, "depends_on": "model"})
    async with site_with(with_room(file, resources={"gpu": 1})) as site:
        chatting = site.gateway.request(15, "chat")
        await trio.sleep(1)
        waiter = site.gateway.request()
        await trio.sleep(10)
        assert site.gateway.request(to="model").served_by
        later = await site.request(to="chat")
        model, chat, *_ = site.machine.started
        assert chatting.whole and waiter.whole and later.whole
        assert chat.ended_at <= model.signalled_at


async def test_a_large_wake_is_not_starved_by_small_ones(autojump_clock, site_with):
    small = {f"s{n}": preview() for n in range(6)}
    file = with_room(several(app=preview(300), **small), memory_mb=300)
    async with site_with(file) as site, trio.open_nursery() as nursery:
        for name in small:
            nursery.start_soon(keep_busy, site, name, [], 1.3, 1)
            await trio.sleep(0.2)
        await trio.sleep(5)
        assert (await site.request()).whole
        nursery.cancel_scope.cancel()


async def test_an_away_gateway_may_still_send_so_nothing_gives_way(autojump_clock, site_with):
    async with site_with(on_one_gpu("app", "other"), gateways=2) as site:
        await site.request(to="other")
        site.gateways[1].disconnect()
        site.roster.leave("g1")
        assert (await site.request()).refused is Cause.WAIT_OVER
        assert running(site) == ["other"]


async def test_a_restarted_policyd_counts_what_runs_before_it_admits(autojump_clock, site_with):
    file = on_one_gpu("app", "other")
    async with site_with(file) as site:
        long = site.gateway.request(12, "other")
        await trio.sleep(1)
        waiter = site.gateway.request()
        await trio.sleep(9)
        await site.kill_policyd()
        await site.start_policyd(file)
        await waiter.outcome()
        assert long.whole and waiter.served_by.started_at >= long.served_by.ended_at
        assert site.state_of("other") is State.ASLEEP


async def test_a_restarted_policyd_counts_a_copy_whose_definition_is_gone(
    autojump_clock, site_with
):
    async with site_with(on_one_gpu("app", "other"), exit_seconds=5) as site:
        old = (await site.request(to="other")).served_by
        await site.kill_policyd()
        await site.start_policyd(on_one_gpu("app"))
        new = (await site.request()).served_by
        assert old.ended_at and new.started_at >= old.ended_at


async def test_a_release_has_its_whole_wait_though_a_client_has_just_given_up(
    autojump_clock, site_with
):
    async with site_with(file := on_one_gpu("app", "other")) as site:
        site.gateway.request(35, "other")
        await trio.sleep(1)
        assert (await site.request()).refused is Cause.WAIT_OVER
        await trio.sleep(1)
        new = file.services["app"].model_copy(update={"env": {"VERSION": "2"}})
        changed = file.model_copy(update={"services": file.services | {"app": new}})
        assert await site.declare(changed) == []


async def test_of_several_that_go_idle_together_one_is_asked(autojump_clock, site_with):
    file = with_room(several(a=preview(), b=preview(), c=preview(), app=preview()), memory_mb=300)
    async with site_with(file) as site:
        for gateway in site.gateways:
            gateway.delay = lambda: 0.01
        with ExitStack() as holds:
            for name in "abc":
                holds.enter_context(verbs.holding(site.services.by_name[name]))
                await site.request(to=name)
            waiter = site.gateway.request()
            await trio.sleep(10)
        assert (await waiter.outcome()).ended_at - waiter.began_at < 12
        assert len(running(site)) == 3


async def test_one_that_drains_slowly_is_not_waited_for_while_another_is_idle(
    autojump_clock, site_with
):
    file = with_room(several(a=preview(), b=preview(), app=preview()), memory_mb=200)
    async with site_with(file) as site:
        site.gateway.request(3600, "a")
        await site.request(to="b")
        site.services.by_name["a"].facts.stopped = True
        site.services.by_name["a"].poke()
        request = await site.request()
        assert request.ended_at - request.began_at < 1


async def test_a_start_that_nobody_waits_for_any_more_gives_way(autojump_clock, site_with):
    async with site_with(on_one_gpu("app", "other")) as site:
        first = site.gateway.request(to="other")
        await trio.sleep(0.05)
        site.machine.started[0].healthy = False
        assert (await first.outcome()).refused is Cause.WAIT_OVER
        assert (await site.request()).whole


async def test_a_client_that_gives_up_early_and_retries_gets_its_turn(autojump_clock, site_with):
    async with site_with(on_one_gpu("app", "other")) as site, trio.open_nursery() as nursery:
        nursery.start_soon(keep_busy, site, "other", [])
        await trio.sleep(1)
        for _ in range(3):
            attempt = site.gateway.request()
            await trio.sleep(4)
            if attempt.served_by:
                break
            site.gateway.gates.by_service["app"].withdraw(attempt)
            await trio.sleep(0.5)
        assert attempt.served_by
        nursery.cancel_scope.cancel()


def random_file(dice):
    services = {}
    for name in "abcdefg":
        services[name] = {
            "reserve": name == "a",
            "memory_mb": dice.choice([50, 100, 150]),
            "cpu_millicores": dice.choice([100, 500]),
            "resources": {"gpu": 1} if name in "fg" else {},
            "depends_on": dice.sample("abc", dice.randint(0, 1) * (name in "def")),
            "idle": dice.choice([SLEEPS, FREEZES]) | {"idle_seconds": 5, "wake_seconds": 120},
            "drain_seconds": 5,
        }
    return with_room(several(**services), memory_mb=450, cpu_millicores=1500, resources={"gpu": 1})


@pytest.mark.parametrize("seed", range(8))
async def test_whatever_happens_admission_never_exceeds_the_capacity(
    autojump_clock, site_with, seed
):
    dice, requests = random.Random(seed), []
    file, calm = random_file(dice), seed % 2
    peak = Counter()
    async with site_with(file, gateways=2, exit_seconds=0.3, start_seconds=0.5) as site:

        def measure():
            used = Counter()
            for process in site.machine.running:
                used.update(process.service.demand)
                used["cpu_millicores"] -= process.frozen * process.service.cpu_millicores
            peak.update(used - peak)

        site.machine.after_each_start = measure
        for gateway in site.gateways:
            gateway.delay = lambda: dice.choice([0.001, 0.001, 0.05])
        for _ in range(120):
            await trio.sleep(dice.expovariate(1))
            name, event = dice.choice("abcdefg"), 1 if calm else dice.random()
            if event < 0.03:
                await site.kill_policyd()
                await site.start_policyd(file)
            elif event < 0.08 and site.machine.running:
                dice.choice(site.machine.running).die()
            else:
                requests.append(dice.choice(site.gateways).request(dice.random() * 4, name))
        for request in requests:
            assert (await request.outcome()).whole or not calm
        await trio.sleep(200)
        assert Counter(gpu=1) < peak <= Counter(memory_mb=450, cpu_millicores=1500, gpu=1)
        assert not site.projects.world.turns.claims
        assert all(process.frozen for process in site.machine.running)
