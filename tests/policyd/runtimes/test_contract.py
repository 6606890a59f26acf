"""What the life cycle may expect of every runtime. A runtime joins in with a file in subjects/."""

import json
import secrets
import socket
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest
import trio

from policyd.runtimes.interface import NotReady, StartFailed
from tests.policyd.runtimes.subject import among

PATIENCE_SECONDS = 30
QUIET_SECONDS = 0.1
"""How long a test watches for what must not happen."""
FREEZING = {"enabled": True, "mode": "freeze"}


@pytest.fixture
async def service(rig, subject):
    service = subject.service(**{"idle": FREEZING} if subject.freezes else {})
    await rig.runtimes[subject.kind].prepare("app", service)
    return service


@pytest.fixture
async def copy(rig, service):
    """It has been started and located."""
    instance = rig.plan(service)
    await instance.start()
    await instance.first_sign()
    await rig.located(instance)
    return instance


def journalled(record):
    return json.loads(json.dumps(record))


async def adopt(rig, subject, record, service):
    """As the next policyd would."""
    rig.restart()
    if adopted := await rig.runtimes[subject.kind].adopt(journalled(record), service):
        rig.instances.append(adopted)
    return adopted


async def tell(address, line="hello"):
    """Whether the server has answered."""
    with trio.fail_after(PATIENCE_SECONDS), suppress(trio.BrokenResourceError):
        async with await trio.open_tcp_stream(*address) as stream:
            await stream.send_all(f"{line}\n".encode())
            return await stream.receive_some() == f"{line}\n".encode()
    return False


async def lasts(function, *arguments):
    with trio.move_on_after(QUIET_SECONDS) as scope:
        await function(*arguments)
    return scope.cancelled_caught


@asynccontextmanager
async def ended_by_this(function, *arguments):
    """The call waits until the block has run. Gives a list that will hold its result."""
    results = []

    async def call():
        results.append(await function(*arguments))

    with trio.fail_after(PATIENCE_SECONDS):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(call)
            await trio.sleep(QUIET_SECONDS)
            assert not results
            yield results


# Starting and stopping


@among()
async def test_a_runtime_says_who_starts_its_copies_and_what_it_offers(rig, subject, service, copy):
    runtime = rig.runtimes[subject.kind]
    assert runtime.managed == subject.managed and (runtime.shared or not subject.shared)
    assert (copy.freezer is not None) == subject.freezes
    assert (copy.gauge is not None) == subject.gauges
    assert (runtime.logs("app", service, 1, False) is not None) == subject.keeps_logs


@among()
async def test_a_started_copy_answers_at_the_ip_address_where_it_is_located(copy):
    address = await copy.locate()
    assert ip_address(address.host) and await tell(address)


@among("managed")
async def test_to_prepare_and_to_plan_start_nothing_and_may_be_repeated(rig, subject, service):
    await rig.runtimes[subject.kind].prepare("app", service)
    rig.plan(service)
    await trio.sleep(QUIET_SECONDS)
    assert not subject.processes()


@among("checks")
async def test_what_is_missing_is_named_by_prepare_and_by_until_running(rig, subject):
    runtime = rig.runtimes[subject.kind]
    with pytest.raises(StartFailed, match="no-such-thing"):
        await runtime.prepare("app", subject.missing())
    if subject.shared:
        with pytest.raises(StartFailed, match="no-such-thing"), trio.fail_after(PATIENCE_SECONDS):
            await runtime.until_running("app", subject.missing())


@among("managed")
async def test_nothing_runs_after_a_stop_and_the_next_copy_serves(rig, subject, service, copy):
    [first] = subject.processes()
    await copy.stop()
    assert not rig.runs(first)
    successor = rig.plan(service)
    await successor.start()
    assert await tell(await rig.located(successor))


@among()
async def test_stopping_is_safe_before_a_start_and_twice(rig, subject, service):
    unstarted = rig.plan(service)
    await unstarted.stop()
    await unstarted.stop()
    assert (await adopt(rig, subject, unstarted.record(), service) is None) == subject.managed


@among()
async def test_a_followed_definition_leaves_the_copy_as_it_is(service, copy):
    before = await copy.locate(), copy.describe()
    copy.follow(service.model_copy(update={"drain_seconds": 1}))
    assert (await copy.locate(), copy.describe()) == before


