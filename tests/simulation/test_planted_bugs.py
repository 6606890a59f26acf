"""Each bug is patched into the product, and some seed must fail the check that is meant for it."""

from random import Random

import pytest
from msgspec.structs import replace

from gateway import gates
from gateway.gate import Gate
from gateway.remote.gates import LeasedGates
from gateway.workers.ledger import BoardLedger
from policyd.gateways.roster import Roster
from policyd.gateways.traffic import Consent
from policyd.lifecycle import pool, sleep
from policyd.lifecycle.capacity import Capacity
from policyd.lifecycle.checkup import Checkup
from policyd.lifecycle.phases import TRANSITIONS, Phase
from policyd.lifecycle.room import Room
from policyd.store import Journal
from protocols.control import Activity
from simulation.run import simulate
from simulation.scenario import draw
from simulation.stage import Check

LOSSES = Check.UNFIT, Check.CUT


def caught_by(*checks, among=lambda scenario: True):
    seeds = (seed for seed in range(5000) if among(draw(Random(seed))))
    return any(simulate(seed).failed in checks for seed in seeds)


@pytest.fixture
def plant(monkeypatch):
    """Its function takes the place of the one of the same name, and is given that one first."""

    def into(owner):
        def decorate(bug):
            sound = getattr(owner, bug.__name__)
            monkeypatch.setattr(owner, bug.__name__, lambda *a, **k: bug(sound, *a, **k))

        return decorate

    return into


def test_stopping_before_the_seal_is_agreed_to(plant):
    @plant(sleep)
    def seal(sound, facts, settings, sealed, traffic, now):
        return sound(facts, settings, sealed, replace(traffic, consent=Consent.GIVEN), now)

    assert caught_by(Check.CUT)


def test_a_pool_entry_before_readiness(plant):
    @plant(Checkup)
    def once(sound, checkup):
        return checkup._world.glance(checkup._instance)

    assert caught_by(Check.UNFIT)


def test_taking_a_report_of_any_epoch_for_an_answer(plant):
    @plant(Roster)
    def traffic(sound, roster, service, local=False):
        return replace(sound(roster, service, local), confirmed=True)

    assert caught_by(*LOSSES)


def test_a_gate_that_agrees_to_every_seal(plant):
    @plant(Roster)
    def hear(sound, roster, gateway, message):
        if isinstance(message, Activity):
            agreed = (replace(report, sealed=True) for report in message.reports)
            message = Activity(tuple(agreed))
        sound(roster, gateway, message)

    assert caught_by(*LOSSES)


def test_not_waiting_for_an_absent_gateway_after_a_restart(plant):
    @plant(Journal)
    def gateways(sound, journal):
        return {}

    assert caught_by(*LOSSES)


def test_not_waiting_out_the_leases_after_a_restart(plant):
    @plant(Journal)
    def lease(sound, journal):
        return 0

    assert caught_by(*LOSSES, among=lambda scenario: scenario.remote_workers)


def test_a_remote_gateway_that_serves_on_after_its_lease(plant):
    @plant(LeasedGates)
    def hold_until(sound, gates, until):
        sound(gates, until + 1000)

    assert caught_by(Check.UNFIT, among=lambda scenario: scenario.remote_workers)


def test_a_drain_that_does_not_wait_for_open_requests(plant):
    @plant(pool)
    def left_open(sound, copy, traffic):
        return 0

    assert caught_by(Check.CUT)


def test_a_queue_that_is_released_to_every_copy(monkeypatch):
    class Generous(Gate):
        def _admit(self, waiter, copy):
            for each in list(self._pool):
                super()._admit(waiter, each)

    monkeypatch.setattr(gates, "Gate", Generous)
    assert caught_by(Check.TWICE, among=lambda scenario: scenario.apps[0].copies > 1)


def test_a_wait_that_never_times_out(monkeypatch):
    class Patient(Gate):
        def _time_out(self, waiter):
            pass

    monkeypatch.setattr(gates, "Gate", Patient)
    assert caught_by(Check.LATE)


def test_not_summing_the_workers_rows(plant):
    @plant(BoardLedger)
    def others(sound, ledger, name):
        return [] if name.startswith("held") else sound(ledger, name)

    assert caught_by(Check.BOUNDS)


def test_a_start_that_does_not_ask_for_room(plant):
    @plant(Room)
    def admit(sound, room, settings):
        return True

    assert caught_by(Check.BOUNDS)


def test_forgetting_stop_on_a_restart(plant):
    @plant(Journal)
    def is_stopped(sound, journal, service):
        return False

    assert caught_by(Check.STOPPED)


def test_journalling_a_copy_only_once_it_is_ready(plant):
    @plant(Journal)
    def save_copy(sound, journal, entry):
        if entry.phase != Phase.STARTING:
            sound(journal, entry)

    assert caught_by(Check.LEAK)


def test_a_reservation_that_is_not_given_back(plant):
    @plant(Capacity)
    def set_share(sound, capacity, service, share):
        given_back = capacity.share(service) - share
        sound(capacity, service, share)
        capacity._shares.total.update(given_back)

    assert caught_by(Check.LEAK, among=lambda s: len(s.apps) == 1 and s.apps[0].gpus)


def test_a_lone_request_that_wakes_nothing(plant):
    @plant(Roster)
    def traffic(sound, roster, service, local=False):
        seen = sound(roster, service, local)
        return replace(seen, held=0) if seen.held == 1 else seen

    assert caught_by(Check.UNSERVED)


def test_an_exception_that_policyd_only_logs(monkeypatch):
    onward = {to: why for to, why in TRANSITIONS[Phase.STARTING].items() if to is not Phase.READY}
    monkeypatch.setitem(TRANSITIONS, Phase.STARTING, onward)
    assert caught_by(Check.ERROR)
