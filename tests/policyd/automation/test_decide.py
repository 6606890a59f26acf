"""What blocks a decision, and how that is told."""

import pytest
import trio
from trio import sleep

from policyd.lifecycle.verbs import Refused
from policyd.projects.requests import ScalingRequest
from policyd.runtimes.interface import NeedsNewCopy, NotReady
from tests.policyd.automation.scene import COPIES, GROWTH, REQUESTS

EAGER = GROWTH | {"grow_memory_seconds": 15, "grow_memory_percent": 1}
DAY = 86400


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_change_is_followed_by_five_minutes_of_cooldown(
    scene_with, autojump_clock, restarts
):
    async with scene_with(EAGER) as scene:
        await sleep(100)  # It grew after 16 s.
        if restarts:
            await scene.restart()
        await sleep(210)
        assert len(scene.operations) == 1
        assert "but the cooldown after its last change has 5." in scene.blocked
        await sleep(25)
        assert len(scene.operations) == 2


@pytest.mark.parametrize("restarts", [False, True])
async def test_there_are_two_growths_an_hour_at_most(scene_with, autojump_clock, restarts):
    async with scene_with(EAGER) as scene:
        await sleep(1000)
        if restarts:
            await scene.restart()
        await sleep(2600)
        assert len(scene.operations) == 2
        assert "it has had 2 growths within an hour" in scene.blocked
        await sleep(35)
        assert len(scene.operations) == 3


@pytest.mark.parametrize("step", [-DAY, DAY])
async def test_a_step_of_the_clock_neither_shortens_nor_lengthens_the_waits(
    scene_with, autojump_clock, step
):
    async with scene_with(EAGER) as scene:
        await sleep(100)
        scene.site.epoch += step
        for seconds, growths in (210, 1), (25, 2), (3265, 2), (35, 3):
            await sleep(seconds)
            assert len(scene.operations) == growths


async def test_a_clock_that_went_back_over_a_restart_costs_one_cooldown(scene_with, autojump_clock):
    async with scene_with(EAGER) as scene:
        await sleep(100)
        scene.site.epoch -= DAY
        await scene.restart()
        await sleep(295)
        assert len(scene.operations) == 1
        await sleep(25)
        assert len(scene.operations) == 2


async def test_an_operation_under_way_blocks_and_an_owners_change_has_its_cooldown(
    scene_with, autojump_clock
):
    async with scene_with(EAGER | COPIES) as scene:
        scene.machine.start_seconds, projects = 100, scene.site.projects
        revision = projects.by_name["app"].record.revision
        request = ScalingRequest(idempotency_key="k", expected_revision=revision, copies=2)
        operation = await projects.ask("app", request, "owner")
        await sleep(60)
        assert scene.blocked == f"operation {operation.id} is running (set copies to 2)"
        await sleep(300)
        assert "cooldown" in scene.blocked
        assert not scene.operations


@pytest.mark.parametrize(
    ("policy", "keys", "copies", "reason"),
    [
        (REQUESTS | {"max_copies": 3}, {}, 3, "but max_copies is 3"),
        (REQUESTS | {"max_copies": 2}, {"plan": "ignite"}, 2, "the plan ignite caps copies at 2"),
        (REQUESTS, {"capacity": {"memory_mb": 4500}}, 4, "no room: it needs 5000 MiB of memory"),
        (REQUESTS | {"max_copies": 1}, {"kind": "database"}, 1, "a database gets no extra copies"),
    ],
)
async def test_copies_stop_at_a_bound_which_is_named(
    scene_with, autojump_clock, policy, keys, copies, reason
):
    async with scene_with(policy, **keys) as scene:
        scene.load(100, seconds=100)
        await sleep(30)
        assert scene.copies == copies
        assert reason in scene.blocked