# Waiting


@among()
async def test_waiting_lasts_while_the_copy_runs_and_cancelling_it_does_no_harm(copy):
    assert await lasts(copy.wait)
    assert await tell(await copy.locate())


@among("managed")
async def test_waiting_ends_with_the_copy_which_may_then_be_stopped(subject, copy):
    address = await copy.locate()
    async with ended_by_this(copy.wait) as endings:
        await tell(address, "exit 3")
    assert ("exited with code 3" in endings[0]) == subject.tells_exit_code
    with pytest.raises((NotReady, StartFailed)):
        await copy.locate()
    await copy.stop()


@among("managed")
async def test_waiting_returns_for_a_copy_that_had_ended_before(rig, subject, copy):
    await tell(await copy.locate(), "exit 3")
    await rig.until(lambda: not subject.processes())
    with trio.fail_after(PATIENCE_SECONDS):
        assert await copy.wait()


# Adopting


@among()
async def test_a_record_is_json_with_no_secret(rig, subject, service):
    copy = rig.plan(service.model_copy(update={"env": {"PASSWORD": "hunter2"}}))
    records = [copy.record()]
    await copy.start()
    await rig.located(copy)
    records.append(copy.record())
    assert journalled(records) == records
    assert "hunter2" not in json.dumps([records, copy.describe()])


@among()
@pytest.mark.parametrize("which", ["before the start", "once ready"])
async def test_either_record_is_enough_to_adopt(rig, subject, service, which):
    copy = rig.plan(service)
    before = copy.record()
    await copy.start()
    address = await rig.located(copy)
    record = before if which == "before the start" else copy.record()
    adopted = await adopt(rig, subject, record, service)
    assert adopted.addresses == copy.addresses
    assert await adopted.locate() == address
    assert (adopted.describe(), adopted.record()) == (copy.describe(), copy.record())
    assert await lasts(adopted.wait)


@among("managed")
async def test_the_end_of_an_adopted_copy_is_noticed(rig, subject, service, copy):
    adopted = await adopt(rig, subject, copy.record(), service)
    address = await adopted.locate()
    async with ended_by_this(adopted.wait):
        await tell(address, "exit 3")


@among("managed")
async def test_a_copy_that_has_gone_is_not_adopted(rig, subject, service, copy):
    record = copy.record()
    await copy.stop()
    assert await adopt(rig, subject, record, service) is None


@among()
async def test_a_copy_of_an_earlier_definition_stops_if_it_is_managed(rig, subject, copy):
    await (await adopt(rig, subject, copy.record(), None)).stop()
    assert bool(subject.processes()) != subject.managed


# What others do


@among(without="shared")
async def test_no_copy_appears_where_nobody_else_starts_any(rig, subject, service):
    assert await lasts(rig.runtimes[subject.kind].until_running, "app", service)


@among("shared")
async def test_a_start_by_somebody_else_is_noticed(rig, subject, service):
    async with ended_by_this(rig.runtimes[subject.kind].until_running, "app", service):
        await subject.start()


@among("shared")
async def test_what_already_runs_is_found_and_taken_as_it_is(rig, subject, service):
    runtime = rig.runtimes[subject.kind]
    assert not await runtime.runs("app", service)
    await subject.start()
    [process] = await rig.until(subject.processes)
    with trio.fail_after(PATIENCE_SECONDS):
        await runtime.until_running("app", service)
    assert await runtime.runs("app", service)
    copy = rig.plan(service)
    await copy.start()
    assert await tell(await rig.located(copy))
    assert subject.processes() == [process]
    await copy.stop()
    assert not rig.runs(process)


@among("shared")
async def test_a_copy_that_we_stopped_is_not_taken_for_a_new_one(rig, subject, service, copy):
    await copy.stop()
    assert await lasts(rig.runtimes[subject.kind].until_running, "app", service)


@among("shared")
async def test_a_stop_by_somebody_else_ends_the_wait(subject, copy):
    async with ended_by_this(copy.wait):
        await subject.stop()
    await copy.stop()


@among("shared", "checks")
async def test_a_removal_while_there_is_no_copy_is_noticed(rig, subject, service):
    async def until_refused():
        with pytest.raises(StartFailed):
            await rig.runtimes[subject.kind].until_running("app", service)

    async with ended_by_this(until_refused):
        await subject.remove()


