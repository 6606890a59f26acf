"""policyd's /metrics and /healthz."""

import socket
from contextlib import ExitStack

from policyd.api.connection import MAX_WAITING
from policyd.tokens import Grant
from tests.e2e.api import CONFIRMED, bearer, change, make_token, ok, run_policyd
from tests.e2e.clients import hold, occupy
from tests.support.ports import accepts, free_port
from tests.support.prometheus import Target
from tests.support.waiting import until


def test_it_tells_of_states_traffic_and_wakes_and_made_up_hosts_make_no_series(wakegate):
    policyd, gateway = Target(wakegate, "api"), Target(wakegate, "gateway")
    app, cold = wakegate.add(), wakegate.add("cold", app={"start_when": "never"})
    broken = wakegate.add("broken", command=["false"])
    wakegate.add("wild", hosts=["*.wild.test"])
    wakegate.run()
    policyd.until({"service_state app asleep": 1, "gateways connected": 1, "service_held app": 0})
    assert not app.events("start")

    assert broken.request().status == 503
    for number in range(3):
        assert app.request(headers={"Host": f"stranger{number}.test"}).status == 404
        assert app.request(headers={"Host": f"stranger{number}.wild.test"}).status == 200
    with occupy(app, "go"), hold(cold):
        policyd.until(
            {
                "service_state app asleep": 0,
                "service_state app awake": 1,
                "service_copies app ready": 1,
                "service_in_flight app": 1,
                "service_state cold waking": 1,
                "service_copies cold starting": 1,
                "service_held cold": 1,
                "service_wakes_total app ready": 1,
                "service_wakes_total broken failed": 1,
                "service_wake_seconds_count app": 1,
                "service_wake_seconds_count broken": None,
                "wakes_total ready traffic": 2,
                "wake_phase_seconds_count readiness": 2,
            }
        )
    gateway.until({"gateway_requests_total wild": 3, "gateway_refusals_total no_route": 3})
    assert "stranger" not in policyd.get().text + gateway.get().text

    del wakegate.config["services"]["wild"]
    wakegate.reload()
    until(lambda: "wild" not in policyd.get().text + gateway.get().text)


def test_it_tells_of_capacity_approvals_operations_and_hosts_and_leaves_out_the_unknown(wakegate):
    policyd = Target(wakegate, "api")
    wakegate.config["capacity"] = {"resources": {"gpu": 4}}
    wakegate.add(idle=False, resources={"gpu": 1})
    run_policyd(wakegate)
    agent = bearer(make_token(wakegate, "agent", grants=[Grant.SCALE]))
    body = change(wakegate, copies=2, safety=CONFIRMED)
    action = ok(wakegate.api.post("agent/scaling", json=body, headers=agent), 202)["action"]
    unknown = dict.fromkeys(["service_held app", "service_in_flight app", "fleet_slots free"])
    policyd.until({"capacity gpu": 4, "capacity_reserved gpu": 1, "approvals_pending": 1} | unknown)

    approve = f"actions/{action['id']}/approve"
    wakegate.api.post(approve, json={"digest": action["digest"]}).raise_for_status()
    wakegate.api.post("fleet/hosts", json={}).raise_for_status()
    policyd.until(
        {
            "approvals_pending": 0,
            "operations_ended_total scale succeeded": 1,
            "operations running": 0,
            "service_desired_copies app": 2,
            "capacity_reserved gpu": 2,
            "fleet_hosts invited": 1,
            "fleet_max_hosts": None,
        }
    )


def test_the_port_follows_the_file_and_idle_or_malformed_scrapers_keep_nobody_out(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    first = Target(wakegate, "api")
    wakegate.reload()
    assert first.get("/").status_code == first.get("/api/v1/status").status_code == 404
    assert first.get(method="POST").status_code == 405
    assert first.get(method="HEAD").content == b""
    with ExitStack() as stack:
        idlers = [stack.enter_context(first.connect()) for _ in range(MAX_WAITING + 1)]
        assert idlers[0].recv(1) == b""
        with first.connect() as garbler:
            garbler.sendall(b"\0nonsense\r\n\r\n")
            assert b" 400 " in garbler.recv(100)
        assert first.get("/healthz").status_code == 200

    second = Target(wakegate, "api")
    wakegate.reload()
    second.until({"service_state app asleep": 1})
    assert not accepts(first.port)
    del wakegate.config["api"]
    wakegate.reload()
    until(lambda: not accepts(second.port))


def test_a_taken_port_refuses_a_start_and_a_reload_and_the_old_one_serves_on(wakegate):
    def refusal(target):
        return f"cannot listen on 127.0.0.1:{target.port} (api.metrics): Address already in use"

    wakegate.add()
    first = Target(wakegate, "api")
    wakegate.write()
    with socket.create_server(("127.0.0.1", first.port)):
        assert refusal(first) in wakegate.cli("run", code=1).stderr
    run_policyd(wakegate)
    second = Target(wakegate, "api")
    wakegate.add("new")
    with socket.create_server(("127.0.0.1", second.port)):
        assert refusal(second) in wakegate.reload(code=1).stderr
    first.until({"service_state app asleep": 1, "service_state new asleep": None})


def test_a_port_that_is_taken_at_a_restart_is_opened_once_it_is_free(wakegate):
    wakegate.add()
    policyd = Target(wakegate, "api")
    with socket.create_server(("127.0.0.1", policyd.port)):
        run_policyd(wakegate)
        until(lambda: "(api.metrics): Address already in use\n" in wakegate.log())
    policyd.until({"service_state app asleep": 1})


def test_a_port_that_is_taken_at_a_restart_is_told_of_until_it_is_free(wakegate):
    port = free_port()
    wakegate.config["api"] = {"metrics": f"127.0.0.1:{port}"}
    wakegate.write()
    with socket.create_server(("127.0.0.1", port)):
        wakegate.start("policyd")
        until(lambda: "(api.metrics): Address already in use" in wakegate.api.get("services").text)
    until(lambda: "api.metrics" not in wakegate.api.get("services").text)
