"""The cause, the outcome and the phases of a wake."""

import pytest
import trio
from pytest import approx

from policyd.lifecycle import verbs
from policyd.runtimes.interface import StartFailed
from protocols.control import Activity, Call, Release, Report
from tests.policyd.history.scene import open_scene
from tests.policyd.lifecycle.world import SLEEPS, settings, several, with_room
from tests.policyd.projects.asking import deploying, done

MODEL = {"resources": {"gpu": 1}, "reserve": False}
FREEZES = SLEEPS | {"mode": "freeze"}


def report(scene, **fields):
    """As from a gateway whose requests have a method and a path."""
    epoch = scene.site.gateway.gates.by_service["app"].report().epoch
    scene.site.roster.hear("g0", Activity((Report("app", epoch, **fields),)))


async def test_the_phases_are_the_delays_and_add_up_to_the_clients_wait(autojump_clock, journal):
    file = several(app=MODEL | {"depends_on": ["db"]}, db={}, rival=MODEL)
    machine = {"launch_seconds": 0.5, "start_seconds": 1, "exit_seconds": 2}
    async with open_scene(journal, with_room(file, resources={"gpu": 1}), **machine) as scene:
        await scene.site.request(to="rival")
        await trio.sleep(30)
        request = await scene.site.request(seconds=0)
        (wake,), (of_db,) = scene.wakes(), scene.wakes("db")
        delays = {"admission": 2, "dependencies": 1.5, "start": 0.5, "readiness": 1}
        assert wake.phases == approx(delays, abs=0.03)
        assert wake.seconds == approx(request.ended_at - request.began_at, abs=0.003)
        assert (wake.cause.kind, wake.outcome, wake.thawed) == ("traffic", "ready", False)
        assert str(of_db.cause) == "app, which was woken by traffic"
        assert of_db.seconds == approx(1.5, abs=0.03)


async def test_it_begins_when_its_call_came_and_ends_with_the_slowest_release(
    autojump_clock, journal
):
    async with open_scene(journal, settings()) as scene:
        came_at = scene.site.wall_clock() - 3
        report(scene, held=1, cause=Call("10.0.0.7", "GET", "/up", "Robot/2", seconds=3))
        await trio.sleep(0.2)
        epoch = scene.site.roster.epoch("app")
        for of_pool, seconds in ((epoch, 0.04), (epoch, 0.01), (epoch + 1, 9)):
            report(scene, release=Release(of_pool, 1, seconds))
        await trio.sleep(5)
        ((_, wake),) = scene.told
        assert scene.wakes() == [wake]
        assert str(wake.cause) == "GET /up from 10.0.0.7 (Robot/2)"
        assert wake.at == approx(came_at, abs=0.001)
        delays = {"admission": 3, "dependencies": 0, "start": 0, "readiness": 0.1, "release": 0.04}
        assert wake.phases == approx(delays, abs=0.003)


async def test_one_that_is_under_way_shows_how_far_it_has_come(autojump_clock, journal):
    async with open_scene(journal, settings(), launch_seconds=1, start_seconds=10) as scene:
        scene.site.gateway.request()
        await trio.sleep(0.5)
        assert "readiness" not in scene.wakes()[0].phases
        await trio.sleep(3.5)
        (wake,) = scene.wakes()
        assert (wake.outcome, wake.phases["readiness"]) == ("under_way", approx(3, abs=0.01))
        await trio.sleep(20)
        assert scene.wakes()[0].seconds == approx(11, abs=0.2)


async def test_a_thaw_is_a_wake_of_its_own(autojump_clock, journal):
    async with open_scene(journal, settings(FREEZES)) as scene:
        await scene.site.request()
        await trio.sleep(100)
        await scene.site.request()
        thaw, start = scene.wakes()
        assert (thaw.thawed, thaw.seconds, thaw.slept_at) == (True, approx(0, abs=0.003), None)
        assert (start.thawed, start.slept_at - start.at) == (False, approx(60.1, abs=0.1))


async def test_a_thaw_that_fails_goes_on_as_a_start(autojump_clock, journal):
    async with open_scene(journal, settings(FREEZES)) as scene:
        await scene.site.request()
        await trio.sleep(100)
        scene.machine.running[0].healthy = False
        request = await scene.site.request(seconds=0)
        wake, _ = scene.wakes()
        assert (wake.outcome, wake.thawed) == ("ready", False)
        assert wake.seconds == approx(request.ended_at - request.began_at, abs=0.003)