# Freezing


@among("freezes")
async def test_a_frozen_copy_uses_no_cpu_and_answers_only_after_the_thaw(rig, subject, copy):
    address, [process] = await copy.locate(), subject.processes()
    await tell(address, "spin")
    await copy.freezer.freeze()
    assert await copy.freezer.is_frozen()
    used = process.cpu_times()
    async with ended_by_this(tell, address) as answered:
        assert process.cpu_times() == used
        await copy.freezer.thaw()
    assert answered == [True] and not await copy.freezer.is_frozen()
    await rig.until(lambda: process.cpu_times() != used)


@among("freezes")
async def test_repeating_a_freeze_or_a_thaw_does_no_harm(subject, copy):
    freezer, processes = copy.freezer, subject.processes()
    for act in (freezer.thaw, freezer.freeze, freezer.freeze, freezer.thaw, freezer.thaw) * 2:
        await act()
        assert await freezer.is_frozen() == (act == freezer.freeze)
    assert await tell(await copy.locate())
    assert subject.processes() == processes


@among("freezes")
async def test_a_frozen_copy_has_not_ended_and_can_be_stopped(subject, copy):
    await copy.freezer.freeze()
    assert await lasts(copy.wait)
    await copy.stop()
    assert not subject.processes()


@among("freezes")
async def test_the_death_of_a_frozen_copy_is_noticed_and_the_next_one_serves(
    rig, subject, service, copy
):
    [process] = subject.processes()
    await copy.freezer.freeze()
    async with ended_by_this(copy.wait):
        process.kill()
        with suppress(NotReady):  # Under cgroup v1 it dies only when thawed.
            await copy.freezer.thaw()
    await copy.stop()
    successor = rig.plan(service)
    await successor.start()
    assert await tell(await rig.located(successor))


@among("freezes")
@pytest.mark.parametrize("then", ["thawed", "stopped"])
async def test_a_frozen_copy_is_adopted_frozen(rig, subject, service, copy, then):
    address, record = await copy.locate(), copy.record()
    await copy.freezer.freeze()
    adopted = await adopt(rig, subject, record, service if then == "thawed" else None)
    assert await adopted.freezer.is_frozen()
    if then == "thawed":
        await adopted.freezer.thaw()
        assert await adopted.locate() == address and await tell(address)
    else:
        await adopted.stop()
        assert not subject.processes()


@among("freezes")
async def test_a_copy_stays_frozen_or_not_if_nobody_acts(copy):
    assert await lasts(copy.freezer.until, True)
    await copy.freezer.freeze()
    assert await lasts(copy.freezer.until, False)


@among("freezes", "shared")
async def test_a_freeze_and_a_thaw_by_somebody_else_are_noticed(subject, copy):
    for frozen, act in ((True, subject.pause), (False, subject.resume)):
        async with ended_by_this(copy.freezer.until, frozen):
            await act()
        assert await copy.freezer.is_frozen() == frozen


@among("freezes", "shared")
async def test_what_somebody_left_frozen_is_found_and_thawed_by_a_start(rig, subject, service):
    await subject.start()
    [process] = await rig.until(subject.processes)
    await subject.pause()
    with trio.fail_after(PATIENCE_SECONDS):
        await rig.runtimes[subject.kind].until_running("app", service)
    copy = rig.plan(service)
    await copy.start()
    assert await tell(await rig.located(copy))
    assert subject.processes() == [process]


# Where it is


@among()
async def test_a_footprint_has_the_processes_and_the_port_in_their_namespace(subject, copy):
    footprint, [process] = await copy.footprint(), subject.processes()
    assert (footprint is not None) == subject.local
    if footprint:
        assert process.pid in footprint.pids and psutil.Process().pid not in footprint.pids
        assert len({Path(f"/proc/{pid}/ns/net").readlink() for pid in footprint.pids}) == 1
        assert (footprint.port, footprint.execs) == (int(process.cmdline()[4]), 0)


@among()
async def test_a_copy_has_addresses_from_its_start_only_if_they_are_its_alone(
    rig, subject, service
):
    copy = rig.plan(service)
    await copy.start()
    addresses = copy.addresses
    assert bool(addresses) == subject.has_addresses
    port = (await rig.located(copy)).port
    for address in addresses:
        with socket.socket() as ours, pytest.raises(OSError, match="Cannot assign"):
            ours.bind((address, 0))
    assert not addresses or await tell((addresses[0], port))


