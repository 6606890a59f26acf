"""The daemons' wall clock is set, by libfaketime, and the machine's is left alone."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.api import bearer, make_token, ok, run_policyd
from tests.e2e.clients import reply_on, send
from tests.e2e.edge import Https
from tests.e2e.remote import add_hooked, joining, open_control, workers, write_identity
from tests.faults.clocks import DAY, Clock
from tests.faults.watching import undisturbed
from tests.support.ports import free_port
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("bare")
STEPS = 400 * DAY, -400 * DAY, 0


@pytest.fixture
def clock(wakegate):
    return Clock(wakegate)


def test_no_idle_time_or_wait_is_cut_short_or_drawn_out(wakegate, steady, clock):
    patient, hasty = wakegate.add("patient"), wakegate.add("hasty", idle={"idle_seconds": 1})
    stuck = wakegate.add("stuck", app={"start_when": "never"}, idle={"wake_seconds": 1})
    wakegate.run_apart()
    pid = patient.request().json()["pid"]
    with undisturbed(steady):
        for step in STEPS[:2]:
            hasty.request().json()
            held = send(stuck)
            clock.set(time.time() + step)
            assert reply_on(held).status == 503
            hasty.until("asleep")
            assert (patient.status()["state"], stuck.status()["state"]) == ("awake", "waking")
    assert patient.running() == [pid]


@pytest.fixture
def routable(host):
    """An address that a remote gateway will send to, as it does not to loopback."""
    host.run("ip", "address", "add", "10.9.0.1/32", "dev", "lo")
    yield "10.9.0.1"
    host.run("ip", "address", "del", "10.9.0.1/32", "dev", "lo")


def test_a_remote_gateway_keeps_its_lease(routable, wakegate, clock):
    app, address = add_hooked(wakegate, routable, free_port(), idle=False), open_control(wakegate)
    run_policyd(wakegate)
    files = write_identity(wakegate.folder, "edge", "edge.test")
    wakegate.start(*joining(address, files), "--state-dir", wakegate.folder / "edge")
    with undisturbed(app) as writes:
        for step in STEPS:
            clock.set(time.time() + step)
            writes.go_on()
            (worker,) = workers(wakegate)
            assert worker["connected"] and 0 < worker["lease_seconds"] < 3600


def test_the_meter_counts_the_time_that_passed_and_settles_no_hour_twice(wakegate, steady, clock):
    began = time.monotonic()
    wakegate.run_apart()
    with undisturbed(steady):
        for step in (*STEPS, *STEPS):
            clock.set(time.time() + step)
            (usage,) = ok(wakegate.api.get("usage"))["services"]
            assert 0 < usage["awake_seconds"] <= time.monotonic() - began
    hours = [line["hour"] for line in ok(wakegate.api.get("usage/ledger"))["lines"]]
    assert len(hours) == len(set(hours)) >= 2


def test_tokens_and_certificates_expire_by_the_clock_and_tls_is_served_on(wakegate, steady, clock):
    https, now = Https(wakegate), datetime.now(UTC)
    files = https.files("secure", not_before=now - timedelta(1), not_after=now + timedelta(90))
    secure = wakegate.add("secure", tls=files)
    wakegate.run_apart()
    token = make_token(wakegate, "operator", expires_in="1h")
    with undisturbed(steady):
        for step in STEPS:
            clock.set(time.time() + step)
            status = wakegate.api.get("services", headers=bearer(token)).status_code
            assert status == (401 if step > 0 else 200)
            assert ("expired" in secure.status()["why"]) == (step > 0)
            assert https.status(https.url(secure)) == 200
    assert secure.status()["warnings"] == []


def test_a_schedule_makes_up_for_no_time_and_is_not_silenced(wakegate, steady, clock):
    job = ["sh", "-c", "echo >>runs"]
    steady.table["schedules"] = [{"cron": "* * * * * *", "command": job}]
    runs, began = wakegate.folder / "runs", time.monotonic()
    runs.touch()
    wakegate.run_apart()
    with undisturbed(steady):
        for step in STEPS:
            goal = runs.stat().st_size + 2  # One may be under way.
            clock.set(time.time() + step)
            until(lambda: runs.stat().st_size >= goal)  # noqa: B023
    assert runs.stat().st_size <= time.monotonic() - began + 2 * len(STEPS)
    assert "skipped" in wakegate.log()
