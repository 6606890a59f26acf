"""The gateway's life: with and without policyd, restarted, and told to stop."""

import fcntl
import os
import signal
from pathlib import Path

import pytest

from gateway.causes import Cause
from gateway.workers.turns import ACCEPTS_A_TURN
from protocols import control
from protocols.control import Pool, Route, Seal, Unwelcome
from tests.gateway.peers import OK, PATIENCE, reply, request
from tests.gateway.rig import eventually
from tests.support.needs import require_root
from tests.support.ports import accepts
from tests.support.processes import frozen


def is_locked(path):
    with Path(path).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def tell_to_stop(rig):
    rig.supervisor.terminate()
    eventually(lambda: accepts(rig.address.port), False)


def test_without_policyd_pools_are_served_and_the_rest_held_until_it_returns(rig):
    names = {"app": 30, "brief": 0.05, "patient": 30}
    rig.route(*(Route(name, hosts=(f"{name}.test",), wake_seconds=s) for name, s in names.items()))
    rig.policyd.pool(copy := rig.copy())
    rig.policyd.accept()  # It hangs up, and leaves the next hello unanswered.
    patient = rig.client(request(host="patient.test"))
    rig.warm(copy)
    assert rig.client(request(host="brief.test")).message().is_refusal(Cause.POLICYD_ABSENT)
    rig.policyd.welcome()
    rig.policyd.told("patient", held=1)
    rig.policyd.pool(copy, service="patient")
    copy.answer()
    assert patient.message().status == 200


def test_word_of_an_unknown_service_is_ignored(rig):
    rig.asleep()
    rig.policyd.send(Pool("unknown", 1))
    rig.policyd.send(Seal("unknown", 2, 0))
    assert rig.policyd.report().count == 0


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (control.encode(Unwelcome("wrong version")), "policyd refused this gateway: wrong version"),
        (b"\0\0\0\1?", "policyd sent a bad message"),
    ],
    ids=["refusal", "garbage"],
)
def test_a_bad_greeting_is_logged_and_the_gateway_serves_on_and_dials_again(rig, answer, complaint):
    copy = rig.awake()
    assert rig.policyd.accept().version == control.VERSION
    rig.policyd.link.sendall(answer)
    with pytest.raises(EOFError):
        rig.policyd.hear()
    assert complaint in rig.log()
    rig.warm(copy)
    rig.policyd.welcome()
    rig.policyd.told(count=1)


def test_a_control_socket_served_by_another_user_is_told_nothing(own_rig):
    require_root()
    os.seteuid(65534)
    try:
        own_rig.policyd.listener.listen()  # The kernel notes who last called this.
    finally:
        os.seteuid(0)
    own_rig.spawn()
    with pytest.raises(EOFError):
        own_rig.policyd.accept()
    assert "served by user 65534, who is not trusted" in own_rig.log()


def test_a_restarted_gateway_reopens_its_ports_but_waits_for_word_of_the_copies(own_rig):
    rig = own_rig.start()
    copy = rig.awake()
    before = rig.policyd.welcome()
    assert is_locked(before.lock)
    rig.supervisor.kill()
    rig.supervisor.wait()
    eventually(lambda: is_locked(before.lock), False)
    rig.spawn()
    assert rig.policyd.accept().gateway != before.gateway
    client = rig.client(request())
    assert rig.client(request(host="none")).message().status == 404
    rig.policyd.welcome()
    rig.policyd.expect(held=1)
    assert copy.is_undisturbed()
    rig.policyd.pool(copy)
    copy.answer()
    assert client.message().status == 200


@pytest.mark.parametrize(
    "saved",
    ['{"serial": ', '{"serial": 1, "edge": {"trusted_proxies": ["::g"]}, "routes": []}'],
    ids=["cut short", "no network"],
)
def test_damaged_saved_routes_cost_only_a_warning(own_rig, saved):
    (own_rig.folder / "gateway").mkdir()
    (own_rig.folder / "gateway/routes.json").write_text(saved)
    rig = own_rig.start()
    assert "the ports stay shut until policyd is up" in rig.log()
    assert rig.client(request()).message().status == 404


def test_told_to_stop_it_serves_what_is_open_or_held_and_then_exits(own_rig):
    rig = own_rig.start()
    copy = rig.awake(max_concurrency=1)
    rig.supervisor.send_signal(signal.SIGHUP)
    idle, upstream = rig.warm(copy)
    busy = rig.client(request())
    upstream.message()
    held = rig.client(request())
    rig.policyd.expect(held=1)
    tell_to_stop(rig)
    assert idle.rest() == (b"", "closed")
    upstream.send(OK).message()
    upstream.send(OK)
    for client in (busy, held):
        answer = client.message()
        assert (answer.body, answer["Connection"]) == (b"ok", "close")
        client.close()
    assert rig.supervisor.wait(PATIENCE) == 0


def test_clients_still_in_the_backlog_are_served_too(own_rig):
    rig = own_rig.start()
    with frozen(rig.process.pid):
        clients = [rig.client(request()) for _ in range(8 * ACCEPTS_A_TURN)]
        rig.supervisor.terminate()
    assert {client.message().status for client in clients} == {404}


@pytest.mark.parametrize(("drain_seconds", "signals"), [(0.05, 1), (600, 2)])
def test_the_deadline_or_a_second_signal_cuts_what_is_left_visibly(own_rig, drain_seconds, signals):
    rig = own_rig.start()
    copy = rig.awake(edge={"drain_seconds": drain_seconds})
    client = rig.client(request(version="1.0"))
    copy.answer(reply() + b"part")
    client.head()
    for _ in range(signals):
        tell_to_stop(rig)
    assert rig.supervisor.wait(PATIENCE) == 0
    assert client.rest() == (b"part", "reset")


def test_a_stop_refuses_what_is_still_held_at_its_deadline(own_rig):
    rig = own_rig.start()
    rig.asleep(edge={"drain_seconds": 2})  # Which gives the last call its whole second.
    client = rig.client(request())
    rig.policyd.told(held=1)
    tell_to_stop(rig)
    assert client.message().is_refusal(Cause.WAIT_OVER)


def test_a_stop_does_not_wait_for_a_tls_client_that_says_nothing(own_rig):
    rig = own_rig.start()
    rig.route(http=(), https=(rig.address,), drain_seconds=3600, head_seconds=3600)
    client = rig.client()
    tell_to_stop(rig)
    assert client.rest() == (b"", "closed")
    assert rig.supervisor.wait(PATIENCE) == 0


def test_ten_thousand_services_each_have_their_own_queue(own_rig):
    rig, names = own_rig.start(), [f"s{number}" for number in range(10_000)]
    rig.route(*(Route(name, hosts=(f"{name}.test",), max_requests=1) for name in names))
    for name in names[::500]:
        rig.client(request(host=f"{name}.test"))
        rig.policyd.told(name, held=1)
        assert rig.client(request(host=f"{name}.test")).message().is_refusal(Cause.QUEUE_FULL)
