"""The real life cycle and the real gates, joined on a virtual clock, round make-believe copies."""

import math
from contextlib import asynccontextmanager
from itertools import count
from typing import NamedTuple

import trio

from gateway.gates import Gates
from policyd.bell import Bell
from policyd.gateways.roster import Roster
from policyd.lifecycle.world import World
from policyd.probes import Passed
from policyd.runtimes.interface import Footprint, Instance, NotReady, Runtime, Sample, Unavailable
from policyd.settings import CapacitySettings, Settings
from protocols.address import Address
from protocols.control import Listening, Pool, Routes, Seal
from simulation.daemon import recover, reload
from simulation.runtime import Runtimes
from tests.gateway.pretence import Ledger

SLEEPS = {"enabled": True, "no_background_work": True, "idle_seconds": 60}


def settings(idle=SLEEPS, **keys):
    return several(app={"idle": idle, **keys})


def several(**services):
    table = {"command": ["app"], "stateless": True, "idle": SLEEPS}
    tables = {name: table | {"hosts": [f"{name}.test"]} | keys for name, keys in services.items()}
    return Settings.model_validate({"services": tables})


def with_room(settings, **capacity):
    return settings.model_copy(update={"capacity": CapacitySettings(**capacity)})


class Process(Instance):
    def __init__(self, machine, identity, name, service, index):
        self.service, self.index, self.release = service, index, service.fingerprint()
        self.machine, self.identity, self.name = machine, identity, name
        self.freezer, self.frozen, self.freezes = self, False, 0
        self.gauge, self.size = self, service.size
        self.cpu_millicores = self.memory_mb = 0
        """What it uses."""
        self._cpu_seconds, self._counted_at = 0, trio.current_time()
        self.busy, self.execs, self.visitors = None, 0, set()
        self.address = Address("127.0.0.1", next(machine.ports))
        self.started_at = self.signalled_at = self.ended_at = None
        self.healthy = self.listening = True
        self.probed_at = []
        self._ended = trio.Event()

    @property
    def ready(self):
        up = trio.current_time() >= self.started_at + self.machine.start_seconds
        return up and self.listening and self.ended_at is None

    def die(self):
        if self.ended_at is None:
            self.ended_at = trio.current_time()
            self._ended.set()

    def record(self):
        return {"identity": self.identity}

    def follow(self, service):
        pass

    async def start(self):
        if self.machine.launch_seconds:
            await trio.sleep(self.machine.launch_seconds)
        self.machine.answer()
        rivals = (p for p in self.machine.running if (p.name, p.index) == (self.name, self.index))
        assert all(self.service.overlaps and p.release != self.release for p in rivals), "twice"
        self.machine.strays.discard(self.name)
        self.started_at = trio.current_time()
        self.machine.started.append(self)
        self.machine.started.sort(key=lambda process: process.address.port)  # As they were planned.
        self.machine.after_each_start()
        if self.machine.crashes in (True, self.name) or "BROKEN" in self.service.env:
            self.die()

    def describe(self):
        return {}

    async def locate(self):
        raise NotImplementedError("the machine's probe stands in")

    async def run(self, command):
        raise NotImplementedError("the machine's probe stands in")

    async def footprint(self):
        self.machine.answer()
        return Footprint(frozenset(), self.address.port, self.execs)

    async def limits(self):
        return self.size

    async def resize(self, size):
        await trio.lowlevel.checkpoint()
        if self.machine.resize_trouble and size != self.size:
            raise self.machine.resize_trouble
        self.size = size

    async def sample(self):
        self.machine.answer()
        now = trio.current_time()
        self._cpu_seconds += (now - self._counted_at) * self.cpu_millicores / 1000
        self._counted_at = now
        return Sample(self._cpu_seconds, self.memory_mb * 2**20, "cgroup")

    async def freeze(self):
        await trio.sleep(self.machine.freeze_seconds)
        self.machine.answer()
        self.freezes += 1
        self.set_frozen(True)

    async def thaw(self):
        self.machine.answer()
        self.set_frozen(False)
        self.machine.after_each_start()

    async def is_frozen(self):
        return self.frozen

    async def until(self, frozen):
        await self.machine.changed.until(lambda: self.frozen == frozen)

    def set_frozen(self, frozen):
        self.frozen = frozen
        self.machine.changed.ring()

    async def wait(self):
        await self._ended.wait()
        return "exited with code 3"

    async def stop(self):
        if self.started_at is not None and self.ended_at is None:
            self.machine.answer()
            self.signalled_at = self.signalled_at or trio.current_time()
            await trio.sleep_until(self.signalled_at + self.machine.exit_seconds)
            self.die()