async def test_a_failure_is_recorded_with_its_reason_for_the_dependant_too(autojump_clock, journal):
    file = several(app={"depends_on": ["db"]}, db={})
    async with open_scene(journal, file, crashes="db") as scene:
        await scene.site.request()
        await trio.sleep(100)
        (wake,), (of_db,) = scene.wakes(), scene.wakes("db")
        assert (of_db.outcome, of_db.reason) == ("failed", "exited with code 3")
        assert (wake.outcome, wake.obstructed) == ("failed", True)
        assert wake.reason == "it depends on db, which has failed (exited with code 3)"
        assert scene.spans() == scene.spans("db") == []


async def test_a_start_that_cannot_even_be_planned_is_a_failed_wake(autojump_clock, journal):
    def plan(*_):
        raise StartFailed("no port is free")

    async with open_scene(journal, settings(), plan=plan) as scene:
        await scene.site.request()
        assert [(w.outcome, w.reason) for w in scene.wakes()] == [("failed", "no port is free")]


async def test_it_is_abandoned_when_nobody_waits_for_room_any_more(autojump_clock, journal):
    file = with_room(several(app=MODEL, rival=MODEL), resources={"gpu": 1})
    async with open_scene(journal, file) as scene:
        rival = scene.site.services.by_name["rival"]
        with verbs.holding(rival):
            await verbs.wake(rival)
            request = scene.site.gateway.request()
            await trio.sleep(1)
            assert rival.world.turns.in_the_way_of(scene.site.app) == ["rival"]
            await request.outcome()
            await trio.sleep(1)
        (wake,) = scene.wakes()
        assert (wake.outcome, wake.phases) == ("abandoned", {"admission": approx(30, abs=0.1)})


async def test_a_stop_abandons_it(autojump_clock, journal):
    async with open_scene(journal, settings(), start_seconds=10) as scene:
        scene.site.gateway.request()
        await trio.sleep(1)
        await verbs.stop(scene.site.app)
        (wake,) = scene.wakes()
        assert (wake.outcome, wake.seconds) == ("abandoned", approx(1, abs=0.01))


async def test_a_command_is_named_with_whoever_gave_it(autojump_clock, journal):
    async with open_scene(journal, settings()) as scene:
        for verb in ("wake", "restart"):
            with scene.history.commanded("app", verb, "the operator"):
                await getattr(verbs, verb)(scene.site.app)
        await verbs.sleep(scene.site.app)
        with scene.history.commanded("app", "hold", "token ci"), verbs.holding(scene.site.app):
            await verbs.wake(scene.site.app)
        await verbs.sleep(scene.site.app)
        await scene.site.request()
        assert [str(wake.cause) for wake in scene.wakes()] == [
            "traffic",
            "a `hold` command from token ci",
            "a `restart` command from the operator",
            "a `wake` command from the operator",
        ]


@pytest.mark.parametrize(
    ("idle", "cause"),
    [
        ({}, "Wakegate, since it never sleeps"),
        (SLEEPS | {"awake_during": "Mon-Sun 00:00-24:00 UTC"}, "its hours (idle.awake_during)"),
    ],
)
async def test_a_standing_need_is_the_cause_and_later_the_loss_of_a_copy(
    autojump_clock, journal, idle, cause
):
    async with open_scene(journal, settings(idle)) as scene:
        await trio.sleep(30)
        scene.machine.running[0].die()
        await trio.sleep(30)
        assert [str(wake.cause) for wake in scene.wakes()] == ["the loss of its last copy", cause]


async def test_a_deploy_wakes_a_sleeping_service_only_for_its_trial(autojump_clock, journal):
    async with open_scene(journal, settings()) as scene:
        await done(scene.site, deploying(scene.site, env={"V": "2"}))
        await trio.sleep(5)
        (wake,) = scene.wakes()
        assert (str(wake.cause), wake.outcome) == ("a new release from a test", "ready")
        assert wake.slept_at
        await done(scene.site, deploying(scene.site, env={"BROKEN": "1"}))
        failed, _ = scene.wakes()
        assert failed.reason == "its new copy exited with code 3"


async def test_of_a_start_that_an_earlier_policyd_began_only_the_rest_is_known(
    autojump_clock, journal
):
    async with open_scene(journal, settings(), start_seconds=10) as scene:
        scene.site.gateway.request()
        await trio.sleep(4)
        await scene.crash()
        await scene.restart()
        await trio.sleep(10)
        (wake,) = scene.wakes()
        assert str(wake.cause) == "something before policyd restarted"
        assert wake.seconds == wake.phases["readiness"] == approx(6, abs=0.2)


async def test_somebody_else_may_start_it(autojump_clock, journal):
    async with open_scene(journal, settings(), shared=True) as scene:
        scene.machine.start_behind_our_back("app")
        await trio.sleep(1)
        assert [str(wake.cause) for wake in scene.wakes()] == ["somebody else, outside Wakegate"]
