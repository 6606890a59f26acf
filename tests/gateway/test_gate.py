import pytest

from gateway.causes import Cause
from gateway.gate import UNMANAGED_RETRY_SECONDS
from protocols.control import Closure, Route, Seal
from tests.gateway.pretence import World, places

# Holding


def test_the_held_are_released_in_order_and_told_how_long_they_waited():
    world = World()
    waiters = world.enter(1)
    world.clock.advance(2)
    waiters += world.enter(2)
    world.clock.advance(1)
    world.open("a")
    assert world.admitted == waiters
    assert [waiter.waited for waiter in waiters] == [3, 1, 1]


def test_an_awake_service_holds_nothing_and_sets_no_timer_for_a_request():
    world = World()
    world.open("a")
    waiters = world.enter(100)
    assert {(waiter.place, waiter.held_since) for waiter in waiters} == {("a", 0)}
    assert len(world.clock.timers) == 1


def test_exactly_max_requests_wait_and_one_that_leaves_frees_one_place():
    world = World(max_requests=3)
    first, *others = world.enter(4)
    assert places(others) == ["held", "held", Cause.QUEUE_FULL]
    world.gate.withdraw(first)
    assert places(world.enter(2)) == ["held", Cause.QUEUE_FULL]
    world.open("a")
    assert len(world.admitted) == 3 and first not in world.admitted


def test_each_waits_for_wake_seconds_of_its_own():
    world = World(wake_seconds=10)
    waiters = world.enter(1)
    world.clock.advance(4)
    waiters += world.enter(1)
    world.clock.advance(5.75)
    assert places(waiters) == ["held", "held"]
    world.clock.advance(0.25)
    assert places(waiters) == [Cause.WAIT_OVER, "held"]
    world.clock.advance(4)
    assert [waiter.waited for waiter in waiters] == [10, 10]


def test_no_timer_outlives_its_waiter():
    world = World()
    gone, _ = world.enter(2)
    world.gate.withdraw(gone)
    world.open("a")
    world.clock.advance()
    assert world.clock.timers == []


def test_without_policyd_the_wait_is_as_long_and_names_it_as_the_cause():
    world = World(wake_seconds=10)
    world.gates.disconnect()
    waiters = world.enter(1)
    world.clock.advance(9)
    assert places(waiters) == ["held"]
    world.clock.advance(1)
    assert places(waiters) == [Cause.POLICYD_ABSENT]


# Closures


def test_a_stop_refuses_the_held_and_all_who_follow_until_further_notice():
    world = World()
    waiters = world.enter(2)
    world.open(closed=Closure.STOPPED)
    world.clock.advance(86400)
    waiters += world.enter(1)
    assert [waiter.refusal for waiter in waiters] == [(Cause.STOPPED, 0)] * 3
    world.open(epoch=2)
    assert places(world.enter(1)) == ["held"]


def test_a_failed_start_refuses_with_the_time_left_and_then_holds_again():
    world = World()
    (early,) = world.enter(1)
    world.open(closed=Closure.START_FAILED, closed_seconds=8)
    world.clock.advance(3)
    (late,) = world.enter(1)
    assert (early.refusal, late.refusal) == ((Cause.START_FAILED, 8), (Cause.START_FAILED, 5))
    world.clock.advance(5)
    assert places(world.enter(1)) == ["held"]


def test_a_closure_that_has_already_run_out_refuses_nobody():
    world = World()
    waiters = world.enter(1)
    world.open(closed=Closure.START_FAILED, closed_seconds=-3)
    assert places(waiters) == ["held"]


# Balance


def test_the_copy_with_fewest_in_flight_is_chosen():
    world = World()
    world.open("a")
    world.enter(2)
    world.open("a", "b", epoch=2)
    assert places(world.enter(2)) == ["b", "b"]


def test_idle_copies_take_turns():
    world = World()
    world.open("a", "b", "c")
    for _ in range(6):
        world.enter(1)[0].finish()
    assert sorted(places(world.admitted)) == list("aabbcc")


def test_the_excess_over_max_concurrency_waits_in_the_same_bounded_queue():
    world = World(max_concurrency=2, max_requests=2)
    world.open("a")
    waiters = world.enter(5)
    assert places(waiters) == ["a", "a", "held", "held", Cause.QUEUE_FULL]
    waiters[1].finish()
    assert places(waiters[2:4] + world.enter(1)) == ["a", "held", "held"]


def test_a_wait_for_a_busy_copy_is_not_blamed_on_an_absent_policyd():
    world = World(max_concurrency=1)
    world.open("a")
    world.gates.disconnect()
    waiters = world.enter(2)
    world.clock.advance(30)
    assert places(waiters) == ["a", Cause.WAIT_OVER]


def test_raising_max_concurrency_releases_at_once():
    world = World(max_concurrency=1)
    world.open("a")
    waiters = world.enter(3)
    world.gates.reroute([Route("app", max_concurrency=2)])
    assert places(waiters) == ["a", "a", "held"]


def test_a_copy_that_left_the_pool_gets_nothing_new_and_keeps_no_idle_connection():
    world = World()
    world.open("a", "b")
    world.enter(2)
    world.open("b", epoch=2)
    assert places(world.enter(3)) == ["b"] * 3
    assert (world.copies["a"].pooling, world.copies["b"].pooling) == (False, True)
    assert world.gate.report().in_flight == {"a": 1, "b": 4}


# Sealing


