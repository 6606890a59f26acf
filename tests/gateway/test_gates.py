from gateway.causes import Cause
from gateway.gates import BATCHES_A_ROUND, REPORT_SECONDS, STEADY_REPORT_SECONDS, USED_A_BATCH
from protocols.address import Address
from protocols.control import Member, Pool, Report, Route, Seal
from tests.gateway.pretence import Waiter, World, places


def awake():
    world = World()
    world.open("a")
    world.reports()
    return world


def all_used(count, unhurried=True):
    """So many awake services, and a request in flight at each that is yet to be reported."""
    world, names = World(), [str(number) for number in range(count)]
    world.gates.reroute([Route(name, unhurried=unhurried) for name in ("app", *names)])
    gates = [world.gates.by_service[name] for name in names]
    for name, gate in zip(names, gates, strict=True):
        gate.open(Pool(name, 1, (Member("a", Address("127.0.0.1", 1), True),)))
    world.reports()
    for gate in gates:
        gate.enter(Waiter(world))
    return world, gates


def test_a_wake_is_reported_at_once_and_the_crowd_behind_it_in_a_batch():
    world = World()
    world.enter(1)
    assert world.reports() == [Report("app", count=1, held=1)]
    world.enter(5)
    assert world.reports() == []
    assert world.reports(within=REPORT_SECONDS) == [Report("app", count=6, held=6)]


def test_a_wake_does_not_wait_for_a_batch_that_is_gathering():
    world = awake()
    world.gates.reroute([Route("app"), Route("other")])
    world.enter(1)
    world.gates.by_service["other"].enter(Waiter(world))
    assert {report.service: report.held for report in world.reports()} == {"app": 0, "other": 1}
    assert world.clock.timers[0].at > world.clock.now() + REPORT_SECONDS


def test_any_number_of_awake_requests_make_one_report():
    world = awake()
    for waiter in world.enter(100)[1:]:
        waiter.finish()
    (report,) = world.reports(within=1)
    assert (report.count, report.in_flight) == (100, {"a": 1})


def test_many_busy_services_take_turns_and_each_is_reported_once():
    world, gates = all_used(3 * USED_A_BATCH)
    first = world.reports(within=REPORT_SECONDS)
    assert len(first) == USED_A_BATCH
    told = [(report.service, report.count) for report in first + world.reports(within=1)]
    assert told == [(gate.route.service, 1) for gate in gates]
    assert world.clock.timers == []


def test_however_many_stay_busy_each_has_its_turn_within_a_round():
    world, gates = all_used(USED_A_BATCH * BATCHES_A_ROUND + 500)
    told = set()
    for _ in range(BATCHES_A_ROUND):
        for report in world.reports(within=REPORT_SECONDS):
            told.add(report.service)
            world.gates.by_service[report.service].enter(Waiter(world))
    assert len(told) == len(gates)


def test_steady_traffic_is_reported_seldom_and_traffic_after_a_break_soon():
    world, (gate,) = all_used(1)

    def use_for(seconds):
        reports = []
        for _ in range(round(seconds / 0.01)):
            reports += world.reports(within=0.01)
            gate.enter(Waiter(world))
        return reports

    use_for(2)
    assert 9 <= len(use_for(10 * STEADY_REPORT_SECONDS)) <= 10
    assert world.reports(within=2 * STEADY_REPORT_SECONDS)[-1].count == len(world.admitted)
    gate.enter(Waiter(world))
    assert len(world.reports(within=REPORT_SECONDS)) == 1


def test_services_that_do_not_take_turns_are_all_in_the_next_batch():
    world, gates = all_used(10 * USED_A_BATCH, unhurried=False)
    assert len(world.reports(within=REPORT_SECONDS)) == len(gates)


def test_a_service_that_stops_taking_turns_does_not_wait_for_its_last():
    world, gates = all_used(10 * USED_A_BATCH)
    name = gates[-1].route.service
    world.gates.amend([Route(name)], ())
    assert name in {report.service for report in world.reports(within=REPORT_SECONDS)}


def test_a_wake_and_its_crowd_do_not_wait_for_a_turn():
    world, _ = all_used(10 * USED_A_BATCH)
    world.enter(1)
    assert Report("app", count=1, held=1) in world.reports()
    world.enter(1)
    assert Report("app", count=2, held=2) in world.reports(within=REPORT_SECONDS)


def test_traffic_that_waits_for_its_turn_refuses_a_seal_at_once():
    world, gates = all_used(10 * USED_A_BATCH)
    name = gates[-1].route.service
    gates[-1].leave(world.admitted[-1].copy)
    gates[-1].seal(Seal(name, 2, 0))
    (report,) = [report for report in world.reports() if report.service == name]
    assert (report.epoch, report.sealed, report.count) == (2, False, 1)


def test_a_last_report_leaves_no_service_out():
    world, gates = all_used(10 * USED_A_BATCH)
    world.gates.report()
    assert len(world.reports()) == len(gates)


def test_the_end_of_activity_is_reported_with_its_age_and_then_nothing_more():
    world = awake()
    (waiter,) = world.enter(1)
    assert [report.quiet_seconds for report in world.reports(within=1)] == [None]
    waiter.finish()
    (report,) = world.reports(within=3600)
    assert (report.in_flight, round(report.quiet_seconds, 6)) == ({}, REPORT_SECONDS)
    assert world.clock.timers == []


def test_the_end_of_a_drain_is_reported_at_once():
    world = awake()
    (waiter,) = world.enter(1)
    world.open(epoch=2)
    assert [report.in_flight for report in world.reports()] == [{"a": 1}]
    waiter.finish()
    assert [report.in_flight for report in world.reports()] == [{}]


def test_a_returning_policyd_hears_of_every_service_and_of_what_it_missed():
    world = World()
    world.gates.reroute([Route("app"), Route("other")])
    world.gates.disconnect()
    world.enter(2)
    assert world.reports(within=1) == []
    world.gates.connect(world.told.append)
    assert world.reports() == [Report("app", count=2, held=2), Report("other")]


def test_a_changed_route_keeps_its_queue():
    world = World()
    waiters = world.enter(2)
    world.gates.reroute([Route("app", max_requests=1)])
    assert places(waiters + world.enter(1)) == ["held", "held", Cause.QUEUE_FULL]


def test_a_removed_service_refuses_its_queue_and_does_not_speak_for_its_successor():
    world = World(max_concurrency=1)
    world.open("a")
    served, held = world.enter(2)
    world.gates.reroute([])
    world.gates.reroute([Route("app")])
    served.finish()
    assert held.place == Cause.STOPPED and not world.copies["a"].pooling
    assert world.reports(within=1) == []


def test_a_full_queue_is_nothing_to_another_service():
    world = World(max_requests=1)
    world.gates.reroute([world.gate.route, Route("other", max_requests=1)])
    world.enter(5)
    world.gates.by_service["other"].enter(waiter := Waiter(world))
    assert waiter.place == "held"
