import logging

import pytest
from trio import sleep

from policyd.api.fleet_views import fleet_view
from tests.policyd.fleet.rig import HOUR, MINUTE, Shop


@pytest.mark.parametrize("ceiling", [0, 2])
async def test_orders_above_a_lowered_ceiling_are_not_repeated(open_rig, autojump_clock, ceiling):
    rig = open_rig(floor=3, max_concurrent_provisions=3)
    rig.shop.answers += ["unsent"] * 3
    rig.shop.lag_seconds = 90
    await sleep(1)
    rig.set(floor=0, max=ceiling)
    await sleep(10 * MINUTE)
    assert (len(rig.shop.bought), rig.states) == (ceiling, ["starting"] * ceiling)


async def test_what_a_withdrawn_order_had_bought_is_found_and_given_back(open_rig, autojump_clock):
    rig = open_rig(floor=1)
    rig.shop.answers.append("lost")
    rig.shop.lag_seconds = 90
    await sleep(1)
    rig.set(floor=0)
    await sleep(10 * MINUTE)
    assert (len(rig.shop.orders), rig.shop.stock, rig.hosts) == (1, {}, [])
    assert rig.story.endswith("is gone: it has been given back")


@pytest.mark.parametrize("ceiling", [0, 1])
@pytest.mark.parametrize(("used", "waiting"), [(1, 0), (20, 0), (20, 50)])
async def test_above_the_ceiling_no_want_of_room_keeps_an_idle_host(
    open_rig, autojump_clock, ceiling, used, waiting
):
    rig = open_rig(max=2, headroom_min=25)
    busy, _ = await rig.serving(used, 0)
    rig.report(busy, waiting=waiting)
    rig.set(max=ceiling)
    await sleep(15 * MINUTE)
    assert list(rig.shop.stock) == ["m0"]


async def test_a_provider_of_another_name_takes_over_the_machines_that_it_lists(
    open_rig, autojump_clock
):
    rig = open_rig(max=3)
    (agent,) = await rig.serving(2)
    rig.set(provider="renamed")
    await sleep(HOUR)
    assert (rig.states, rig.shop.released) == (["ready"], [])
    agent.used = 0
    await sleep(HOUR)
    assert (rig.hosts, rig.shop.stock) == ([], {})


@pytest.mark.parametrize("is_forgotten_first", [False, True])
@pytest.mark.parametrize("away", [{"provider": None}, {"plugin": {"region": "other"}}])
async def test_a_forgotten_machine_is_left_alone_when_its_provider_comes_back(
    open_rig, autojump_clock, away, is_forgotten_first
):
    rig = open_rig(max=1)
    await rig.serving(None)
    shop, rig.shop = rig.shop, Shop()
    if is_forgotten_first:
        await rig.fleet.door.forget(rig.hosts[0])
    rig.set(**away)
    await sleep(1)
    if not is_forgotten_first:
        await rig.fleet.door.forget(rig.hosts[0])
    await sleep(HOUR)
    rig.shop = shop
    rig.keys |= {"provider": "shop", "plugin": {}}
    await rig.restart()
    await sleep(HOUR)
    assert (rig.states, shop.released) == (["forgotten"], [])
    shop.stock.clear()
    await sleep(10 * MINUTE)
    assert rig.hosts == []


@pytest.mark.parametrize("restarts", [False, True])
async def test_silence_is_measured_against_the_beat_that_a_host_was_last_told(
    open_rig, autojump_clock, restarts
):
    rig = open_rig(floor=1, reconcile_interval=120, silence_timeout=240)
    await sleep(5)
    agent = await rig.join(used=2)
    agent.speaks = False
    rig.set(reconcile_interval=1, silence_timeout=3)
    if restarts:
        await rig.restart()
    await sleep(60)
    assert rig.states == ["ready"]
    rig.report(agent)
    await sleep(25)
    assert (rig.states, rig.shop.released) == (["silent"], [])
    await sleep(10)
    assert "m0" not in rig.shop.stock


async def test_a_stranger_under_an_earlier_tag_is_reported_with_that_tag(open_rig, autojump_clock):
    rig = open_rig(max=2, deployment_tag="old")
    await rig.serving(1)
    rig.shop.plant("f" * 16, "old")
    rig.set(deployment_tag="new")
    await sleep(1)
    assert "with the tag old, such as m1" in rig.fleet.problems[0]


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [({"max": 2}, True), ({"provider": "other"}, False), ({"plugin": {"size": 2}}, False)],
)
async def test_what_a_node_is_like_is_known_until_the_provider_or_its_table_changes(
    open_rig, autojump_clock, change, is_kept
):
    rig = open_rig(max=1)
    rig.fleet.roll.ledger.likeness = {"os": "linux"}
    await sleep(1)
    rig.keys |= change
    await rig.restart()
    assert bool(rig.fleet.roll.ledger.likeness) == is_kept


@pytest.mark.parametrize("scheme", ["https://", ""])
async def test_a_mirrors_login_goes_to_the_hosts_alone(open_rig, autojump_clock, caplog, scheme):
    with caplog.at_level(logging.INFO):
        rig = open_rig(floor=1, registry=(registry := f"{scheme}login:a@/hunter2@mirror.test"))
    await sleep(1)
    assert rig.shop.bought[0].environment["WAKEGATE_REGISTRY"] == registry
    for text in (caplog.text, fleet_view(rig.fleet).model_dump_json()):
        assert f"{scheme}[hidden]@mirror.test" in text and "hunter2" not in text
