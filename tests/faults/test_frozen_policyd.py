"""policyd keeps its sockets open, and does nothing."""

from tests.e2e.clients import pid_in, reply_on, send
from tests.faults.watching import undisturbed
from tests.support.processes import frozen


def test_a_wake_fails_within_its_bound_and_one_that_still_waits_is_served_after(wakegate, steady):
    hasty, patient = wakegate.add("hasty", idle={"wake_seconds": 1}), wakegate.add("patient")
    idle = wakegate.add("idle", idle={"idle_seconds": 1})
    policyd, _ = wakegate.run_apart()
    with undisturbed(steady):
        busy = send(idle, "/?wait_for=answer")
        idle.until("awake", in_flight=1)
        with frozen(policyd.pid):
            wakegate.touch("answer")
            pid = pid_in(reply_on(busy))
            waiting = send(patient, method="POST")
            refusal = hasty.request()
            assert refusal.status == 503 and int(refusal.headers["Retry-After"]) > 0
            # Its idle time is over by all that policyd has heard.
            busy = send(idle, "/?wait_for=thaw", "POST")
            assert pid_in(idle.request()) == pid
        assert [pid_in(reply_on(waiting))] == patient.running()
        wakegate.touch("thaw")
        assert pid_in(reply_on(busy)) == pid
        idle.until("asleep")