class Machine(Runtime):
    """A runtime, whose processes outlive any policyd; and the kernel, as far as it is asked."""

    def __init__(self):
        self.start_seconds, self.exit_seconds, self.crashes = 0.1, 0.1, False
        self.started = []
        self.ports = count(20000)
        self.resize_trouble, self.jobs, self.job_seconds = None, {}, 1
        self.freeze_seconds, self.prepare_seconds, self.launch_seconds = 0.01, 0, 0
        self.look_seconds = 0
        self.trouble, self.strays, self.changed = None, set(), Bell()

    def after_each_start(self):
        """And each thaw. A test may look on here."""

    def answer(self):
        if isinstance(self.trouble, Unavailable):
            raise self.trouble

    def set_trouble(self, trouble):
        self.trouble = trouble
        self.changed.ring()

    def start_behind_our_back(self, name):
        self.strays.add(name)
        self.changed.ring()

    async def prepare(self, name, service):
        await trio.sleep(self.prepare_seconds)
        if self.trouble:
            raise self.trouble

    def job(self, name, service, identity):
        return self.jobs.get(identity) or Job(self, identity)

    async def runs(self, name, service):
        await trio.sleep(self.look_seconds)
        self.answer()
        return name in self.strays

    async def until_running(self, name, service):
        await self.changed.until(lambda: self.trouble or name in self.strays)
        if self.trouble:
            raise self.trouble

    async def glance(self, process):
        return await self.probe(process, None)

    async def ask_if_busy(self, process, service, address):
        await trio.sleep(0.5)
        if isinstance(process.busy, Exception):
            raise process.busy
        return process.busy

    async def connections(self, footprint, excused):
        process = next(p for p in self.started if p.address.port == footprint.port)
        ports = {other.port for other in excused}
        ports |= {other.address.port for other in self.started if other.ended_at}
        return {Visit(peer) for peer in process.visitors if peer.port not in ports}

    @property
    def running(self):
        return [process for process in self.started if process.ended_at is None]

    def plan(self, name, service, index, copy):
        return Process(self, copy, name, service, index)

    async def adopt(self, record, service):
        return next((p for p in self.running if p.identity == record["identity"]), None)

    async def probe(self, process, service):
        await trio.lowlevel.checkpoint()
        assert not process.frozen, "a probe of a frozen copy would hang"
        process.probed_at.append(trio.current_time())
        if not (process.ready and process.healthy):
            raise NotReady("not yet")
        return Passed(process.address, "passed")


class Job:
    """It exits with the code that its command names. Only the policyd that ran it learns that."""

    def __init__(self, machine, identity):
        self.machine, self.identity, self.ends_at = machine, identity, -math.inf

    async def run(self, command):
        assert self.identity not in self.machine.jobs, "run twice"
        self.machine.jobs[self.identity] = self
        self.ends_at = trio.current_time() + self.machine.job_seconds
        await trio.sleep_until(self.ends_at)
        return int(command[-1]), "done"

    async def recall(self):
        await trio.sleep_until(self.ends_at)

    async def abort(self):
        self.ends_at = trio.current_time()


class Visit(NamedTuple):
    peer: Address


class Kernel:
    """Its direct routes."""

    def __init__(self):
        self.passages, self.open_flows, self.cut_at = {}, 0, None

    def offer(self, service, passage):
        self.passages[service] = passage

    async def flows(self, target):
        assert not any(target in p.targets for p in self.passages.values() if p), "still routed"
        return self.open_flows

    async def cut(self, target):
        self.open_flows, self.cut_at = 0, trio.current_time()


class Way:
    """A gateway's way to a copy."""

    def __init__(self, machine, gate, member):
        self.gate, self.member, self.in_flight = gate, member, 0
        self.process = next(p for p in machine.started if p.address == member.address)

    def open(self):
        pass

    def close(self):
        pass


class Request:
    def __init__(self, gateway, seconds):
        self.held_since = 0
        self.served_by = self.refused = self.retry_after = self.ended_at = None
        self.began_at = trio.current_time()
        self._gateway, self._seconds = gateway, seconds
        self._ended = trio.Event()

    def admit(self, way, waited):
        if not way.process.ready:
            way.gate.unreachable(way, [self])
            return
        assert self.served_by is None, "sent twice"
        assert not way.process.frozen or way.process.machine.shared, "sent to a frozen copy"
        assert way.process.signalled_at is None, "sent to a copy that was told to stop"
        self.served_by = way.process
        self._gateway.call_later(self._seconds, self._end, way)

    def recall(self):
        pass

    def turn_away(self, cause, retry_after, waited):
        self.refused, self.retry_after = cause, retry_after
        self._end(None)

    def _end(self, way):
        self.ended_at = trio.current_time()
        self._ended.set()
        if way:
            way.gate.leave(way)

    @property
    def whole(self):
        return self.served_by and (self.served_by.signalled_at or math.inf) >= self.ended_at

    async def outcome(self):
        await self._ended.wait()
        return self


