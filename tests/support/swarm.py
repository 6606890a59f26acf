"""A swarm of two Docker hosts, booted inside the throwaway host that the test runs in."""

import atexit
import json
from contextlib import ExitStack
from functools import cache
from urllib.parse import quote

from hosts.engine import Engine
from hosts.host import HostError, here
from hosts.lan import lan, neighbour
from tests.support.waiting import until

MANAGER, WORKER = "10.78.0.2", "10.78.0.3"
_NET = 78
TRIES = 5


class Swarm:
    def __init__(self, stack):
        stack.enter_context(lan(here(), _NET))
        self.manager_host, self.worker_host = (
            stack.enter_context(neighbour(here(), "docker", _NET, number)).host for number in (2, 3)
        )
        self.manager, self.worker = Engine(self.manager_host), Engine(self.worker_host)
        self.socket = self.manager_host.path(self.manager.socket)
        # Or a manager that a test has paused might mark the worker as down, in the next test.
        self.cli("swarm", "init", "--advertise-addr", MANAGER, "--dispatcher-heartbeat=1m")
        self.join()

    def cli(self, *words):
        """An update is refused if the swarm, or policyd, has made one since its read."""
        for _ in range(TRIES - 1):
            try:
                return self.manager.cli(*words)
            except HostError as error:
                if "update out of sequence" not in str(error):
                    raise
        return self.manager.cli(*words)

    def join(self):
        token = self.manager.get("/swarm")["JoinTokens"]["Worker"]
        self.worker.cli("swarm", "join", "--token", token, f"{MANAGER}:2377")
        self._until_ready()

    def _until_ready(self):
        until(lambda: [n["Status"]["State"] for n in self.manager.get("/nodes")] == ["ready"] * 2)

    def create(self, name, *options, image="web:1", command=(), port=8080):
        """With no task yet, unless the options say otherwise."""
        published = [f"--publish=mode=host,target={port}"] if port else []
        count = [] if "--mode=global" in options else ["--replicas=0"]
        flags = "--detach", "--no-resolve-image", f"--name={name}", *count, *published, *options
        self.cli("service", "create", *flags, image, *command)

    def scale(self, name, count):
        self.cli("service", "scale", "--detach", f"{name}={count}")

    def update(self, name, *options):
        self.cli("service", "update", "--detach", "--no-resolve-image", *options, name)

    def spec(self, name):
        return self.manager.get(f"/services/{name}")["Spec"]

    def replicas(self, name):
        return self.spec(name)["Mode"]["Replicated"]["Replicas"]

    def running(self, name):
        """Its tasks, by their ids."""
        tasks = self.manager.get(f"/tasks?filters={quote(json.dumps({'service': [name]}))}")
        return {task["ID"]: task for task in tasks if task["Status"]["State"] == "running"}

    def until_none_runs(self, name):
        until(lambda: not self.running(name))

    def node(self, role):
        return next(n["ID"] for n in self.manager.get("/nodes") if n["Spec"]["Role"] == role)

    def clear(self):
        """Their containers outlast this by a second."""
        self.manager.resume()
        for service in self.manager.get("/services"):
            self.manager.request("DELETE", f"/services/{service['ID']}")
        self._until_ready()


@cache
def shared_swarm():
    """One for all the tests in this host, on a network of its own. Each `clear`s it afterwards.

    No fixture could keep it, since all end whenever the next test needs another kind of host.
    """
    stack = ExitStack()
    atexit.register(stack.close)
    return Swarm(stack)