# Output


async def output_of(rig, subject, service, lines):
    chunks = rig.runtimes[subject.kind].logs("app", service, lines, False)
    return b"".join([chunk async for chunk in chunks]) if chunks else rig.output.tail("app", lines)


@among("managed")
async def test_the_last_lines_of_output_outlast_the_copy(rig, subject, service, copy):
    for word in ("one", "two", "three"):
        await tell(await copy.locate(), f"print {word}")
    with trio.fail_after(PATIENCE_SECONDS):
        while b"three" not in await output_of(rig, subject, service, 2):
            await trio.sleep(0.01)
    assert await output_of(rig, subject, service, 2) == b"two\nthree\n"
    await copy.stop()
    assert b"one\ntwo\nthree\n" in await output_of(rig, subject, service, 100)


@among("keeps_logs")
async def test_followed_output_goes_on_with_the_next_copy(rig, subject, service, copy):
    seen = bytearray()

    async def follow():
        async for chunk in rig.runtimes[subject.kind].logs("app", service, 10, True):
            seen.extend(chunk)

    await tell(await copy.locate(), "print one")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(follow)
        await rig.until(lambda: b"one\n" in seen)
        await copy.stop()
        successor = rig.plan(service)
        await successor.start()
        await tell(await rig.located(successor), "print two")
        await rig.until(lambda: b"two\n" in seen)
        nursery.cancel_scope.cancel()
    assert (seen.count(b"one\n"), seen.count(b"two\n")) == (1, 1)


# A probe's command


@among()
async def test_a_command_gives_its_code_and_last_line_and_has_nothing_of_policyd(copy, monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    script = "echo {port} $SECRET >&2; exit 3"
    assert await copy.run(["sh", "-c", script]) == (3, str((await copy.locate()).port))
    assert await copy.run(["sh", "-c", "echo first; echo last"]) == (0, "last")


@among()
async def test_a_flood_from_a_command_comes_down_to_a_short_printable_line(copy):
    script = r"yes | head -c 3000000; printf '\033[31mred\033[0m\a %0999d\n\n' 0"
    code, line = await copy.run(["sh", "-c", script])
    assert (code, line[:6], len(line)) == (0, "red 00", 200)


@among()
async def test_a_missing_command_is_named(copy):
    with pytest.raises(StartFailed, match="no-such-probe"):
        await copy.run(["no-such-probe"])


@among()
async def test_a_cancelled_command_ends_and_spares_the_copy(rig, copy):
    command = ["sleep", str(10**6 + secrets.randbelow(10**6))]

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == command]

    async with trio.open_nursery() as nursery:
        nursery.start_soon(copy.run, command)
        await rig.until(sleepers)
        nursery.cancel_scope.cancel()
    await rig.until(lambda: not sleepers())
    assert await tell(await copy.locate())


@among("runs_errands")
async def test_an_errand_has_the_port_env_and_folder_of_its_service(rig, service, copy):
    copy.follow(service.model_copy(update={"env": {"PASSWORD": "hunter2"}}))
    line = f"{(await copy.locate()).port} hunter2 {rig.folder}"
    assert await copy.run(["sh", "-c", "echo $PORT $PASSWORD $PWD"]) == (0, line)


@among("runs_errands")
async def test_a_cancelled_errand_ends_with_its_children(rig, copy):
    script = "(setsid sleep 600 & echo $! > child); echo $$ > main; sleep 600"
    async with trio.open_nursery() as nursery:
        nursery.start_soon(copy.run, ["sh", "-c", script])
        main, child = await rig.process_in("main"), await rig.process_in("child")
        nursery.cancel_scope.cancel()
    assert not main.is_running() and not rig.runs(child)


@among("runs_errands")
async def test_an_errand_is_over_when_it_exits_though_a_child_holds_its_output(rig, copy):
    script = "sleep 600 & echo $! > child; until [ -e go ]; do sleep 0.01; done; echo over"
    async with trio.open_nursery() as nursery:
        nursery.start_soon(copy.run, ["sh", "-c", script])
        child = await rig.process_in("child")
        (rig.folder / "go").touch()
    await rig.until(lambda: not rig.runs(child))
