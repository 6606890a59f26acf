"""The soak's verdict is only as good as its audit."""

import pytest

from bench.apps.recorder import REQUEST, START, STOP, THAW, Entry, cycles
from bench.callers import Exchange, Fault, Grpc, Http1, Tcp
from bench.soak.audit import Audit, Breach, Excuse
from bench.soak.killer import Kill
from bench.soak.rest import growth

COPY, NEXT_COPY, PORTS = 100, 101, (80, 5000)
READ, WRITE = 2, 3
WORKER_KILL = Kill("worker", 7, 10.4, 10.5, connections=frozenset({PORTS}))
COPY_KILL = Kill("copy", COPY, 10.4, 10.5, "app")


def sent(number=WRITE, **changes):
    return Exchange(number, Http1, PORTS, 5, 10, 11, COPY, "app")._replace(**changes)


def got(number=WRITE, pid=COPY, at=10.2):
    return Entry(REQUEST, pid, at, number)


def got_again(number):
    return [got(number), Entry(START, NEXT_COPY, 10.6), got(number, NEXT_COPY, 10.7)]


def findings(exchange, entries=(), kills=()):
    audit = Audit(kills)
    audit.add("app", [exchange], [Entry(START, COPY, 1), *entries])
    return [*(breach for breach, _ in audit.breaches), *audit.excuses.elements()]


def test_a_request_that_was_recorded_once_and_answered_is_in_order():
    assert findings(sent(), [got()], [WORKER_KILL, COPY_KILL]) == []


def test_a_reply_with_no_record_is_a_lost_request():
    assert findings(sent()) == [Breach.LOST]


@pytest.mark.parametrize(
    ("exchange", "entries"),
    [(sent(label="other"), [got()]), (sent(pid=9), [got()]), (sent(), [got(), got(READ)])],
    ids=["another service", "another process", "another's request"],
)
def test_a_reply_or_a_request_in_the_wrong_place_is_mixed_up(exchange, entries):
    assert findings(exchange, entries) == [Breach.MIXED_UP]


def test_a_copy_may_get_no_request_once_the_next_has_started():
    assert findings(sent(), [Entry(START, NEXT_COPY, 9), got()]) == [Breach.OVERLAP]


def test_a_read_may_reach_a_second_copy_when_the_first_is_killed():
    assert findings(sent(READ, pid=NEXT_COPY), got_again(READ), [COPY_KILL]) == [Excuse.RETRIED]


@pytest.mark.parametrize(
    ("exchange", "entries", "kills"),
    [
        (sent(WRITE, pid=NEXT_COPY), got_again(WRITE), [COPY_KILL]),
        (sent(READ, pid=NEXT_COPY, caller=Grpc), got_again(READ), [COPY_KILL]),
        (sent(READ, pid=NEXT_COPY), got_again(READ), [WORKER_KILL]),
        (sent(READ, pid=NEXT_COPY), [*got_again(READ), got(READ, NEXT_COPY)], [COPY_KILL]),
        (sent(READ), [got(READ), got(READ, at=10.45)], [COPY_KILL]),
    ],
    ids=["a write", "a call", "with no copy killed", "a third time", "to the same copy"],
)
def test_any_other_second_arrival_is_a_repeat(exchange, entries, kills):
    assert findings(exchange, entries, kills) == [Breach.REPEATED]


@pytest.mark.parametrize(
    ("exchange", "kill", "excuse"),
    [
        (sent(fault=Fault.CUT), WORKER_KILL, Excuse.IN_WORKER),
        (sent(fault=Fault.CUT, sent_at=10.9), WORKER_KILL, Excuse.ON_DEAD_CONNECTION),
        (sent(fault=Fault.BAD_GATEWAY), COPY_KILL, Excuse.IN_COPY),
        (sent(fault=Fault.CUT, caller=Tcp, sent_at=10.9), COPY_KILL, Excuse.IN_COPY),
        (sent(fault=Fault.BAD_GATEWAY, sent_at=10.55), COPY_KILL, Excuse.ON_HEELS),
    ],
)
def test_a_failure_is_put_down_to_the_kill_of_what_carried_it(exchange, kill, excuse):
    assert findings(exchange, kills=[kill]) == [excuse]
    assert findings(exchange) == [Breach.FAILED]


@pytest.mark.parametrize(
    ("exchange", "kill"),
    [
        (sent(fault=Fault.CUT), Kill("policyd", 7, 10.4, 10.5)),
        (sent(fault=Fault.CUT, ports=(80, 5001)), WORKER_KILL),
        (sent(fault=Fault.CUT, ended_at=10.3), WORKER_KILL),
        (sent(fault=Fault.CUT, last_sent_at=10.6, sent_at=10.9), WORKER_KILL),
        (sent(fault=Fault.BAD_GATEWAY), WORKER_KILL),
        (sent(fault=Fault.BAD_GATEWAY), COPY_KILL._replace(service="other")),
        (sent(fault=Fault.BAD_GATEWAY, sent_at=10.9), COPY_KILL),
        (sent(fault=Fault.BAD_GATEWAY, ended_at=10.3), COPY_KILL),
        (sent(fault=Fault.CUT), COPY_KILL),
        (sent(fault=Fault.OTHER), COPY_KILL),
    ],
    ids=[
        "policyd carries nothing",
        "another connection",
        "before the worker's kill",
        "the connection has served since",
        "a dead worker sends no 502",
        "another service's copy",
        "well after the copy's kill",
        "before the copy's kill",
        "an HTTP connection outlasts its copy",
        "a refusal or a timeout",
    ],
)
def test_a_kill_that_did_not_touch_a_request_does_not_explain_its_failure(exchange, kill):
    assert findings(exchange, kills=[kill]) == [Breach.FAILED]


def test_a_kill_does_not_explain_a_failure_at_the_next_copy():
    entries = [Entry(START, NEXT_COPY, 10.6), got(pid=NEXT_COPY, at=10.7)]
    assert findings(sent(fault=Fault.BAD_GATEWAY), entries, [COPY_KILL]) == [Breach.FAILED]


def test_a_cycle_is_a_stop_or_a_thaw_that_a_request_follows():
    after_a_kill, frozen_and_then_stopped = [START, REQUEST], [THAW, STOP, START, REQUEST]
    events = [START, REQUEST, *after_a_kill, THAW, REQUEST, REQUEST, *frozen_and_then_stopped, STOP]
    assert cycles(Entry(event, COPY, 0) for event in events) == {THAW: 1, STOP: 1}


def test_growth_counts_only_after_the_middle():
    assert growth([1, 5, 9, 8, 9, 9]) == 0
    assert growth([1, 2, 3, 4, 5, 6]) == 3
