"""An engine that is down, hung or restarted, and a policyd that dies in the middle of a start."""

from tests.e2e.clients import reply_on, send
from tests.e2e.containers import (
    add,
    add_container,
    on_both,
    on_docker,
    on_podman,
    serves,
    state_of,
    until_why,
)
from tests.support.waiting import until

IMPATIENT = {"wake_seconds": 1}


def served_again(app):
    return until(lambda: app.request().status == 200)


@on_docker
def test_an_engine_that_is_down_gives_bounded_refusals_until_it_is_back(wakegate, engine):
    app = add_container(wakegate, engine, "--restart=always", idle=IMPATIENT)
    wakegate.run()
    assert served_again(app)
    engine.stop()
    until_why(app, "the engine is down")
    refusal = app.request()
    assert refusal.status == 503 and refusal.headers["Retry-After"]
    engine.start()
    assert served_again(app)
    wakegate.cli("sleep", "app")
    assert not state_of(engine)["Running"]


@on_both
def test_a_hung_engine_refuses_wakes_and_leaves_awake_traffic_alone(kind, wakegate, engine):
    asleep = add_container(wakegate, engine, idle=IMPATIENT)
    probe = {"command": ["true"], "period": 0.2, "timeout": 600, "failures": 1}
    awake = add(wakegate, "awake", image="web:1", ready=probe, idle=False)
    wakegate.run()
    copies = [copy["id"] for copy in awake.until("awake")["copies"]]
    engine.pause()
    assert asleep.request().status == 503
    until_why(asleep, "is hung")
    until(lambda: "is hung" in awake.status()["copies"][0]["probe"])
    assert serves(awake)
    engine.resume()
    assert served_again(asleep)
    assert [copy["id"] for copy in awake.status()["copies"]] == copies


@on_podman
def test_what_happened_while_the_engine_was_away_is_picked_up(wakegate, engine):
    app = add_container(wakegate, engine)
    policyd, _ = wakegate.run_apart()
    engine.stop()
    engine.cli("start", "blog")
    engine.start()
    app.until("awake")
    engine.stop()
    policyd.kill()
    policyd.wait()
    wakegate.start("policyd")
    assert app.until("awake") and serves(app)


@on_both
def test_a_start_that_outlives_its_policyd_is_taken_over(kind, wakegate, engine):
    app = add_container(wakegate, engine)
    policyd, _ = wakegate.run_apart()
    until_why(app, "any traffic will wake it")
    engine.pause()
    client = send(app)
    until(lambda: app.status()["copies"])
    policyd.kill()
    policyd.wait()
    engine.resume()
    wakegate.start("policyd")
    assert reply_on(client).body == b"ok\n"
    wakegate.cli("sleep", "app")
    assert not state_of(engine)["Running"]
