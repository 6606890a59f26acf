"""Operations on a machine whose spare room is lent to previews."""

import pytest
import trio

from policyd.lifecycle import verbs
from policyd.lifecycle.verbs import Refused
from policyd.store.projects import Status
from tests.policyd.lifecycle.world import SLEEPS, several, with_room
from tests.policyd.projects.asking import (
    ask,
    deploying,
    done,
    outcome,
    resizing,
    scaling,
    steady_traffic,
)

PREVIEW = {"tier": "preview", "memory_mb": 100}


def file(**keys):
    app = {"memory_mb": 100, "idle": {}, "scaling": {"singleton_schedules": True}} | keys
    return with_room(several(app=app, pr=PREVIEW), memory_mb=200)


async def test_scaling_out_takes_its_room_from_a_preview(autojump_clock, site_with):
    async with site_with(file()) as site:
        lent = (await site.request(to="pr")).served_by
        assert (await done(site, scaling(site, copies=2))).status is Status.SUCCEEDED
        assert lent.ended_at <= site.machine.started[-1].started_at
        with pytest.raises(Refused, match="there is no room: it needs 300 MiB"):
            await ask(site, scaling(site, copies=3))


async def test_a_copy_grows_only_once_the_room_is_free(autojump_clock, site_with):
    async with site_with(file()) as site:
        copy, reply = (await site.request()).served_by, site.gateway.request(15, "pr")
        await trio.sleep(1)
        growing = await ask(site, resizing(site, memory_mb=150))
        await trio.sleep(12)
        assert copy.size.memory_mb == 100
        assert (await outcome(site, growing)).status is Status.SUCCEEDED
        assert copy.size.memory_mb == 150 and reply.whole


async def test_a_resize_fails_and_is_undone_if_no_room_comes(autojump_clock, site_with):
    async with site_with(file()) as site:
        copy = (await site.request()).served_by
        site.gateway.request(3600, "pr")
        await trio.sleep(1)
        ended = await done(site, resizing(site, memory_mb=150))
        assert ended.status is Status.FAILED and "there is no room" in ended.message
        assert copy.size.memory_mb == site.app.settings.memory_mb == 100
        assert (await site.request(to="pr")).whole


@pytest.mark.parametrize("reply_seconds", [0.1, 3600])
async def test_a_release_overlaps_in_a_previews_room_or_else_swaps(
    autojump_clock, site_with, reply_seconds
):
    async with site_with(file()) as site:
        site.gateway.request(reply_seconds, "pr")
        async with steady_traffic(site):
            assert (await done(site, deploying(site))).status is Status.SUCCEEDED
        old, new = (process for process in site.machine.started if process.name == "app")
        assert (new.started_at < old.ended_at) == (reply_seconds < 1)


async def test_more_releases_at_once_than_fit_all_succeed(autojump_clock, site_with):
    names = [f"pr{n}" for n in range(10)]
    previews = with_room(several(**dict.fromkeys(names, PREVIEW)), memory_mb=200)
    async with site_with(previews, start_seconds=12) as site:
        again = with_room(
            several(**dict.fromkeys(names, PREVIEW | {"env": {"V": "2"}})), memory_mb=200
        )
        assert await site.declare(again) == []
        assert len(site.machine.started) == 10


async def test_a_sleeping_pool_reserves_what_it_was_scaled_to(autojump_clock, site_with):
    async with site_with(file(idle=SLEEPS | {"with_scaling": True})) as site:
        assert (await done(site, scaling(site, copies=2))).status is Status.SUCCEEDED
        with pytest.raises(Refused, match="waiting for room"):
            await verbs.wake(site.services.by_name["pr"])


async def test_previews_that_fill_the_machine_are_released_together_without_waiting(
    autojump_clock, site_with
):
    def previews(**keys):
        return with_room(several(a=PREVIEW | keys, b=PREVIEW | keys), memory_mb=200)

    async with site_with(previews()) as site:
        await site.request(to="a"), await site.request(to="b")
        with trio.fail_after(2):
            assert await site.declare(previews(env={"V": "2"})) == []


async def test_more_first_releases_at_once_than_fit_all_succeed(autojump_clock, site_with):
    new = dict.fromkeys("abcd", PREVIEW | {"release_command": ["exit", "0"]})
    async with site_with(with_room(several(), memory_mb=200), start_seconds=2) as site:
        assert await site.declare(with_room(several(**new), memory_mb=200)) == []


async def test_a_release_waits_for_the_room_that_another_has_only_for_its_trial(
    autojump_clock, site_with
):
    def both(app, pr):
        lender = {"memory_mb": 100, "idle": {}, "env": {"V": app}}
        return with_room(several(app=lender, pr=PREVIEW | {"env": {"V": pr}}), memory_mb=200)

    async with site_with(both("1", "1"), start_seconds=5) as site, trio.open_nursery() as nursery:
        await site.request()
        nursery.start_soon(site.declare, both("2", "1"))
        await trio.sleep(1)
        assert await site.declare(both("2", "2")) == []
