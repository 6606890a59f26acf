import psutil
import pytest
import trio

from policyd.docker import Container
from policyd.docker.exchange import decode
from policyd.runtimes.containers.execs import Execs, health_check_of
from policyd.runtimes.interface import NotReady, Unavailable


def sleepers(seconds):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", seconds]]


@pytest.mark.parametrize(
    ("config", "command"),
    [
        ("{}", ()),
        ('{"Healthcheck": {"Test": ["NONE"]}}', ()),
        ('{"Healthcheck": {"Test": ["CMD", "a", "b c"]}}', ("a", "b c")),
        ('{"Healthcheck": {"Test": ["CMD-SHELL", "a | b"]}}', ("/bin/sh", "-c", "a | b")),
        (
            '{"Healthcheck": {"Test": ["CMD-SHELL", "a"]}, "Shell": ["zsh", "-c"]}',
            ("zsh", "-c", "a"),
        ),
    ],
)
def test_each_form_of_health_check_is_understood(config, command):
    rest = '"Id": "1f", "Name": "/a", "State": {}, "HostConfig": {}, "NetworkSettings": {}'
    container = decode(f'{{"Config": {config}, {rest}}}'.encode(), Container)
    assert health_check_of(container) == command


async def test_the_health_check_is_run_by_us_whatever_the_engine_thinks_of_its_health(yard):
    check = "--health-cmd=echo $PORT; test -e /well", "--health-interval=1h", "--env=PORT=own"
    copy = await yard.ready(await yard.existing(*check))
    assert await copy.run(copy.health_check) == (1, "own")
    await yard.cli("exec", "blog", "touch", "/well")
    await copy.freezer.freeze()
    await copy.freezer.thaw()
    assert yard.inspect()["State"]["Health"]["Status"] != "healthy"
    assert await copy.run(copy.health_check) == (0, "own")


async def test_a_health_check_has_its_own_timeout(docker):
    check = "--health-cmd=sleep 600", "--health-interval=1h", "--health-timeout=1s"
    copy = await docker.ready(await docker.existing(*check))
    with pytest.raises(NotReady, match="no answer within 1 s"):
        await copy.run(copy.health_check)


async def test_only_the_exec_of_somebody_else_counts(yard, rig, host):
    check = "--health-cmd=sleep 601", "--health-interval=1s", "--health-timeout=600s"
    copy = await yard.ready(await yard.existing(*check))
    # Without systemd, Podman runs a health check only when told to.
    words = ["podman", "healthcheck", "run", "blog"] if host.kind == "podman" else ["true"]
    with host.spawn(*words):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(copy.run, ["sleep", "602"])
            await rig.until(lambda: sleepers("601") and sleepers("602"))
            assert (await copy.footprint()).execs == 0
            await yard.cli("exec", "-d", "blog", "sleep", "603")
            [theirs] = await rig.until(lambda: sleepers("603"))
            footprint = await copy.footprint()
            assert footprint.execs == 1 and theirs.pid in footprint.pids
            theirs.kill()
            await rig.until(lambda: not sleepers("603"))
            assert (await copy.footprint()).execs == 0
            nursery.cancel_scope.cancel()
        await copy.stop()


async def test_a_cancelled_command_ends_even_if_its_processes_are_hidden(yard, rig, nursery):
    copy = await yard.ready(await yard.existing())
    execs = Execs(rig.runtimes.engine, nursery)
    async with trio.open_nursery() as probing:
        probing.start_soon(execs.run, "blog", None, ["sh", "-c", "sleep 604 & sleep 604"], [])
        await rig.until(lambda: len(sleepers("604")) == 2)
        probing.cancel_scope.cancel()
    await rig.until(lambda: not sleepers("604"))
    assert await copy.locate()


async def test_a_hung_engine_is_blamed_before_the_time_of_a_probe_is_up(docker):
    copy = await docker.ready(await docker.existing())
    docker.engine.pause()
    try:
        with trio.fail_after(6), pytest.raises(Unavailable, match="hung"):
            await copy.run(["true"])
        assert await copy.locate()
    finally:
        docker.engine.resume()
