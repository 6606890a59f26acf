import pytest
import trio
from msgspec.structs import replace

from policyd.lifecycle import verbs
from policyd.lifecycle.phases import Phase
from policyd.lifecycle.verbs import Refused
from policyd.runtimes.interface import StartFailed
from policyd.settings import CapacitySettings
from tests.policyd.lifecycle.world import SLEEPS, settings, several, with_room
from tests.policyd.projects.asking import (
    ask,
    deploying,
    done,
    outcome,
    pool,
    project,
    resizing,
    scaling,
    steady_traffic,
    versions,
)

ONE, TWO, BROKEN = {"V": "1"}, {"V": "2"}, {"V": "3", "BROKEN": "yes"}
MIGRATES, FAILS = {"release_command": ["exit", "0"]}, {"release_command": ["exit", "1"]}


def served(requests):
    return [request.served_by.service.env["V"] for request in requests if request.served_by]


async def test_the_pool_switches_in_one_step_and_holds_nothing(autojump_clock, site_with):
    async with site_with(pool(env=ONE)) as site:
        await trio.sleep(1)
        async with steady_traffic(site) as requests:
            assert await site.declare(pool(env=TWO)) == []
            assert versions(site) == [("2", 0), ("2", 1), ("2", 2)]
        assert served(requests) == sorted(served(requests)) and set(served(requests)) == {"1", "2"}
        assert not any(request.held_since for request in requests)


async def test_no_new_copy_serves_until_all_are_ready(autojump_clock, site_with):
    async with site_with(pool(env=ONE)) as site, steady_traffic(site) as requests:
        operation = await ask(site, deploying(site, env=TWO))
        await trio.sleep(0.05)
        site.machine.started[5].healthy = False
        await trio.sleep(20)
        assert set(served(requests)) == {"1"} and "a new release has been starting" in site.why
        site.machine.started[5].healthy = True
        assert (await outcome(site, operation)).status == "succeeded"


@pytest.mark.parametrize("keys", [{}, {"port": 8000}])
async def test_the_old_release_serves_on_after_a_failure_and_is_the_one_that_restarts(
    autojump_clock, site_with, keys
):
    broken = settings({}, env=BROKEN, **keys)
    async with site_with(settings({}, env=ONE, **keys)) as site:
        async with steady_traffic(site):
            [failure] = await site.declare(broken)
        assert failure == "app's release failed: a new copy exited with code 3"
        assert "a new copy exited" in project(site).warning and versions(site) == [("1", 0)]
        await site.kill_policyd()
        site.machine.running[0].die()
        tried = sum("BROKEN" in process.service.env for process in site.machine.started)
        await site.start_policyd(broken)
        await trio.sleep(60)
        assert versions(site) == [("1", 0)]
        assert await site.declare(broken) == [failure]
        assert sum("BROKEN" in p.service.env for p in site.machine.started) == tried + 1
        assert await site.declare(settings({}, env=TWO, **keys)) == []
        assert versions(site) == [("2", 0)] and not project(site).warning


async def test_routes_and_access_change_though_the_release_fails(autojump_clock, site_with):
    async with site_with(settings({}, env=ONE)) as site:
        await trio.sleep(1)
        await site.declare(settings({}, env=BROKEN, access={"allow": []}, memory_mb=10))
        now = site.app.settings
        assert (now.access.allow, now.env, now.memory_mb) == ((), ONE, None)


async def test_it_can_be_scaled_while_the_files_release_is_failed(autojump_clock, site_with):
    async with site_with(pool(1, env=ONE)) as site:
        await trio.sleep(1)
        await site.declare(pool(1, env=BROKEN))
        assert (await done(site, scaling(site, copies=2))).status == "succeeded"
        assert (await done(site, resizing(site, memory_mb=64))).status == "succeeded"
        assert versions(site) == [("1", 0), ("1", 1)]
        await site.declare(pool(1, env=TWO))
        assert [(p.service.env, p.size.memory_mb) for p in site.machine.running] == [(TWO, 64)] * 2


@pytest.mark.parametrize(
    "keys", [{"port": 8000}, {"stateless": False}, {"kind": "database"}, {"memory_mb": 100}]
)
async def test_copies_that_cannot_overlap_swap_with_traffic_held(autojump_clock, site_with, keys):
    def file(env):
        small = {"capacity": CapacitySettings(memory_mb=150)}
        return settings({}, env=env, **keys).model_copy(update=small)

    async with site_with(file(ONE)) as site, steady_traffic(site):
        assert await site.declare(file(TWO)) == []
        old, new = site.machine.started
        assert new.started_at >= old.ended_at


