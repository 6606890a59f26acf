"""Services whose copies are the tasks of a real swarm of two hosts."""

import sys
from contextlib import ExitStack

import pytest
import tomli_w

from hosts.boot import CHECKOUT, PYTHON_VOLUMES
from tests.e2e.containers import add, serves, until_why
from tests.e2e.lives import phases
from tests.support.swarm import MANAGER, WORKER, shared_swarm
from tests.support.waiting import until

pytestmark = pytest.mark.on_host("swarm")

POOLED = {"scaling": {"singleton_schedules": True}, "idle": {"with_scaling": True}}
ON_WORKER = "--constraint=node.role==worker"


@pytest.fixture
def swarm(wakegate):
    swarm = shared_swarm()
    wakegate.config["docker"] = {"socket": str(swarm.socket)}
    yield swarm
    swarm.clear()


def copies(app):
    """Their phases, by their tasks."""
    return {copy["runtime"].get("task"): copy["phase"] for copy in app.status()["copies"]}


def until_pool_is_whole(app, swarm, count):
    def whole():
        tasks = swarm.running("blog")
        return len(tasks) == count and copies(app) == dict.fromkeys(tasks, "ready") and set(tasks)

    return until(whole)


def test_a_request_wakes_tasks_on_both_nodes_and_sleep_leaves_the_spec_as_it_was(wakegate, swarm):
    swarm.create("blog", "--env=A=é", "--label=a=b", "--reserve-memory=8M", "--ulimit=nofile=99")
    spec = swarm.spec("blog")
    app = add(wakegate, swarm_service="blog", copies=2, **POOLED)
    policyd, _ = wakegate.run_apart()
    app.until("asleep")
    assert serves(app)
    tasks = until_pool_is_whole(app, swarm, 2)
    hosts = {copy["address"].partition(":")[0] for copy in app.status()["copies"]}
    assert hosts == {MANAGER, WORKER}

    policyd.kill()
    policyd.wait()
    assert serves(app)
    wakegate.start("policyd")
    assert until_pool_is_whole(app, swarm, 2) == tasks

    wakegate.cli("sleep", "app")
    assert not swarm.running("blog") and swarm.spec("blog") == spec


class Lines:
    """An open connection to each task, which tells its id and then echoes."""

    def __init__(self, app, stack):
        self._app, self._stack, self.by_task = app, stack, {}

    def open_to(self, tasks):
        def reached_all():
            client = self._stack.enter_context(self._app.socket())
            task = client.recv(100).decode().strip()
            if self.by_task.setdefault(task, client) is not client:
                client.close()
            return self.by_task.keys() >= tasks

        until(reached_all)

    def let_the_draining_one_go(self):
        draining = until(lambda: [t for t, at in copies(self._app).items() if at == "draining"])
        self.check()
        (task,) = draining
        self.by_task.pop(task).close()
        return task

    def check(self):
        for client in self.by_task.values():
            client.sendall(b"x")
            assert client.recv(1) == b"x"


def test_the_task_that_goes_is_the_drained_one_whoever_changes_the_count(
    wakegate, swarm, meanwhile
):
    command = "nc", "-ll", "-p", "8080", "-e", "sh", "-c", "hostname; cat"
    swarm.create("blog", "--hostname={{.Task.ID}}", "--stop-signal=KILL", command=command)
    worker = swarm.node("worker")
    swarm.cli("node", "update", "--availability=pause", worker)
    app = add(wakegate, swarm_service="blog", protocol="tcp", copies=2, **POOLED)
    wakegate.run()
    wakegate.cli("wake", "app")
    on_manager = until_pool_is_whole(app, swarm, 2)
    swarm.cli("node", "update", "--availability=active", worker)
    with ExitStack() as stack:
        lines = Lines(app, stack)
        # The new task has a node to itself, so the swarm would keep it and take an old one.
        lines.open_to(on_manager)
        swarm.scale("blog", 3)
        gone = lines.let_the_draining_one_go()
        until(lambda: gone not in swarm.running("blog"))
        tasks = until_pool_is_whole(app, swarm, 2)
        assert swarm.replicas("blog") == 2 and tasks & on_manager == on_manager - {gone}
        lines.check()

        # The third takes the slot that was freed, beside the first on the manager.
        swarm.cli("node", "update", "--availability=pause", worker)
        wakegate.cli("scale", "app", "--copies", 3)
        swarm.cli("node", "update", "--availability=active", worker)
        (third,) = until_pool_is_whole(app, swarm, 3) - tasks
        lines.open_to({*tasks, third})
        scaling = meanwhile(wakegate.cli, "scale", "app", "--copies", 1)
        until(lambda: phases(app).count("draining") == 2)
        lines.check()
        (kept,) = (task for task, phase in copies(app).items() if phase == "ready")
        for task in lines.by_task.keys() - {kept}:
            lines.by_task.pop(task).close()
        scaling.result()
        assert set(swarm.running("blog")) == {kept}
        lines.check()


