import random
from contextlib import closing
from functools import partial

import pytest
import trio

from gateway.causes import Cause
from policyd.gateways.leases import MARGIN
from policyd.lifecycle import verbs
from policyd.lifecycle.phases import State
from policyd.store import Journal
from policyd.store.database import IN_MEMORY
from protocols.control import Farewell
from tests.policyd.gateways.network import LEASE, open_network
from tests.policyd.lifecycle import world
from tests.policyd.lifecycle.world import SLEEPS

settings = partial(world.settings, swarm_service="app")
BRIEFLY = settings(SLEEPS | {"idle_seconds": 1, "wake_seconds": 5}, drain_seconds=1)


@pytest.fixture
def journal():
    with closing(Journal(IN_MEMORY)) as journal:
        yield journal


async def served(remote, seconds=0.01):
    return (await remote.request(seconds).outcome()).served_by


async def test_a_remote_gateway_wakes_a_service_and_its_open_request_keeps_it_awake(
    journal, autojump_clock
):
    async with open_network(journal, BRIEFLY) as network:
        request = await (await network.join()).request(seconds=20 * LEASE).outcome()
        assert request.whole
        await trio.sleep(1.5)
        assert network.site.state is State.ASLEEP


@pytest.mark.parametrize("ways", [("up",), ("down",), ("up", "down")])
async def test_one_that_is_cut_off_serves_and_blocks_sleep_for_its_lease_and_then_holds(
    journal, autojump_clock, ways
):
    async with open_network(journal, BRIEFLY) as network:
        remote = await network.join()
        copy = await served(remote)
        remote.cut(5 * LEASE, ways)
        await trio.sleep(0.1 * LEASE + 1)
        assert "edge/1" in network.site.why
        await trio.sleep(0.7 * LEASE - 1)
        assert "gateway edge/1 is cut off" in network.site.why or ways == ("down",)
        assert not copy.signalled_at
        await trio.sleep(LEASE)
        assert copy.ended_at and not network.site.roster.tenants
        assert (await remote.request().outcome()).refused is Cause.POLICYD_ABSENT
        await trio.sleep_until(max(remote.cut_until.values()) - 1)
        assert await served(remote) not in (None, copy)


async def test_one_that_is_cut_off_serves_on_while_its_lease_lasts(journal, autojump_clock):
    async with open_network(journal, settings()) as network:
        remote = await network.join()
        copy = await served(remote)
        remote.cut(5 * LEASE)
        await trio.sleep(0.75 * LEASE)
        assert remote.request().served_by is copy


async def test_a_drain_waits_for_the_lease_and_no_longer_for_an_open_stream(
    journal, autojump_clock
):
    async with open_network(journal, BRIEFLY) as network:
        remote = await network.join()
        stream = remote.request(seconds=1000)
        await trio.sleep(1)
        remote.cut(5 * LEASE)
        cut_at = trio.current_time()
        await verbs.stop(network.site.app)
        assert 0.8 * LEASE < stream.served_by.signalled_at - cut_at <= MARGIN * LEASE


async def test_stop_waits_out_a_lease_and_then_a_whole_drain(journal, autojump_clock):
    async with open_network(journal, settings(drain_seconds=100, stop_seconds=0.1)) as network:
        remote = await network.join()
        stream = network.site.gateway.request(seconds=1000)
        await trio.sleep(1)
        remote.cut(1000)
        network.site.machine.exit_seconds = 5
        await verbs.stop(network.site.app)
        assert stream.served_by.ended_at


async def test_one_that_was_suspended_uses_no_pool_though_no_timer_has_fired(
    journal, autojump_clock
):
    async with open_network(journal, BRIEFLY) as network:
        remote = await network.join()
        copy = await served(remote)
        remote.suspend(3 * LEASE)
        await trio.sleep(3 * LEASE - 0.001)
        assert copy.ended_at
        assert await served(remote) not in (None, copy)


async def test_one_that_says_farewell_blocks_nothing(journal, autojump_clock):
    async with open_network(journal, BRIEFLY) as network:
        remote = await network.join()
        copy = await served(remote)
        remote.send(Farewell())
        remote.life.cancel()
        await trio.sleep(1.5)
        assert copy.ended_at


async def test_a_farewell_restarts_no_idle_time(journal, autojump_clock):
    async with open_network(journal, settings()) as network:
        remote = await network.join()
        copy = await served(remote)
        await trio.sleep(50)
        remote.send(Farewell())
        remote.life.cancel()
        await trio.sleep(11)
        assert copy.ended_at


async def test_one_that_is_heard_but_hears_nothing_blocks_sleep_only_for_its_lease(
    journal, autojump_clock
):
    async with open_network(journal, BRIEFLY) as network:
        remote = await network.join()
        copy = await served(remote)
        remote.deaf = True
        await trio.sleep(2 * LEASE)
        assert copy.ended_at