async def test_the_copies_of_an_interrupted_trial_are_no_reason_to_swap(autojump_clock, site_with):
    file = with_room(pool(1, env=ONE, memory_mb=60), memory_mb=128)
    async with site_with(file) as site, steady_traffic(site):
        operation = await ask(site, deploying(site, env=TWO))
        await trio.sleep(0.05)
        await site.kill_policyd()
        await site.start_policyd(file)
        assert (await outcome(site, operation)).status == "succeeded"
        old, _, new = site.machine.started
        assert new.started_at < old.signalled_at


async def test_a_sleeping_service_is_tried_and_sleeps_again(autojump_clock, site_with):
    async with site_with(settings(env=ONE)) as site:
        assert await site.declare(settings(env=BROKEN)) != []
        assert await site.declare(settings(env=TWO)) == []
        assert site.state == "asleep" and not site.machine.running
        assert served([await site.request()]) == ["2"]
        await trio.sleep(61)
        assert site.state == "asleep"


async def test_a_request_during_the_trial_of_a_sleeping_service_is_served(
    autojump_clock, site_with
):
    async with site_with(settings(env=ONE), start_seconds=5) as site:
        operation = await ask(site, deploying(site, env=BROKEN))
        request = site.gateway.request()
        assert (await outcome(site, operation)).status == "failed"
        assert served([await request.outcome()]) == ["1"]


async def test_a_stopped_service_takes_the_release_and_stays_stopped(autojump_clock, site_with):
    async with site_with(settings({}, env=ONE)) as site:
        await verbs.stop(site.app)
        assert (await done(site, deploying(site, env=TWO))).status == "succeeded"
        assert not site.machine.running
        await verbs.start(site.app)
        assert versions(site) == [("2", 0)]


async def test_a_failing_release_is_not_kept_over_the_mend_of_it(autojump_clock, site_with):
    async with site_with(settings({}, env=BROKEN)) as site:
        await trio.sleep(5)
        assert await site.declare(settings({}, env=BROKEN | TWO)) != []
        assert site.app.settings.env["V"] == "2"


async def test_a_deploy_outlasts_reloads_and_restarts_and_a_failed_one_leaves_nothing(
    autojump_clock, site_with
):
    file = pool(2, env=ONE)
    async with site_with(file) as site:
        assert (await done(site, deploying(site, env=TWO))).status == "succeeded"
        assert (await done(site, deploying(site, env=BROKEN))).status == "failed"
        running = site.machine.running
        await site.declare(file)
        await site.kill_policyd()
        await site.start_policyd(file)
        await trio.sleep(5)
        assert site.machine.running == running and site.app.settings.env == TWO
        assert "yes" not in str(site.projects.store.operations("app"))
        await done(site, deploying(site))
        assert not set(site.machine.running) & set(running)


async def test_the_release_command_runs_once_before_any_copy(autojump_clock, site_with):
    async with site_with(pool(env=ONE, **MIGRATES)) as site:
        assert (await site.request()).whole
        await site.declare(pool(env=TWO, **MIGRATES))
        await done(site, scaling(site, copies=4))
        await verbs.restart(site.app)
        await site.kill_policyd()
        await site.start_policyd(pool(env=TWO, **MIGRATES))
        await trio.sleep(5)
        first, second = site.machine.jobs.values()
        for process in site.machine.started:
            assert process.started_at >= (first if process.service.env == ONE else second).ends_at


async def test_a_release_skips_the_pause_of_a_dependency_that_has_failed(autojump_clock, site_with):
    def file(env):
        return several(app={"depends_on": ["db"], "env": env}, db={})

    async with site_with(file(ONE), crashes="db") as site:
        assert (await site.request()).refused
        site.machine.crashes = False
        assert await site.declare(file(TWO)) == []


async def test_the_release_command_has_its_dependencies_awake(autojump_clock, site_with):
    async with site_with(several(app={"depends_on": ["db"], **MIGRATES}, db={})) as site:
        await trio.sleep(0.5)
        [db] = site.machine.running
        assert db.name == "db" and db.ready and site.machine.jobs


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (FAILS, "its release command exited with code 1: done"),
        (MIGRATES | {"release_seconds": 0.5}, "its release command was killed after 0.5 s"),
    ],
)
async def test_a_failed_release_command_starts_no_copy(autojump_clock, site_with, keys, words):
    async with site_with(pool(1, env=ONE)) as site, steady_traffic(site):
        assert await site.declare(pool(1, env=TWO, **keys)) == [f"app's release failed: {words}"]
        assert len(site.machine.started) == 1


