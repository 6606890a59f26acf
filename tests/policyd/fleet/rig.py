"""The real reconciler and store, with a provider, a swarm and hosts that a test steers."""

from collections import deque
from dataclasses import dataclass

import trio

from policyd.bell import Bell
from policyd.fleet.cluster import Invitation, Node, Survey
from policyd.fleet.door import Report
from policyd.fleet.providers.interface import Declined, Machine, Provider, Standing, Unclear
from policyd.fleet.reconciler import Reconciler
from policyd.runtimes.interface import Unavailable
from policyd.settings.fleet import FleetSettings
from policyd.store.database import IN_MEMORY
from policyd.store.journal import Journal

MINUTE, HOUR = 60, 3600


class Shop(Provider):
    def __init__(self):
        self.orders, self.bought, self.released = [], [], []
        self.stock, self.tags, self.born = {}, {}, {}
        self.answers = deque()
        """To the next orders: "declined", "lost" (bought), "unsent", "hang" or an exception."""
        self.lists = self.releases = True
        self.listings = 0
        self.seconds = 0
        """Each call takes this long before it acts, and as long again before it answers."""

    def plant(self, host, tag):
        identity = f"m{len(self.born)}"
        self.stock[identity] = Machine(identity, host, Standing.ALIVE)
        self.tags[identity], self.born[identity] = tag, trio.current_time()
        return identity

    def alter(self, identity, **fields):
        self.stock[identity] = self.stock[identity]._replace(**fields)

    async def acquire(self, order):
        self.orders.append((trio.current_time(), order))
        answer = self.answers.popleft() if self.answers else None
        await trio.sleep(self.seconds)
        if answer == "declined":
            raise Declined("no capacity")
        if answer == "unsent":
            raise Unclear("timed out")
        if isinstance(answer, Exception):
            raise answer
        if not order.memo:
            await order.remember({"key": order.host})
        known = [machine.id for machine in self.stock.values() if machine.host == order.host]
        if not known:
            self.bought.append(order)
            known = [self.plant(order.host, order.tag)]
        machine = self.stock[known[0]]
        await (trio.sleep_forever() if answer == "hang" else trio.sleep(self.seconds))
        if answer == "lost":
            raise Unclear("timed out")
        return machine

    async def machines(self, tag):
        self.listings += 1
        await trio.sleep(self.seconds)
        if not self.lists:
            raise Declined("status 429")
        shown = trio.current_time() - self.lag_seconds
        listed = [m for i, m in self.stock.items() if self.tags[i] == tag and self.born[i] <= shown]
        await trio.sleep(self.seconds)
        return listed

    async def release(self, machine):
        self.released.append((trio.current_time(), machine.id))
        await trio.sleep(self.seconds)
        if not self.releases:
            raise Unclear("status 500")
        self.stock.pop(machine.id, None)
        await trio.sleep(self.seconds)


class Swarm:
    def __init__(self):
        self.nodes, self.waiting, self.answers = {}, 0, True
        self.before_cordon = lambda node: None
        self._demand = Bell()

    def add(self, name, host=None, slots=20, used=0, manager=False):
        self.nodes[name] = Node(name, name, host, True, False, manager, slots, used)

    def alter(self, name, **fields):
        self.nodes[name] = self.nodes[name]._replace(**fields)

    def want(self, copies):
        self.waiting = copies
        self._demand.ring()

    async def until_demand(self):
        await self._demand.wait()

    async def survey(self, slots_per_host, bought, recalled):
        await self._call()
        return Survey(list(self.nodes.values()), self.waiting)

    async def invitation(self):
        await self._call()
        return Invitation("SWMTKN", ["manager:2377"])

    async def cordon(self, node, cordoned):
        await self._call()
        self.before_cordon(node)
        self.alter(node, cordoned=cordoned)

    async def remove(self, node):
        await self._call()
        self.nodes.pop(node, None)

    async def _call(self):
        await trio.lowlevel.checkpoint()
        if not self.answers:
            raise Unavailable("no socket")


@dataclass
class Agent:
    """What runs on a host that reports by heartbeat."""

    id: str
    credential: str
    slots: int | None
    used: int | None
    waiting: int = 0
    node: str | None = None
    speaks: bool = True
    obeys: bool = True
    cordoned: bool = False
    dismissed: bool = False


class Rig:
    def __init__(self, nursery, shop=None, swarm=None, **keys):
        self.shop, self.swarm, self.clock_step = shop or Shop(), swarm, 0
        self.journal, self.agents = Journal(IN_MEMORY), []
        self.keys = {"provider": "shop"} | keys
        self._nursery = nursery
        self.start()
        nursery.start_soon(self._beat)

    def start(self):
        self.fleet = Reconciler(self.journal, lambda: 1e9 + trio.current_time() + self.clock_step)
        self.set()
        self._life = trio.CancelScope()
        self._nursery.start_soon(self._run, self.fleet, self._life)

    def kill(self):
        self._life.cancel()

    async def restart(self, after=0.001):
        self.kill()
        await trio.sleep(after)
        self.start()

    def set(self, **keys):
        self.keys |= keys
        provider = self.shop if self.keys["provider"] else None
        self.fleet.configure(FleetSettings(**self.keys), provider, self.swarm, "https://api.test")

    @property
    def hosts(self):
        return list(self.fleet.roll.hosts.values())

    @property
    def states(self):
        return [host.state for host in self.hosts]

    @property
    def story(self):
        return "\n".join(entry.text for entry in self.fleet.roll.history)

    def token(self, index=-1):
        return self.shop.bought[index].environment["WAKEGATE_JOIN_TOKEN"]

    async def join(self, token=None, slots=20, used=0, **more):
        door, credential = self.fleet.door, f"credential-{len(self.agents)}"
        host = door.with_token(token or self.token())
        await door.join(host, credential, "")
        self.agents.append(agent := Agent(host.id, credential, slots, used, **more))
        self.report(agent)
        return agent

    async def guest(self, **numbers):
        _, token = await self.fleet.door.invite("guest", HOUR)
        return await self.join(token, **numbers)

    async def serving(self, *uses, slots=20):
        """Has a host bought for each use, by way of the floor, and then puts the settings back."""
        before = {"floor": 0, "max": 0, "max_concurrent_provisions": 1} | self.keys
        self.set(floor=len(uses), max=0, max_concurrent_provisions=len(uses))
        await trio.sleep(1)
        agents = []
        for index, used in enumerate(uses):
            if self.swarm:
                self.swarm.add(f"n{index}", self.shop.bought[index].host, slots, used)
            else:
                agents.append(await self.join(self.token(index), slots, used))
        self.set(**before)
        await trio.sleep(1)
        return agents

    def report(self, agent, **changes):
        vars(agent).update(changes)
        if host := self.fleet.door.with_credential(agent.credential):
            report = Report(agent.slots, agent.used, agent.waiting, agent.node, agent.cordoned)
            answer = self.fleet.door.heartbeat(host, report)
            agent.cordoned, agent.dismissed = answer.cordoned and agent.obeys, answer.dismissed

    async def _beat(self):
        while True:
            await trio.sleep(15)
            for agent in self.agents:
                if agent.speaks and not self._life.cancel_called:
                    self.report(agent)

    @staticmethod
    async def _run(fleet, life):
        with life:
            await fleet.run()
