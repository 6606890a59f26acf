import os
import signal
import time

import pytest
import trio

from policyd.runtimes.containers import existing
from policyd.runtimes.containers.switch import AFTERMATH_SECONDS
from policyd.runtimes.interface import StartFailed, Unavailable

SLEEPS = {"enabled": True}


async def test_a_missing_container_is_named_with_the_nearest_and_the_likely_cause(docker, rig):
    await docker.cli("create", "--name=shop_blog_1", "web:1")
    with pytest.raises(StartFailed, match=r"named blog \(did you mean shop_blog_1\?\).* prune"):
        await docker.prepare(rig.service(container="blog", port=8080))


async def test_a_container_that_is_recreated_after_the_plan_is_waited_for(
    yard, rig, nursery, monkeypatch
):
    monkeypatch.setattr(existing, "RECREATION_SECONDS", 30)  # The engine's command may be slow.
    service = await yard.existing()
    await yard.prepare(service)
    copy = rig.plan(service)
    await yard.cli("rm", "blog")
    nursery.start_soon(yard.existing)
    await copy.start()
    await rig.located(copy)
    assert copy.describe()["container_id"] == yard.inspect()["Id"][:12]


async def test_one_that_would_vanish_may_not_sleep_by_stopping(yard, rig):
    await yard.prepare(await yard.existing("--rm"))
    frozen = SLEEPS | {"mode": "freeze"}
    await yard.prepare(rig.service(container="blog", port=8080, idle=frozen))
    for idle in (SLEEPS, frozen | {"stop_after": 1}):
        with pytest.raises(StartFailed, match="--rm"):
            await yard.prepare(rig.service(container="blog", port=8080, idle=idle))


async def test_one_that_can_write_to_a_volume_sleeps_only_if_stateful(yard, rig):
    service = await yard.existing("-v=/etc:/config:ro", "--tmpfs=/tmp", idle=SLEEPS)
    await yard.prepare(service)
    for volume in ("data:/data", f"{rig.folder}:/data"):
        await yard.cli("rm", "blog")
        await yard.existing(f"-v={volume}")
        with pytest.raises(StartFailed, match=r"volume at /data; .* idle\.stateful = true"):
            await yard.prepare(service)
    await yard.prepare(rig.service(container="blog", port=8080, idle=SLEEPS | {"stateful": True}))


async def test_it_is_stopped_with_its_own_signal_and_time_and_is_kept(yard):
    script = "trap 'echo asked' USR1; httpd -p 8080; while :; do sleep 0.05; done"
    options = "--stop-signal=SIGUSR1", "--stop-timeout=1"
    copy = await yard.ready(await yard.existing(*options, script=script))
    await copy.stop()
    assert "asked" in await yard.cli("logs", "blog")
    assert yard.inspect()["State"]["ExitCode"] == 137


async def test_a_start_that_the_engine_refuses_is_explained(yard):
    await yard.cli("create", "--name=blog", "web:1", "no-such-program")
    with pytest.raises(StartFailed, match=r"could not be started: .*no-such-program"):
        await yard.start(yard.rig.service(container="blog", port=8080))


async def test_an_ending_quotes_the_last_line_of_this_run_only(yard):
    script = "[ -e /again ] && exit 4; touch /again; echo one; echo two; exit 3"
    service = await yard.existing("--tty", script=script)
    assert await yard.ending(await yard.start(service)) == "exited with code 3: two"
    assert await yard.ending(await yard.start(service)) == "exited with code 4"


async def test_running_out_of_memory_is_named(docker, rig):
    # The engine learns of the shortage and of the exit by different ways, so each is waited for.
    traps = "trap 'tail /dev/zero' USR1; trap 'exit 137' USR2"
    script = f"{traps}; httpd -p 8080; while :; do sleep 0.05; done"
    service = await docker.existing("--memory=16m", "--memory-swap=16m", script=script)
    copy, events = await docker.ready(service), f"/events?since={time.time()}"
    await docker.cli("kill", "--signal=USR1", "blog")
    await rig.until(
        lambda: b'"oom"' in docker.engine.request("GET", f"{events}&until={time.time()}")[1]
    )
    await docker.cli("kill", "--signal=USR2", "blog")
    assert "ran out of memory and exited with code 137" in await docker.ending(copy)