def test_what_the_swarm_and_its_operator_do_is_followed(wakegate, swarm):
    swarm.create("blog", ON_WORKER, "--restart-delay=0s", "--update-order=start-first")
    app = add(wakegate, swarm_service="blog", **POOLED)
    wakegate.run()
    app.until("asleep")
    swarm.scale("blog", 1)
    first = until_pool_is_whole(app, swarm, 1)

    swarm.update("blog", "--env-add=A=b")
    (updated,) = until(lambda: swarm.running("blog").keys() - first)
    assert until_pool_is_whole(app, swarm, 1) == {updated} and serves(app)

    wakegate.cli("scale", "app", "--copies", 2)
    (second,) = until_pool_is_whole(app, swarm, 2) - {updated}
    container = swarm.running("blog")[updated]["Status"]["ContainerStatus"]["ContainerID"]
    swarm.worker.cli("kill", container)
    until(lambda: updated not in swarm.running("blog"))
    assert second in until_pool_is_whole(app, swarm, 2)

    swarm.cli("service", "rm", "blog")
    until_why(app, "the swarm has no service named blog")
    assert app.request().status == 503
    swarm.create("blog")
    until(lambda: app.request().status == 200)


def test_a_stopped_service_gets_no_task_from_us_and_leaves_those_of_others_alone(wakegate, swarm):
    swarm.create("blog")
    app = add(wakegate, swarm_service="blog", **POOLED)
    wakegate.run()
    wakegate.cli("wake", "app")
    wakegate.cli("stop", "app")
    wakegate.cli("scale", "app", "--copies", 2)
    assert swarm.replicas("blog") == 0
    swarm.scale("blog", 1)
    wakegate.cli("stop", "app")  # Unless it is told again.
    assert swarm.replicas("blog") == 0
    swarm.scale("blog", 1)
    (theirs,) = until(lambda: swarm.running("blog"))
    assert app.request().status == 503
    wakegate.cli("start", "app")
    assert theirs in until_pool_is_whole(app, swarm, 2)


def test_requests_outlast_a_wait_for_a_node_a_restart_and_a_deploy(wakegate, swarm, meanwhile):
    swarm.create("blog", "--constraint=node.labels.disk==ssd")
    app = add(wakegate, swarm_service="blog")
    wakegate.run()
    served = meanwhile(serves, app)
    until_why(app, "waits for a node: no suitable node (scheduling constraints not satisfied")
    swarm.cli("node", "update", "--label-add=disk=ssd", swarm.node("worker"))
    assert served.result()
    tasks = until_pool_is_whole(app, swarm, 1)
    for verb in ("restart", "deploy"):
        doing = meanwhile(wakegate.cli, verb, "app")
        until(lambda: serves(app) and doing.done())  # noqa: B023
        doing.result()
        before, tasks = tasks, until_pool_is_whole(app, swarm, 1)
        assert tasks != before
    refusal = wakegate.cli("deploy", "app", "--env", "A=b", code=None)
    assert refusal.returncode and "a swarm service keeps its own" in refusal.stderr


def test_what_cannot_be_woken_is_named_and_recovers_by_itself(wakegate, swarm):
    swarm.create("blog")
    swarm.create("everywhere", "--mode=global", "--constraint=node.id==none")
    swarm.create("meshed", "--publish=target=8080", port=None)
    swarm.create("broken", command=["false"])
    app = add(wakegate, swarm_service="blog", idle={"wake_seconds": 1})
    others = {n: add(wakegate, n, swarm_service=n) for n in ("everywhere", "meshed", "broken")}
    wakegate.config["docker"]["socket"] = str(swarm.worker_host.path(swarm.worker.socket))
    wakegate.run()
    until_why(app, "This node is not a swarm manager")
    assert app.request().status == 503

    wakegate.config["docker"]["socket"] = str(swarm.socket)
    wakegate.reload(code=None)
    until_why(others["everywhere"], "is global or a job, and cannot be scaled")
    until_why(others["meshed"], "--publish-add mode=host,target=8080 meshed")
    assert others["broken"].request().status == 503
    until_why(others["broken"], "exited with code 1")
    until(lambda: swarm.replicas("broken") == 0)

    app.until("asleep")
    swarm.manager.pause()
    assert app.request().status == 503
    until_why(app, "is hung")
    swarm.manager.resume()
    until(lambda: app.request().status == 200)


def test_in_a_container_it_reaches_tasks_by_their_overlay_addresses(wakegate, swarm):
    network = "--driver=overlay", "--attachable", "--subnet=10.79.0.0/24"
    swarm.cli("network", "create", *network, "back")
    swarm.create("blog", ON_WORKER, "--network=back", "--endpoint-mode=dnsrr", port=None)
    add(wakegate, swarm_service="blog")
    file = wakegate.config | {"docker": {"socket": "/docker.sock"}, "gateway": {"http": ":80"}}
    swarm.manager_host.write("/tmp/wakegate.toml", tomli_w.dumps(file))
    lent = *PYTHON_VOLUMES, f"{swarm.manager.socket}:/docker.sock", "/tmp/wakegate.toml:/w.toml"
    options = "--network=back", "--env=WAKEGATE_STATE_DIR=/tmp/state", f"--workdir={CHECKOUT}"
    wakegate_there = sys.executable, "-m", "wakegate"
    volumes = [f"--volume={each}" for each in lent]
    run = "run", "--detach", "--name=gate", *options, *volumes, "python:1"
    swarm.cli(*run, *wakegate_there, "run", "-c", "/w.toml")
    try:
        get = "busybox", "wget", "-qO-", "--header=Host: app.test", "http://127.0.0.1/"
        until(lambda: "Wakegate is listening" in swarm.cli("logs", "gate"))
        assert swarm.cli("exec", "gate", *get) == "ok"
        assert "10.79.0." in swarm.cli("exec", "gate", *wakegate_there, "status", "app", "--json")
    finally:
        print(swarm.cli("logs", "gate"))
        swarm.cli("rm", "--force", "gate")
