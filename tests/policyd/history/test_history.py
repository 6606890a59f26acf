"""What is kept of wakes and of awake time, and for how long."""

import pytest
import trio
from pytest import approx

from policyd.history import archive
from policyd.history.history import HEARTBEAT_SECONDS
from policyd.history.track import DAY, MAX_SPANS
from policyd.lifecycle import verbs
from policyd.store import history as store
from tests.policyd.history.scene import open_scene
from tests.policyd.lifecycle.world import settings, several


async def flap(scene, times):
    for _ in range(times):
        await verbs.wake(scene.site.app)
        await trio.sleep(0.4)
        await verbs.sleep(scene.site.app)
        await trio.sleep(0.4)


async def test_nothing_is_written_during_a_wake_or_while_all_sleep(autojump_clock, journal):
    async with open_scene(journal, settings()) as scene:
        await trio.sleep(5)
        await scene.site.request()
        await trio.sleep(0.5)
        assert (scene.stored(), scene.told) == (0, [])
        await trio.sleep(100)
        assert scene.stored() == len(scene.told) == 1
        writes = scene.writes()
        await trio.sleep(DAY)
        assert scene.writes() == writes


async def test_it_outlasts_a_restart_and_the_time_between_is_unknown(autojump_clock, journal):
    async with open_scene(journal, settings()) as scene:
        await scene.site.request()
        await trio.sleep(0.1)
        (wake,), spans, left_at = scene.wakes(), scene.spans(), scene.site.wall_clock()
        await scene.site.kill_policyd()
        await trio.sleep(20)
        await scene.restart()
        await trio.sleep(100)
        (after,), ((began, ended),) = scene.wakes(), scene.spans()
        assert (after.id, after.phases, began) == (wake.id, wake.phases, spans[0][0])
        assert after.slept_at == approx(ended, abs=0.01) == approx(left_at + 80, abs=0.2)
        (gap,) = scene.history.archive.presence.gaps(began, ended)
        assert gap == approx((left_at, left_at + 20), abs=0.1)


async def test_a_copy_that_died_unseen_was_awake_until_policyd_was_last_seen(
    autojump_clock, journal
):
    async with open_scene(journal, settings({})) as scene:
        await trio.sleep(1000)
        crashed_at = scene.site.wall_clock()
        await scene.crash()
        scene.machine.running[0].die()
        await trio.sleep(500)
        await scene.restart()
        await trio.sleep(5)
        (_, ended), (again, _) = scene.spans()
        assert crashed_at - HEARTBEAT_SECONDS - 2 <= ended <= crashed_at
        assert again == approx(crashed_at + 500.1, abs=0.1)
        assert [wake.outcome for wake in scene.wakes()] == ["ready", "ready"]


async def test_a_flapping_service_stays_within_bounds_and_spares_the_others(
    autojump_clock, journal
):
    async with open_scene(journal, several(app={}, calm={}), start_seconds=0) as scene:
        await scene.site.request(to="calm")
        await flap(scene, MAX_SPANS + 10)
        await trio.sleep(5)
        assert len(scene.wakes()) == scene.stored() - 1 == store.MAX_WAKES_EACH
        assert (len(scene.spans()), len(scene.wakes("calm"))) == (MAX_SPANS, 1)
        assert len(scene.told) == MAX_SPANS + 11


async def test_the_oldest_go_when_there_are_too_many_in_all_or_after_a_week(
    autojump_clock, journal, monkeypatch
):
    monkeypatch.setattr(store, "MAX_WAKES", 3)
    async with open_scene(journal, several(app={}, other={})) as scene:
        await flap(scene, 4)
        latest = scene.wakes()[:2]
        await trio.sleep(archive.PRUNE_SECONDS)
        await scene.site.request(to="other")
        await trio.sleep(5)
        assert scene.wakes() == latest
        await trio.sleep(8 * DAY)
        assert scene.wakes() == []
        await flap(scene, 1)
        await trio.sleep(5)
        assert scene.stored() == len(scene.spans()) == 1


async def test_a_full_disk_harms_no_wake_and_the_latest_are_stored_later(
    autojump_clock, journal, caplog
):
    async with open_scene(journal, settings()) as scene:
        journal.run(
            "CREATE TRIGGER full BEFORE INSERT ON wakes BEGIN SELECT raise(FAIL, 'full'); END"
        )
        await flap(scene, 12)
        await trio.sleep(5)
        kept = scene.wakes()
        assert [wake.outcome for wake in kept] == ["ready"] * archive.MAX_UNWRITTEN_WAKES
        journal.run("DROP TRIGGER full")
        await trio.sleep(HEARTBEAT_SECONDS + 5)
        await scene.crash()
        await scene.restart()
        assert (scene.wakes(), len(scene.spans())) == (kept, 12)
        assert caplog.text.count("the history of wakes") == 2  # The other is of the crash.


@pytest.mark.parametrize("disk_is_full", [False, True])
async def test_a_new_project_sees_nothing_of_one_that_had_its_name(
    autojump_clock, journal, disk_is_full
):
    async with open_scene(journal, settings()) as scene:
        await flap(scene, 3)
        await scene.site.request()
        scene.fill_disk(disk_is_full)
        await scene.site.declare(several(other={}))
        await scene.site.declare(settings())
        assert scene.wakes() == scene.spans() == []
        scene.fill_disk(False)
        await trio.sleep(HEARTBEAT_SECONDS + 5)
        assert (scene.wakes(), scene.spans(), scene.stored()) == ([], [], 0)


async def test_that_of_a_service_removed_while_policyd_was_away_goes_too(autojump_clock, journal):
    async with open_scene(journal, settings()) as scene:
        await flap(scene, 1)
        await scene.site.kill_policyd()
        assert scene.stored() == 1
        scene.settings = several(other={})
        await scene.restart()
        await scene.site.declare(settings())
        await trio.sleep(5)
        assert (scene.wakes(), scene.stored()) == ([], 0)