async def test_a_command_of_unknown_outcome_is_waited_out_and_not_run_again(
    autojump_clock, site_with
):
    new = pool(1, env=TWO, **MIGRATES)
    async with site_with(pool(1, env=ONE), job_seconds=60) as site, trio.open_nursery() as nursery:
        nursery.start_soon(site.declare, new)
        await trio.sleep(10)
        await site.kill_policyd()
        await site.start_policyd(new)
        operation = project(site).operation
        assert operation.status == "unknown"
        with pytest.raises(Refused, match="is unknown"):
            await ask(site, deploying(site))
        assert "its outcome is not known" in (await outcome(site, operation)).message
        await site.kill_policyd()
        await site.start_policyd(new)
        await trio.sleep(600)
        assert len(site.machine.jobs) == 1 and versions(site) == [("1", 0)]
        assert (await done(site, deploying(site))).status == "succeeded"
        nursery.cancel_scope.cancel()


async def test_a_cancel_lets_the_command_finish_and_starts_nothing(autojump_clock, site_with):
    async with site_with(pool(1, env=ONE, **MIGRATES)) as site:
        await trio.sleep(5)
        site.machine.job_seconds = 60
        operation = await ask(site, deploying(site, env=TWO))
        await trio.sleep(1)
        await site.projects.cancel("app", operation.id, "somebody")
        assert trio.current_time() >= site.machine.jobs[operation.id].ends_at
        assert (await outcome(site, operation)).status == "cancelled"
        assert len(site.machine.started) == 1 and not site.app.facts.trial


async def test_a_newer_file_takes_over_from_a_release_that_hangs(autojump_clock, site_with):
    async with site_with(pool(1, env=ONE)) as site, trio.open_nursery() as nursery:
        await trio.sleep(1)
        nursery.start_soon(site.declare, pool(1, env={"V": "hangs"}))
        await trio.sleep(0.05)
        site.machine.started[1].healthy, began = False, trio.current_time()
        assert await site.declare(pool(1, env=TWO)) == []
        assert versions(site) == [("2", 0)] and trio.current_time() - began < 1
        assert [each.superseded for each in site.projects.store.operations("app")] == [False, True]


@pytest.mark.parametrize("cancelled_first", [False, True])
async def test_a_release_that_somebody_cancels_does_not_count_as_superseded(
    autojump_clock, site_with, cancelled_first
):
    async with site_with(pool(1, env=ONE, **MIGRATES)) as site, trio.open_nursery() as nursery:
        await trio.sleep(60)
        operation = await ask(site, deploying(site))
        await project(site).changed.until(lambda: project(site).operation.step == "command")
        steps = [
            (site.declare, pool(1, env=TWO, **MIGRATES)),
            (site.projects.cancel, "app", operation.id, "a test"),
        ]
        for step in steps[::-1] if cancelled_first else steps:
            nursery.start_soon(*step)
            await trio.sleep(0.001)
        assert not site.projects.store.operation("app", operation.id).finished
        ended = await outcome(site, operation)
        assert (ended.message, ended.superseded) == ("by a test", False)


async def test_a_release_that_is_removed_on_trial_and_put_back_waits_for_its_own_copies(
    autojump_clock, site_with
):
    async with site_with(pool(2, env=ONE)) as site, trio.open_nursery() as nursery:
        await trio.sleep(1)
        nursery.start_soon(site.declare, pool(2, env=TWO))
        await trio.sleep(0.05)
        for process in site.machine.running[:2]:
            process.die()
        site.machine.exit_seconds = 5
        nursery.start_soon(site.declare, several())
        await trio.sleep(0.01)
        assert await site.declare(pool(2, env=TWO)) == []
        assert versions(site) == [("2", 0), ("2", 1)]


@pytest.mark.parametrize("change", [{"copies": 2}, {"env": TWO}])
async def test_an_operation_that_was_about_to_go_on_ends_with_its_project(
    autojump_clock, site_with, caplog, change
):
    async with site_with(pool(1, env=ONE)) as site:
        await trio.sleep(1)
        await ask(site, (scaling if "copies" in change else deploying)(site, **change))
        await trio.sleep(0.05)
        # Its task is woken, by a ready copy or a failure, but has not run when the project goes.
        list(site.app.copies.values())[-1].move(Phase.READY)
        site.app.facts.note_failed_start("exited", trio.current_time())
        site.app.rested.ring()
        assert await site.declare(several()) == []
        assert not site.machine.running and not any(each.exc_info for each in caplog.records)


async def test_what_cannot_be_prepared_takes_nothing_down(autojump_clock, site_with):
    async with site_with(settings({}, env=ONE, port=8000)) as site, steady_traffic(site):
        site.machine.trouble = StartFailed("there is no such image")
        assert (await done(site, deploying(site))).message == "there is no such image"
        assert len(site.machine.started) == 1


