"""Scraping a daemon, and asking promtool."""

import socket
import subprocess

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.needs import require
from tests.support.ports import accepts, free_port
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until


def promtool(*arguments, text=None):
    command = [require("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text):
    return [each for family in text_string_to_metric_families(text) for each in family.samples]


def values(text):
    """By name and labels, as in `service_state app awake`."""
    return {
        " ".join([each.name.removeprefix("wakegate_"), *each.labels.values()]): each.value
        for each in samples(text)
    }


class Target:
    """Turns on the metrics of the table `api` or `gateway`."""

    def __init__(self, wakegate, table):
        self.port = free_port()
        wakegate.config.setdefault(table, {})["metrics"] = f"127.0.0.1:{self.port}"

    def get(self, path="/metrics", method="GET"):
        until(lambda: accepts(self.port))
        url = f"http://127.0.0.1:{self.port}{path}"
        return httpx.request(method, url, trust_env=False, verify=False, timeout=CLIENT_SECONDS)

    def read(self):
        return values(self.get().text)

    def until(self, wanted):
        """None stands for a series that is absent."""
        wrong = {}

        def agrees():
            found = self.read()
            wrong.clear()
            wrong.update({k: found.get(k) for k, value in wanted.items() if found.get(k) != value})
            return not wrong

        try:
            until(agrees)
        except AssertionError:
            raise AssertionError(f"these stayed wrong: {wrong}") from None

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), CLIENT_SECONDS)