@pytest.mark.parametrize(
    ("transcript", "agrees"),
    [
        ("look", True),
        ("enter finish look", True),
        ("enter look", False),
        ("enter look finish", True),
        ("look enter", False),
        ("look enter finish", False),
        ("enter empty look", False),
        ("empty enter look", False),
        ("empty enter look withdraw", True),
        ("empty look enter withdraw", False),
    ],
)
def test_a_seal_is_agreed_only_if_all_is_over_and_nothing_came_since_policyd_looked(
    transcript, agrees
):
    world = World()
    world.open("a")
    for step in transcript.split():
        match step:
            case "look":
                count = world.gate.report().count
            case "enter":
                (waiter,) = world.enter(1)
            case "finish":
                waiter.finish()
            case "withdraw":
                world.gate.withdraw(waiter)
            case "empty":
                world.open()
    world.gate.seal(Seal("app", 2, count))
    assert [(report.epoch, report.sealed) for report in world.reports()] == [(2, agrees)]
    assert places(world.enter(1)) == ["held" if agrees or "empty" in transcript else "a"]


def test_a_request_after_the_seal_is_reported_at_once_and_served_when_the_pool_reopens():
    world = World()
    world.open("a")
    world.gate.seal(Seal("app", 2, 0))
    assert not world.copies["a"].pooling
    world.reports()
    waiters = world.enter(1)
    assert [(report.sealed, report.held) for report in world.reports()] == [(True, 1)]
    world.open("a", epoch=3)
    assert places(waiters) == ["a"] and world.copies["a"].pooling
    assert [(report.epoch, report.sealed) for report in world.reports()] == [(3, False)]


# Taking back


def test_what_is_taken_back_goes_ahead_of_the_held_in_its_own_order():
    world = World(max_concurrency=2)
    world.open("a")
    waiters = world.enter(4)
    world.gate.unreachable(world.copies["a"], waiters[:2])
    world.admitted.clear()
    world.open("b", "c", epoch=2)
    assert world.admitted == waiters
    assert world.gate.report().in_flight == {"b": 2, "c": 2}


def test_a_retry_keeps_its_turn_and_counts_once():
    world = World(max_concurrency=1)
    world.open("a")
    waiters = world.enter(2)
    world.gate.take_back(world.copies["a"], waiters[:1])
    assert places(waiters) == ["a", "held"]
    assert (world.gate.report().count, waiters[0].held_since) == (2, 0)


def test_being_taken_back_does_not_start_the_wait_afresh():
    world = World(wake_seconds=10)
    waiters = world.enter(1)
    world.clock.advance(6)
    world.open("a")
    world.gate.unreachable(world.copies["a"], waiters)
    world.clock.advance(4)
    assert places(waiters) == [Cause.WAIT_OVER]


def test_the_bound_holds_when_one_copy_after_another_refuses():
    world = World(max_concurrency=2, max_requests=2)
    world.open("a", "b")
    waiters = world.enter(6)
    a, b = world.copies["a"], world.copies["b"]
    on_a, on_b = ([waiter for waiter in waiters if waiter.copy is copy] for copy in (a, b))
    b.refuses = True
    world.gate.take_back(b, on_b)
    world.gate.unreachable(a, on_a)
    assert places(waiters).count("held") == world.gate.report().held == 2


def test_a_managed_copy_that_refuses_is_out_until_policyd_vouches_again():
    world = World()
    world.open("a", "b")
    world.copies["a"].refuses = True
    assert places(world.enter(3)) == ["b"] * 3
    assert world.reports()[-1].unreachable == ("a",)
    world.copies["a"].refuses = False
    world.clock.advance(3600)
    assert places(world.enter(1)) == ["b"]
    world.open("a", "b", epoch=2)
    assert places(world.enter(1)) == ["a"]
    assert world.reports()[-1].unreachable == ()


@pytest.mark.parametrize(("withdrawn", "place"), [(False, "a"), (True, "held")])
def test_an_unmanaged_copy_is_tried_again_unless_policyd_withdrew_it(withdrawn, place):
    world = World()
    world.open("a", managed=False)
    waiters = world.enter(1)
    world.gate.unreachable(world.copies["a"], waiters)
    if withdrawn:
        world.open(epoch=2)
    assert places(waiters) == ["held"]
    world.clock.advance(UNMANAGED_RETRY_SECONDS)
    assert places(waiters) == [place]


def test_a_repeated_pool_and_a_readmission_do_not_give_a_copy_two_turns():
    world = World()
    world.open("a", "b", managed=False)
    world.gate.unreachable(world.copies["a"], [])
    world.open("a", "b", managed=False)
    world.clock.advance(UNMANAGED_RETRY_SECONDS)
    for _ in range(6):
        world.enter(1)[0].finish()
    assert sorted(places(world.admitted)) == list("aaabbb")


@pytest.mark.parametrize("change", [{"tls": True}, {"protocol": "tcp"}])
def test_those_held_under_rules_that_no_longer_suffice_must_come_again(change):
    world = World()
    waiters = world.enter(2)
    world.gates.reroute([Route("app", **change)])
    world.open("a")
    assert places(waiters) == [Cause.WAIT_OVER] * 2


def test_removing_a_service_does_not_let_its_queue_loose_on_the_copy():
    world = World(hosts=("app.test",), max_concurrency=1)
    world.open("a")
    waiters = world.enter(3)
    world.gates.amend([Route("app")], ())
    assert places(waiters) == ["a", "held", "held"]