async def test_a_restart_by_somebody_else_ends_the_copy_whose_stop_spares_the_new_run(yard, rig):
    service = await yard.existing("--restart=always")
    copy = await yard.ready(service)
    await yard.cli("restart", "blog")
    assert await yard.ending(copy) == "was restarted"
    await copy.stop()
    assert yard.runs() and not copy.addresses
    assert await yard.runtime(service).adopt(copy.record(), service) is None
    successor = await yard.ready(service)
    assert (await successor.locate()).host == yard.engine.address("blog")


async def test_a_restart_policy_undoes_neither_our_stop_nor_a_crash(yard):
    script = "rm -f /crash; httpd -p 8080; until [ -e /crash ]; do sleep 0.02; done; exit 3"
    service = await yard.existing("--restart=always", script=script)
    for crashes in (False, True):
        copy = await yard.ready(service)
        if crashes:
            await yard.cli("exec", "-d", "blog", "touch", "/crash")
            await yard.ending(copy)
        await copy.stop()
        with trio.move_on_after(0.5):  # Docker's first restart comes after 0.1 s.
            await yard.runtime(service).until_running("app", service)
        assert not yard.runs()


async def test_a_start_that_never_reached_the_engine_needs_no_engine_to_stop(podman, rig):
    service = await podman.existing()
    await podman.prepare(service)
    podman.engine.stop()
    copy = rig.plan(service)
    with pytest.raises(Unavailable, match="the engine is down"):
        await copy.start()
    await copy.stop()


async def test_a_start_that_a_hung_engine_carries_out_later_is_stopped(yard, rig):
    service = await yard.existing()
    await yard.prepare(service)
    await rig.runtimes.engine.containers()  # This leaves a connection open.
    copy = rig.plan(service)
    yard.engine.pause()
    for act in (copy.start, copy.stop):
        with trio.move_on_after(0.2) as waiting:
            await act()
        assert waiting.cancelled_caught
    yard.engine.resume()
    await copy.stop()
    state = yard.inspect()["State"]
    assert not state["Running"] and not state["StartedAt"].startswith("0001")


async def test_with_the_engine_down_a_copy_is_adopted_located_and_its_death_seen(podman, rig):
    service = await podman.existing()
    copy = await podman.ready(service)
    address, record = await copy.locate(), copy.record()
    podman.engine.stop()
    rig.restart()
    adopted = await podman.runtime(service).adopt(record, service)
    assert await copy.locate() == await adopted.locate() == address
    for asking in (adopted.footprint, adopted.stop, lambda: adopted.run(["true"])):
        with pytest.raises(Unavailable, match="the engine is down"):
            await asking()
    rebooted = await podman.runtime(service).adopt(record | {"boot": "other"}, service)
    with pytest.raises(Unavailable):
        await rebooted.locate()
    await podman.cli("stop", "blog")
    assert await podman.ending(adopted) == "exited"
    await adopted.stop()


PROJECT = "--label=com.docker.compose.project=shop"
DEAF = "trap '' TERM HUP; httpd -p 8080; while :; do sleep 0.05; done"


async def beside_a_deaf_sibling(yard):
    options = "--name=db", "--stop-timeout=40", PROJECT
    await yard.cli("run", "-d", *options, "web:1", "sh", "-c", DEAF)
    return await yard.ready(await yard.existing(PROJECT))


async def test_an_outside_stop_is_not_over_while_a_sibling_is_being_stopped(yard, rig, nursery):
    copy = await beside_a_deaf_sibling(yard)
    nursery.start_soon(yard.ending, copy)
    await yard.cli("stop", "blog")
    async with trio.open_nursery() as both:
        both.start_soon(yard.cli, "stop", "db")
        engine = rig.runtimes.engine
        while not engine.stops.under_way(sibling := await engine.inspect("db")):
            await trio.sleep(0.02)
        with trio.move_on_after(AFTERMATH_SECONDS + 1) as waiting:
            await copy.stop()
        os.kill(sibling.state.pid, signal.SIGKILL)
        assert waiting.cancelled_caught
        await copy.stop()


async def test_neither_a_sighup_nor_our_own_stop_of_a_sibling_is_waited_for(docker, rig, nursery):
    copy = await beside_a_deaf_sibling(docker)
    db = await docker.start(rig.service(container="db", port=8080), "db")
    nursery.start_soon(docker.ending, db)
    for ours in (False, True):
        await docker.cli("kill", "--signal=HUP", "db")
        if ours:
            copy = await docker.ready(rig.service(container="blog", port=8080))
            nursery.start_soon(db.stop)
        await docker.cli("stop", "blog")
        with trio.fail_after(20):
            await copy.stop()
        assert docker.runs("db")
    await docker.cli("kill", "db")
