"""The task that owns one service: it carries out decisions, and keeps the gateways told."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress

import trio

from policyd.bell import Bell
from policyd.gateways.reach import ROUTABLE_RUNTIMES, is_local
from policyd.gateways.traffic import Traffic
from policyd.lifecycle import needs, offers, origins, succession
from policyd.lifecycle.attendant import Attendant
from policyd.lifecycle.copy import Copy
from policyd.lifecycle.decide import decide
from policyd.lifecycle.facts import Crashes, Facts, Failures, Trial
from policyd.lifecycle.life import live
from policyd.lifecycle.phases import Phase, State
from policyd.lifecycle.room import Room
from policyd.lifecycle.state_log import StateLog
from policyd.lifecycle.steps import AskIfBusy, Move, Rest, Start
from policyd.lifecycle.timetable import Timetable
from policyd.lifecycle.world import World
from policyd.runtimes.interface import Instance, NotReady, StartFailed
from policyd.settings import ServiceSettings
from policyd.store import CopyEntry

SLACK_SECONDS = 10

log = logging.getLogger(__name__)


class Service:
    def __init__(self, name: str, world: World) -> None:
        self.facts = Facts(name)
        self.copies: dict[str, Copy] = {}
        self.world = world
        self.rested = Bell()
        self.neighbours: tuple[Service, ...] = ()
        """Its dependencies and its dependants."""
        self.room = Room(self, world.capacity, world.turns)
        self._settings: ServiceSettings | None = None
        self._poked = Bell()
        self._state_log = StateLog(name)
        self._timetable = Timetable((), world.wall_clock)
        self._attendant = Attendant(self.facts, world.nursery, self.poke, self.rested)
        self._as_neighbours_know: object = None
        world.roster.watch(name, self.poke)

    @property
    def settings(self) -> ServiceSettings:
        """The latest definition, which outlasts a removal from the file."""
        assert self._settings, "a service known only from the journal is only ever drained"
        return self._settings

    @property
    def traffic(self) -> Traffic:
        roster = self.world.roster
        return roster.traffic(self.facts.name, local=bool(roster.tenants) and self._is_local)

    @property
    def _is_local(self) -> bool:
        routable = any(copy.entry.runtime in ROUTABLE_RUNTIMES for copy in self.copies.values())
        return not routable and (self._settings is None or is_local(self._settings))

    @property
    def leave_seconds(self) -> float:
        """How long its copies may rightly take to drain and stop."""
        drain = max((copy.drain_seconds for copy in self.facts.copies), default=0)
        stop = self._settings.stop_seconds if self._settings else 0
        # A drain may begin only when the lease of a gateway that is cut off has run out.
        lease = max((each.seconds_left for each in self.world.roster.tenants.values()), default=0)
        return lease + drain + stop + SLACK_SECONDS

    @property
    def over(self) -> bool:
        return self.facts.settings is None and not self.copies

    @property
    def primary(self) -> Copy | None:
        """The copy that runs the schedules, if it is ready."""
        first = (copy for copy in self.facts.all_in(Phase.READY) if copy.position == 0)
        return next((self.copies[copy.id] for copy in first), None)

    def define(self, settings: ServiceSettings | None) -> bool:
        """Takes the file's word. Tells whether that calls for new copies."""
        facts, before = self.facts, self.facts.settings
        if settings == before:
            return False
        facts.settings = settings
        self.poke()
        if settings is None:
            self._attendant.end()
            return False
        self._settings, release = settings, facts.release
        facts.release = release if settings.fault else settings.fingerprint()
        self._timetable = Timetable(settings.idle.awake_during, self.world.wall_clock)
        passed = facts.trial is not None and facts.trial.release == facts.release
        if passed:
            succession.promote_trial(facts)
        facts.prepared, facts.hindrance = passed, Failures()
        facts.failures.retry_at = -math.inf
        self._prepare()
        own = (self.copies[each.id] for each in facts.own)
        succession.follow_or_outdate(own, before, settings, facts.release)
        if before and release == facts.release:
            if settings.copies < before.copies and self.world.runtimes[settings.runtime].picks:
                succession.line_up([self.copies[each.id] for each in facts.live])
            return before.sleeps and not settings.sleeps
        facts.failures, facts.found = Failures(), False
        return bool(facts.up) or not settings.sleeps

    def link(self, dependencies: list["Service"], dependants: list["Service"]) -> None:
        facts = self.facts
        if self.neighbours or dependencies or dependants:
            facts.dependencies = tuple(other.facts for other in dependencies)
            facts.dependants = tuple(other.facts for other in dependants)
            self.neighbours = (*dependencies, *dependants)
            facts.demanding = needs.demanding(facts, self.traffic, trio.current_time())
            self.poke()

    def try_again(self) -> None:
        """Skips any back-off."""
        facts = self.facts
        facts.failures.retry_at = -math.inf
        if facts.hindrance.count:
            facts.hindrance = Failures()
            self._prepare()

    async def adopt(self, entry: CopyEntry) -> None:
        if self.facts.settings and self.facts.settings.fault:
            self.facts.release = entry.release  # For all that can be told, it is of this one.
        if copy := await origins.find(self, entry, self.facts.release):
            self._keep(copy)
            self.room.count_in()
            if copy.facts.outdated and copy.facts.phase is Phase.ADOPTING:
                copy.move(Phase.DRAINING)

    async def take_in_stray(self) -> None:
        """What somebody else has started unnoticed becomes a copy, and so is stopped too."""
        facts, settings = self.facts, self.facts.settings
        if facts.copies or not (settings and facts.prepared):
            return
        with suppress(StartFailed, NotReady, OSError):  # Then nothing is known to run.
            runs = await self.world.runtimes[settings.runtime].runs(facts.name, settings)
            if runs and facts.stopped and facts.settings is settings and not facts.copies:
                self._keep(origins.plan(self, settings, facts.release, 0), stray=True)

    def poke(self) -> None:
        self._poked.ring()

    async def run(self) -> None:
        """Returns once the service has left the file and its copies are gone."""
        while True:
            rest = self.settle()
            self.rested.ring()
            if self.over:
                return
            await self._poked.wait(min(rest.until, self._timetable.due, self._state_log.note(rest)))

    def settle(self) -> Rest:
        """Takes every step that can be taken now, without waiting."""
        self.facts.in_hours = self._timetable.within()
        self.room.look_ahead(trio.current_time())
        if self.over:
            self.room.settle(wanted=False)
            self._tell_onlookers(State.STOPPED)
            return Rest(State.STOPPED, "it has left the file")
        while True:
            self._offer()
            traffic, now = self.traffic, trio.current_time()
            if traffic.confirmed and not traffic.away and not self._keeps_back_its_pool:
                self.facts.note_confirmation(now)
            match decide(self.facts, traffic, now):
                case Start(position, on_trial):
                    self._start(position, self.facts.trial if on_trial else None)
                case Move(copies, to):
                    for copy in copies:
                        self.copies[copy.id].move(to)
                case AskIfBusy(copy):
                    self.copies[copy.id].ask_if_busy()
                case Rest() as rest:
                    self._rest(rest.state)
                    if (lack := self.facts.unreserved) and not self.facts.crowded:
                        return rest.remarked(f"it lacks its reservation: {lack}")
                    return rest

    def dependants(self) -> Iterator[Instance]:
        for other in self.neighbours:
            if other.facts in self.facts.dependants:
                yield from [copy.instance for copy in other.copies.values()]

    def copy_moved(self, copy: Copy) -> None:
        facts = self.facts
        if copy.facts.phase is Phase.READY and not copy.facts.on_trial:
            facts.failures, facts.last_crash = Failures(), ""
            facts.left_alone_until = -math.inf
        elif copy.facts.phase is Phase.SEALING and not facts.in_phase(Phase.READY):
            self.world.roster.seal(facts.name)
        elif copy.facts.phase is Phase.GONE:
            del self.copies[copy.facts.id]
            facts.copies.remove(copy.facts)
        if not facts.up:
            facts.sleep_now = False
        self._offer()
        # A copy that is ready pokes in a moment. Until then only these have a use for the news.
        if copy.facts.phase is not Phase.READY or facts.wanted or facts.trial or self.neighbours:
            self.poke()

    def copy_failed(self, copy: Copy, reason: str) -> None:
        facts, now = self.facts, trio.current_time()
        if copy.facts.on_trial:
            if facts.trial:
                facts.trial.failure = facts.trial.failure or reason
        elif copy.facts.phase is Phase.STARTING:
            facts.note_failed_start(reason, now)
            self._prepare()
        else:
            log.warning("%s: copy %s %s", facts.name, copy.facts.id, reason)
            facts.note_crash(copy.facts, reason, now, copy.runtime.shared)

    def _prepare(self) -> None:
        if settings := self.facts.settings:
            self._attendant.begin(self.world.runtimes[settings.runtime], settings)

    def _rest(self, state: State) -> None:
        facts, now = self.facts, trio.current_time()
        if state is State.ASLEEP:
            facts.crashes = Crashes()
        elif state is State.STOPPED:
            facts.wanted = facts.found = False
        elif state is State.AWAKE or needs.obstacle(facts, now):
            facts.wanted = False
        self.room.settle(wanted=not facts.closed and self._is_wanted(now))
        self._tell_onlookers(state)
        if self.neighbours:
            facts.demanding = needs.demanding(facts, self.traffic, now)
            phases = [copy.phase for copy in facts.copies]
            news = state, facts.demanding, needs.refusing_until(facts, now), phases
            if news != self._as_neighbours_know:
                self._as_neighbours_know = news
                for other in self.neighbours:
                    other.poke()

    def _tell_onlookers(self, state: State) -> None:
        facts = self.facts
        if state is not facts.state:
            facts.state_since = trio.current_time() if facts.state else None
            facts.state = state
        for tell in self.world.onlookers:
            tell(facts)

    def _is_wanted(self, now: float) -> bool:
        facts = self.facts
        return bool(facts.up or facts.trial) or needs.needed_soon(facts, self.traffic, now)

    def _start(self, position: int, trial: Trial | None) -> None:
        facts = self.facts
        settings = trial.settings if trial else self.settings
        if not self.room.admit(settings):
            return
        crashed_on_demand = facts.crashes.count and settings.sleeps
        if crashed_on_demand and self.traffic.quiet_since >= facts.crashes.last_ready_at:
            facts.crashes = Crashes()  # It finished a request, so this is no loop.
        facts.found = False
        try:
            copy = origins.plan(self, settings, trial.release if trial else facts.release, position)
        except (StartFailed, OSError) as error:
            if not facts.up:
                self._tell_onlookers(State.WAKING)  # Or this wake would be over unseen.
            if trial:
                trial.failure = str(error)
            else:
                facts.note_failed_start(str(error), trio.current_time())
            return
        copy.facts.on_trial = trial is not None
        self._keep(copy)

    def _keep(self, copy: Copy, stray: bool = False) -> None:
        self.copies[copy.facts.id] = copy
        self.facts.copies.append(copy.facts)
        self._attendant.look_away()
        self.world.nursery.start_soon(live, copy, stray)

    @property
    def _keeps_back_its_pool(self) -> bool:
        # A seal is the gateways' last word until it is settled. And while a copy is being adopted
        # they go on with the pool they have, so that a restart of policyd holds no traffic.
        return bool(self.facts.in_phase(Phase.SEALING, Phase.VETTING, Phase.ADOPTING))

    def _offer(self) -> None:
        facts, copies, world = self.facts, self.copies.values(), self.world
        if not self._keeps_back_its_pool:
            world.roster.offer(facts.name, offers.offer(facts, copies, trio.current_time()))
        world.bypass.offer(facts.name, offers.passage(facts, copies))
