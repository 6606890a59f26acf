"""A user's own container sleeps and wakes, whatever else is done to it."""

import sys
import threading

import pytest

from hosts.boot import CHECKOUT, PYTHON_VOLUMES
from tests.e2e.containers import (
    add,
    add_container,
    on_both,
    on_docker,
    serves,
    state_of,
    until_why,
)
from tests.e2e.lives import phases
from tests.support.needs import require
from tests.support.waiting import until

DROWSY = {"idle_seconds": 1}
PATIENT_WITH_COMPOSE = """
import sys
if "policyd" in sys.orig_argv:
    from policyd.runtimes.containers import existing, switch
    existing.RECREATION_SECONDS *= 15
    existing.COMPOSING_SECONDS *= 15
    switch.AFTERMATH_SECONDS *= 15
"""
"""Each of these waits ends at Compose's next step, which a busy machine may put off."""


@on_both
def test_it_wakes_freezes_thaws_and_stops_after_a_long_freeze(kind, wakegate, engine):
    idle = {"mode": "freeze"}
    app = add_container(wakegate, engine, "--health-cmd=echo checked >/proc/1/fd/1", idle=idle)
    wakegate.run()
    assert app.until("asleep") and not state_of(engine)["Running"]
    assert serves(app)
    until(lambda: "checked" in wakegate.cli("logs", "app").stdout)
    pid = state_of(engine)["Pid"]
    wakegate.cli("sleep", "app")
    assert state_of(engine)["Paused"]
    assert serves(app) and state_of(engine)["Pid"] == pid
    app.table["idle"] |= DROWSY | {"stop_after": 0.2}
    wakegate.reload()
    until(lambda: state_of(engine)["Status"] == "exited")
    assert serves(app) and state_of(engine)["Pid"] != pid


@on_both
def test_one_that_others_start_is_timed_and_their_exec_blocks_its_sleep(kind, wakegate, engine):
    app = add_container(wakegate, engine)
    wakegate.run()
    engine.cli("start", "blog")
    app.until("awake")
    engine.cli("exec", "-d", "blog", "sh", "-c", "until [ -e /done ]; do sleep 0.05; done")
    app.table["idle"] |= DROWSY
    wakegate.reload()
    until_why(app, "running `exec`")
    engine.cli("exec", "blog", "touch", "/done")
    app.until("asleep")
    assert not state_of(engine)["Running"]


@on_both
def test_after_a_stop_by_others_a_stranger_at_its_address_gets_nothing(kind, wakegate, engine):
    app = add_container(wakegate, engine)
    wakegate.run()
    with app.connection() as kept:
        assert app.request(over=kept).body == b"ok\n"
        address = engine.address("blog")
        engine.cli("stop", "blog")
        fixed = [f"--ip={address}"] * (kind == "podman")  # Docker gives out the lowest.
        script = "echo stranger >/www/index.html; /serve"
        engine.cli("run", "-d", "--name=stranger", *fixed, "web:1", "sh", "-c", script)
        assert engine.address("stranger") == address
        until(lambda: "ready" not in phases(app))
        assert app.request(over=kept).body == b"ok\n"
    engine.cli("pause", "blog")
    app.until("asleep")
    assert serves(app)


@on_docker
def test_another_stop_ends_what_somebody_started_during_the_first(wakegate, engine):
    app = add_container(wakegate, engine)
    wakegate.run()
    wakegate.cli("stop", "app")
    engine.cli("start", "blog")
    assert app.request().status == 503 and state_of(engine)["Running"]
    wakegate.cli("stop", "app")
    assert not state_of(engine)["Running"]


@on_docker
def test_a_pruned_container_is_named_and_serves_again_once_it_is_back(wakegate, engine):
    app = add_container(wakegate, engine)
    wakegate.run()
    engine.cli("container", "prune", "--force")
    until_why(app, "`docker system prune`")
    assert app.request().status == 503
    engine.cli("create", "--name=blog", "web:1")
    assert app.until("asleep") and serves(app)


@on_docker
def test_compose_can_recreate_it_while_requests_are_held(wakegate, host, meanwhile):
    compose = require("docker-compose"), "--file", wakegate.folder / "compose.yaml"
    compose[2].write_text("version: '3'\nservices: {web: {image: 'web:1', container_name: blog}}")
    host.run(*compose, "up", "--detach")
    app, done, statuses = add(wakegate, container="blog"), threading.Event(), []
    (wakegate.folder / "sitecustomize.py").write_text(PATIENT_WITH_COMPOSE)
    wakegate.env["PYTHONPATH"] = str(wakegate.folder)
    wakegate.run()
    app.until("awake")
    before = host.run("docker", "ps", "--quiet")

    def keep_asking():
        while not done.wait(0.02):
            statuses.append(app.request().status)

    asking = meanwhile(keep_asking)
    try:
        host.run(*compose, "up", "--detach", "--force-recreate")
        assert serves(app) and host.run("docker", "ps", "--all", "--quiet") != before
    finally:
        done.set()
    asking.result()
    # The app drops the one request that it may have open when Compose stops it.
    assert set(statuses) <= {200, 502} and statuses.count(502) <= 1


@on_docker
@pytest.mark.parametrize("sees_processes", [True, False])
def test_policyd_may_be_in_a_container_itself(wakegate, engine, host, sees_processes):
    engine.cli("network", "create", "inner")
    add_container(wakegate, engine, "--network=inner", idle=DROWSY)
    wakegate.config["gateway"]["http"] = "0.0.0.0:80"
    wakegate.write()
    volumes = [*PYTHON_VOLUMES, f"{engine.socket}:{engine.socket}", f"{wakegate.file}:/file:ro"]
    options = [f"--volume={each}" for each in volumes] + [f"--workdir={CHECKOUT}"]
    options += ["--pid=host", "--cap-add=SYS_ADMIN", "--cap-add=SYS_PTRACE"] * sees_processes
    inside = sys.executable, "-m", "wakegate"
    options += ["--name=wakegate", "--network=inner", "--env=WAKEGATE_STATE_DIR=/tmp/state"]
    engine.cli("run", "-d", *options, "python:1", *inside, "run", "-c", "/file")
    ask = "curl", "--silent", "--header", "Host: app.test", f"http://{engine.address('wakegate')}"
    until(lambda: host.run(*ask, code=None) == "ok")
    if sees_processes:
        until(lambda: not state_of(engine)["Running"])
    else:
        until(lambda: "`pid: host`" in engine.cli("exec", "wakegate", *inside, "why", "app"))
    assert "Traceback" not in engine.cli("logs", "wakegate")