class Gateway:
    def __init__(self, name, machine, nursery):
        self.name, self.delay = name, lambda: 0.001
        self._nursery = nursery
        self._link = trio.CancelScope()
        self.gates = Gates(
            trio.current_time, self.call_later, lambda *a: Way(machine, *a), Ledger()
        )

    def request(self, seconds=0.01, to="app"):
        request = Request(self, seconds)
        self.gates.by_service[to].enter(request)
        return request

    def call_later(self, seconds, callback, *arguments):
        scope, due = trio.CancelScope(), trio.current_time() + seconds

        async def call():
            with scope:
                await trio.sleep_until(due)
                await trio.lowlevel.checkpoint_if_cancelled()
                callback(*arguments)

        self._nursery.start_soon(call)
        return scope

    def connect(self, roster):
        (down, from_policyd), (up, from_gateway) = (
            trio.open_memory_channel(math.inf) for _ in range(2)
        )
        link = self._link = trio.CancelScope()

        def hear(message):
            if isinstance(message, Routes):
                self.gates.reroute(message.routes)
                up.send_nowait(Listening(message.serial))
            elif isinstance(message, Pool):
                self.gates.by_service[message.service].open(message)
            elif isinstance(message, Seal):
                self.gates.by_service[message.service].seal(message)

        async def carry(messages, deliver):
            async for message in messages:
                await trio.sleep(self.delay())
                if not link.cancel_called:
                    deliver(message)

        async def carry_both():
            with link:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(carry, from_policyd, hear)
                    nursery.start_soon(carry, from_gateway, lambda m: roster.hear(self.name, m))

        self._nursery.start_soon(carry_both)
        roster.join(self.name, down.send_nowait)
        self.gates.connect(up.send_nowait)

    def disconnect(self):
        self._link.cancel()
        self.gates.disconnect()


class Site:
    def __init__(self, journal, nursery, gateways):
        self.machine, self.kernel, self.epoch = Machine(), Kernel(), 0
        self.gateways = [Gateway(f"g{n}", self.machine, nursery) for n in range(gateways)]
        self.gateway = self.gateways[0]
        self._journal, self._nursery = journal, nursery

    @property
    def app(self):
        return self.services.by_name["app"]

    @property
    def state(self):
        return self.app.settle().state

    @property
    def why(self):
        return self.app.settle().why

    def state_of(self, name):
        return self.services.by_name[name].settle().state

    def why_of(self, name):
        return self.services.by_name[name].settle().why

    def wall_clock(self):
        return self.epoch + trio.current_time()

    def request(self, seconds=0.01, to="app"):
        return self.gateway.request(seconds, to).outcome()

    async def start_policyd(self, settings, connect=True):
        async def live(task_status):
            async with trio.open_nursery() as nursery:
                self._policyd = nursery.cancel_scope
                self.roster = Roster()
                for gateway in self.gateways:
                    self.roster.leave(gateway.name)
                machine = self.machine
                world = World(
                    *(self.roster, self._journal, Runtimes(command=machine, swarm_service=machine)),
                    lambda *arguments: machine.probe(*arguments),  # A test may replace it.
                    *(machine.glance, machine.ask_if_busy, machine.connections),
                    *(self.kernel, self.wall_clock, nursery),
                )
                self.projects = await recover(settings, world)
                self.services = self.projects.services
                task_status.started()
                await trio.sleep_forever()

        await self._nursery.start(live)
        if connect:
            for gateway in self.gateways:
                gateway.connect(self.roster)
            await self.roster.changed.until(lambda: self.roster.routes_in_force)
            await trio.sleep(0.01)

    async def declare(self, settings):
        """As a reload. Gives what failed."""
        return await reload(self.projects, settings)

    async def kill_policyd(self):
        self._policyd.cancel()
        for gateway in self.gateways:
            gateway.disconnect()
        await trio.sleep(0.001)


@asynccontextmanager
async def open_site(journal, settings, gateways=1, **machine):
    await trio.sleep(1000)  # The gate takes a time of 0 for "never".
    async with trio.open_nursery() as nursery:
        site = Site(journal, nursery, gateways)
        vars(site.machine).update(machine)
        await site.start_policyd(settings)
        yield site
        nursery.cancel_scope.cancel()
