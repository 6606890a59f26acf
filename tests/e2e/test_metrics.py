"""The gateway's /metrics and /healthz."""

import socket
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.metrics import MAX_CONNECTIONS
from tests.e2e.clients import hold, occupy, reply_on, send
from tests.e2e.crew import client_at_each
from tests.e2e.lives import crash
from tests.support.ports import accepts, free_port
from tests.support.processes import frozen, parts_of
from tests.support.waiting import until


class Scraper:
    def __init__(self, port):
        self.port = port

    def get(self, path, method="GET"):
        url = f"http://127.0.0.1:{self.port}{path}"
        return httpx.request(method, url, trust_env=False, verify=False, timeout=30)

    def read(self):
        """By name and label, as in `held_app`."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {
            "_".join(
                [each.name.removeprefix("wakegate_gateway_"), *each.labels.values()]
            ): each.value
            for family in families
            for each in family.samples
        }

    def until(self, **wanted):
        until(lambda: wanted.items() <= self.read().items())

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), 30)


@pytest.fixture
def scraper(wakegate):
    wakegate.config["gateway"]["metrics"] = f"127.0.0.1:{(port := free_port())}"
    return Scraper(port)


def test_one_answer_covers_all_workers_and_a_scrape_wakes_nothing(wakegate, scraper):
    wakegate.config["gateway"]["workers"] = 2
    app, cold = wakegate.add(), wakegate.add("cold", app={"start_when": "never"})
    wakegate.run()
    scraper.until(requests_total_app=0, pool_size_app=0, workers_accepting=2, policyd_connected=1)
    assert not app.events("start")
    for client in client_at_each(wakegate, app, 2).values():
        reply_on(send(app, over=client)).json()
    assert app.request(headers={"Host": "stranger.test"}).status == 404
    with occupy(app, "go"), hold(cold):
        scraper.until(
            requests_total_app=3,
            in_flight_app=1,
            pool_size_app=1,
            held_cold=1,
            connections=2,
            refusals_total_no_route=1,
            refusals_total_queue_full=0,
        )
    assert "stranger" not in scraper.get("/metrics").text


def test_counters_go_on_through_an_upgrade_and_a_crash(wakegate, scraper):
    app = wakegate.add()
    wakegate.run()
    app.request().json()
    wakegate.cli("gateway", "--upgrade")
    app.request().json()
    scraper.until(requests_total_app=2, workers_accepting=1, workers_other=0)
    for worker in wakegate.workers():
        crash(worker.pid)
    app.request().json()
    wakegate.cli("gateway", "--upgrade")
    app.request().json()
    scraper.until(requests_total_app=4)


def test_it_is_healthy_without_policyd_but_not_without_a_worker_that_answers(wakegate, scraper):
    policyd, _ = wakegate.run_apart()
    crash(policyd.pid)
    scraper.until(policyd_connected=0)
    assert scraper.get("/healthz").status_code == 200
    with frozen(wakegate.workers()[0].pid):
        until(lambda: scraper.get("/healthz").status_code == 503)
    until(lambda: scraper.get("/healthz").status_code == 200)


def test_idle_and_malformed_scrapers_are_bounded_and_keep_nobody_out(wakegate, scraper):
    wakegate.run()
    assert scraper.get("/").status_code == 404
    assert scraper.get("/metrics", "POST").status_code == 405
    with ExitStack() as stack:
        idlers = [stack.enter_context(scraper.connect()) for _ in range(2 * MAX_CONNECTIONS)]
        assert {idler.recv(1) for idler in idlers[:MAX_CONNECTIONS]} == {b""}
        idlers[-1].sendall(b"\0nonsense\r\n\r\n")
        assert b" 400 " in idlers[-1].recv(100)
        assert scraper.get("/healthz").status_code == 200


def test_its_process_comes_and_goes_with_the_key_and_is_replaced_if_it_dies(wakegate, scraper):
    address = wakegate.config["gateway"].pop("metrics")
    _, gateway = wakegate.run_apart()
    assert not parts_of(gateway, "metrics")
    wakegate.config["gateway"]["metrics"] = address
    wakegate.reload()
    assert scraper.get("/healthz").status_code == 200
    crash(parts_of(gateway, "metrics")[0].pid)
    assert scraper.get("/healthz").status_code == 200
    assert not any("aiohttp" in region.path for region in wakegate.workers()[0].memory_maps())
    del wakegate.config["gateway"]["metrics"]
    wakegate.reload()
    assert not parts_of(gateway, "metrics") and not accepts(scraper.port)