@pytest.mark.parametrize(
    ("bound", "capacity", "memory_mb", "reason"),
    [
        (1200, {}, 1200, "but max_memory_mb is 1200"),
        (None, {}, 1000, "but max_memory_mb is not set"),
        (4000, {"memory_mb": 2600}, 1300, "but there is no room"),
    ],
)
async def test_growth_stops_at_a_bound_which_is_named(
    scene_with, autojump_clock, bound, capacity, memory_mb, reason
):
    async with scene_with(EAGER | {"max_memory_mb": bound}, copies=2, capacity=capacity) as scene:
        await sleep(400)
        assert scene.size.memory_mb == memory_mb
        assert reason in scene.blocked


async def test_a_database_grows_up_to_the_bound_that_its_owner_gave(scene_with, autojump_clock):
    async with scene_with(EAGER | {"max_memory_mb": 1400}, kind="database") as scene:
        await sleep(400)
        assert (scene.copies, scene.size.memory_mb) == (1, 1400)


async def test_a_copy_that_cannot_grow_in_place_is_replaced(scene_with, autojump_clock):
    async with scene_with(EAGER) as scene:
        scene.machine.resize_trouble = NeedsNewCopy()
        await sleep(30)
        assert [process.size.memory_mb for process in scene.machine.started] == [1000, 1500]


async def test_a_growth_that_fails_counts_as_one(scene_with, autojump_clock):
    async with scene_with(EAGER) as scene:
        scene.machine.resize_trouble = NotReady("the engine says no")
        await sleep(3000)
        assert [each.status for each in scene.operations] == ["failed", "failed"]


async def test_a_refusal_is_the_blocked_reason_and_is_asked_again_once_a_minute(
    scene_with, autojump_clock
):
    async with scene_with(REQUESTS) as scene:
        asked = []

        async def refuse(*arguments):
            asked.append(arguments)
            raise Refused("not today")

        scene.site.projects.ask = refuse
        scene.load(30, seconds=200)
        await sleep(100)
        assert len(asked) == 2
        assert scene.blocked.endswith("its request was refused: not today")
        del scene.site.projects.ask
        await sleep(30)
        assert scene.copies == 3


async def test_an_out_of_memory_kill_changes_nothing_and_its_evidence_dies_with_it(
    scene_with, autojump_clock
):
    async with scene_with(GROWTH) as scene:
        record = scene.site.projects.by_name["app"].record
        scene.use(memory_mb=999)
        for _ in range(4):
            await sleep(290)
            scene.machine.running[0].die()
        await sleep(290)
        assert scene.site.projects.store.operations("app") == []
        assert scene.site.projects.by_name["app"].record == record
        await sleep(30)
        assert scene.size.memory_mb == 1500


@pytest.mark.parametrize(
    ("figures", "growths"),
    [
        ({}, 1),
        ({"cooldown_seconds": 60}, 2),
        ({"cooldown_seconds": 60, "max_growths_an_hour": 3}, 3),
    ],
)
async def test_the_cooldown_and_the_growths_an_hour_are_settings(
    scene_with, autojump_clock, figures, growths
):
    async with scene_with(EAGER | figures) as scene:
        await sleep(290)
        assert len(scene.operations) == growths


@pytest.mark.parametrize(("figures", "growths"), [({}, 1), ({"probe_fresh_seconds": 3}, 0)])
async def test_a_probe_slower_than_probe_fresh_seconds_blocks(
    scene_with, autojump_clock, figures, growths
):
    async with scene_with(EAGER | figures) as scene:
        scene.machine.probe = lambda *_: sleep(4)
        await sleep(100)
        assert len(scene.operations) == growths


async def test_with_automation_off_it_is_sampled_on_request_and_never_changed(
    scene_with, autojump_clock
):
    async with scene_with(EAGER | {"enabled": False}) as scene:
        scene.use(cpu_millicores=1000, memory_mb=990)
        for _ in range(2):
            assert scene.observations == []
            scene.automation.sample("app")
            await trio.sleep(590)
            assert scene.observations[0].age_seconds <= 15
            assert (scene.blocked, scene.operations) == (None, [])
            await trio.sleep(20)