async def test_a_release_that_may_not_sleep_does_not_for_a_failed_one_that_may(
    autojump_clock, site_with
):
    async with site_with(settings({}, env=ONE, stateless=False)) as site:
        await trio.sleep(1)
        assert await site.declare(settings(SLEEPS, env=BROKEN))
        await trio.sleep(600)
        assert site.state == "awake" and versions(site) == [("1", 0)]


@pytest.mark.parametrize(
    "files",
    [
        [{"env": ONE}, {"env": TWO, **FAILS}, {"env": TWO, **MIGRATES}],
        [{"env": ONE}, {"env": TWO, **MIGRATES}, {"env": TWO, "memory_mb": 64, **MIGRATES}],
        [{"env": version, **MIGRATES} for version in (ONE, TWO, ONE, TWO)],
    ],
)
async def test_the_last_of_several_quick_edits_is_what_ends_up_running(
    autojump_clock, site_with, files
):
    first, *between, last = (pool(1, **keys) for keys in files)
    async with site_with(first, job_seconds=10) as site, trio.open_nursery() as nursery:
        await trio.sleep(20)
        for file in between:
            nursery.start_soon(site.declare, file)
            await trio.sleep(1)
        assert "its release command is running" in site.why
        assert await site.declare(last) == []
        [process] = site.machine.running
        assert (process.service.env, process.size) == (TWO, last.services["app"].size)


@pytest.mark.parametrize("by", ["cancel", "removal", "removal while policyd is down"])
async def test_a_release_command_that_hangs_can_be_ended(autojump_clock, site_with, by):
    async with site_with(pool(1, **MIGRATES)) as site:
        await trio.sleep(5)
        site.machine.job_seconds = 1000
        operation = await ask(site, deploying(site))
        await trio.sleep(1)
        if by == "cancel":
            await site.projects.cancel("app", operation.id, "somebody", kill=True)
            assert (await outcome(site, operation)).status == "cancelled"
        elif by == "removal":
            await site.declare(several())
        else:
            await site.kill_policyd()
            await site.start_policyd(several())
        assert site.machine.jobs[operation.id].ends_at <= trio.current_time()


async def test_an_edit_while_policyd_is_down_runs_no_command_after_one_of_unknown_outcome(
    autojump_clock, site_with
):
    async with site_with(pool(1, env=ONE, **MIGRATES)) as site:
        await trio.sleep(5)
        await ask(site, deploying(site))
        await trio.sleep(0.5)
        await site.kill_policyd()
        await site.start_policyd(pool(1, env=TWO, **MIGRATES))
        await trio.sleep(600)
        assert len(site.machine.jobs) == 2 and "not known" in project(site).warning


async def test_a_stored_release_that_is_no_longer_allowed_gives_way(autojump_clock, site_with):
    async with site_with(pool(1, env=ONE)) as site:
        record, store = project(site).record, site.projects.store
        await site.kill_policyd()
        store.save("app", replace(record, release=record.release | {"stop_seconds": -1}))
        await site.start_policyd(pool(1, env=TWO))
        assert served([await site.request()]) == ["2"]


CHANGES = {
    "scale out": (lambda site: scaling(site, copies=4), [("1", n) for n in range(4)]),
    "scale in": (lambda site: scaling(site, copies=1), [("1", 0)]),
    "resize": (lambda site: resizing(site, memory_mb=64), [("1", 0), ("1", 1)]),
    "deploy": (lambda site: deploying(site, env=TWO), [("2", 0), ("2", 1)]),
    "broken deploy": (lambda site: deploying(site, env=BROKEN), [("1", 0), ("1", 1)]),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("room", [1000, 128])
async def test_a_kill_at_any_moment_leaks_and_doubles_nothing(
    autojump_clock, site_with, change, room
):
    request, expected = CHANGES[change]
    capacity = {"capacity": CapacitySettings(memory_mb=room)}
    file = pool(2, env=ONE, memory_mb=32 if change == "scale out" else 60, **MIGRATES)
    file = file.model_copy(update=capacity)
    for moment in range(0, 1000, 37):
        async with site_with(file, job_seconds=0.1) as site:
            await trio.sleep(2)
            async with steady_traffic(site):
                operation = await ask(site, request(site))
                await trio.sleep(moment / 1000)
                await site.kill_policyd()
                await site.start_policyd(file)
                operation = await outcome(site, operation)
            unknown = "not known" in operation.message
            assert (operation.status == "failed") == (unknown or change == "broken deploy")
            assert versions(site) == ([("1", 0), ("1", 1)] if unknown else expected), moment
            assert all(process.size == site.app.settings.size for process in site.machine.running)
            assert (
                len(site.app.copies) == len(site.app.world.journal.copies()) == len(versions(site))
            )
            await site.declare(several())