async def test_what_no_remote_gateway_can_reach_waits_for_none(journal, autojump_clock):
    async with open_network(journal, world.settings()) as network:
        remote = await network.join()
        await network.site.request()
        remote.cut(5 * LEASE)
        for _ in range(2):  # Before and after policyd has noticed.
            with trio.fail_after(1):
                await verbs.restart(network.site.app)
            await trio.sleep(0.7 * LEASE)


async def test_a_new_connection_takes_the_place_of_one_that_policyd_still_believes_in(
    journal, autojump_clock
):
    async with open_network(journal, settings()) as network:
        remote = await network.join()
        copy = await served(remote)
        remote._hang_up("a test")
        for _ in range(4 * LEASE):
            await trio.sleep(0.5)
            assert network.site.roster.is_present("edge/1") and remote.request().served_by is copy


async def test_a_restarted_policyd_waits_the_longest_lease_though_the_file_has_a_shorter(
    journal, autojump_clock
):
    async with open_network(journal, BRIEFLY) as network:
        remote = await network.join()
        copy = await served(remote)
        remote.cut(5 * LEASE)
        network.leases.follow(1)
        for _ in range(2):
            await network.restart_policyd(BRIEFLY, seconds=1)
            await trio.sleep(LEASE)
            assert "policyd has restarted" in network.site.why and not copy.signalled_at
        await trio.sleep(3)
        assert copy.ended_at and journal.lease() == 1


async def test_a_restart_of_policyd_holds_no_traffic_within_the_lease(journal, autojump_clock):
    async with open_network(journal, settings()) as network:
        remote = await network.join()
        copy = await served(remote)
        network.nursery.start_soon(network.restart_policyd, settings(), LEASE, LEASE / 2)
        for _ in range(60):
            await trio.sleep(0.33)
            assert remote.request().served_by is copy


async def test_no_lease_is_granted_that_could_not_be_journalled(journal, autojump_clock):
    async with open_network(journal, BRIEFLY) as network:
        journal.run("PRAGMA query_only = ON")
        remote = await network.join()
        assert not remote.gates.has_lease() and not network.site.roster.tenants
        journal.run("PRAGMA query_only = OFF")
        await trio.sleep(1)
        journal.run("PRAGMA query_only = ON")
        network.leases.follow(100 * LEASE)
        await trio.sleep(3 * LEASE)
        assert remote.gates.has_lease()
        remote.cut(5 * LEASE)
        await trio.sleep(LEASE)
        assert not remote.gates.has_lease()


async def test_with_remote_gateways_turned_off_the_wait_at_a_restart_goes_too(
    journal, autojump_clock
):
    async with open_network(journal, BRIEFLY) as network:
        await network.join()
        network.leases.follow(0)
        await trio.sleep(LEASE / 2)
        assert journal.lease() == LEASE
        await trio.sleep(LEASE)
        assert journal.lease() == 0


@pytest.mark.parametrize("seed", range(5))
async def test_no_gateway_sends_to_a_stopped_copy_whatever_befalls_it(
    journal, autojump_clock, seed
):
    """Each request checks that as it is sent."""
    chance = random.Random(seed)
    async with open_network(journal, BRIEFLY) as network:
        remotes = [await network.join(f"edge/{rate}", rate) for rate in (0.92, 1, 1.08)]
        for remote in remotes:
            remote.delay = lambda: chance.choice([0.001] * 12 + [0.3, 3]) * chance.random()
        for _ in range(45):
            remote, seconds = chance.choice(remotes), chance.uniform(0, 2.5 * LEASE)
            match chance.randrange(12):
                case 0 | 1:
                    remote.cut(seconds, chance.choice([("up",), ("down",), ("up", "down")]))
                case 2:
                    remote.suspend(seconds)
                case 3:
                    await network.restart_policyd(BRIEFLY, chance.choice([2, LEASE]), seconds / 9)
                case 4:
                    network.leases.follow(chance.choice([2, LEASE]))
                case 5 | 6:
                    network.site.app.facts.stopped = True
                    network.site.app.poke()
                case _:
                    network.site.app.facts.stopped = False
                    network.site.app.poke()
            for _ in range(chance.randrange(6)):
                await trio.sleep(chance.uniform(0, 3))
                for remote in remotes:
                    remote.request()
        network.site.app.facts.stopped = False
        network.site.app.poke()
        for remote in remotes:
            remote.delay = lambda: 0.001
        await trio.sleep(5 * LEASE)
        assert all([await served(remote) for remote in remotes])
        await trio.sleep(2)
        assert network.site.state is State.ASLEEP and len(network.site.machine.started) > 2
        assert len(network.site.roster.tenants) == len(remotes)
