import trio
from trio import sleep

from policyd.automation.pool import ObservationPool
from policyd.projects.requests import ScalingRequest
from tests.policyd.automation.scene import COPIES, SLEEPY, file

NAMES = [f"s{number}" for number in range(10)]


async def test_four_run_four_are_queued_one_for_a_resource_and_none_is_skipped(autojump_clock):
    pool, began = ObservationPool(), []

    async def ask(name):
        async def observe():
            began.append(name)
            await sleep(10)

        await pool.run(name, observe)

    async with trio.open_nursery() as nursery:
        for name in [*NAMES, "s0", "s5", "s9"]:
            nursery.start_soon(ask, name)
            await sleep(0.01)
        assert (began, pool._slots.statistics().tasks_waiting) == (NAMES[:4], 4)
    assert began == NAMES


def slow_down(machine, seconds):
    """The probes of NAMES. Gives those that are under way, and all that began."""
    running, began, probe = set(), [], machine.probe

    async def slow_probe(process, service):
        if process.name in NAMES:
            running.add(process.name)
            began.append((process.name, service.ready.timeout))
            try:
                await sleep(seconds)
            finally:
                running.remove(process.name)
        return await probe(process, service)

    machine.probe = slow_probe
    return running, began


async def test_slow_probes_delay_other_observations_and_skip_none(scene_with, autojump_clock):
    async with scene_with(COPIES, names=NAMES) as scene:
        running, began = slow_down(scene.machine, 20)
        await sleep(10)
        assert len(running) == 4
        await sleep(35)
        assert {name for name, _ in began} == set(NAMES)


async def test_the_policy_is_read_when_an_observation_runs_and_not_when_it_is_queued(
    scene_with, autojump_clock
):
    async with scene_with(COPIES, names=NAMES) as scene:
        running, began = slow_down(scene.machine, 20)
        await sleep(10)
        off, changed = [name for name in NAMES if name not in running][:2]
        settings = file(COPIES, names=NAMES)
        settings.services.update(file(COPIES | {"enabled": False}, names=[off]).services)
        settings.services.update(file(COPIES, names=[changed], ready={"timeout": 77}).services)
        await scene.site.declare(settings)
        await sleep(60)
        assert {each for each in began if each[0] in (off, changed)} == {(changed, 77)}


async def test_slow_probes_delay_no_wake_and_no_operation(scene_with, autojump_clock):
    async with scene_with(COPIES, names=NAMES) as scene:
        running, _ = slow_down(scene.machine, 80)
        settings, projects = file(COPIES, names=NAMES), scene.site.projects
        settings.services.update(file(COPIES, idle=SLEEPY).services)
        await scene.site.declare(settings)
        await sleep(10)
        with trio.fail_after(0.3):  # A start takes 0.1 s.
            assert (await scene.site.request()).whole
            revision = projects.by_name["app"].record.revision
            request = ScalingRequest(idempotency_key="k", expected_revision=revision, copies=2)
            await projects.finished("app", (await projects.ask("app", request, "owner")).id)
        assert len(running) == 4


async def test_observations_are_cancelled_and_joined_at_shutdown(scene_with, autojump_clock):
    async with scene_with(COPIES, names=NAMES) as scene:
        running, began = slow_down(scene.machine, 80)
        await sleep(10)
        await scene.site.kill_policyd()
        assert not running
        await sleep(200)
        assert len(began) == 4
