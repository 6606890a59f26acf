"""Against a policyd from before wakes were recorded, and with a stranger's text."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.waiting import until
from wakegate import wake_words

SERVICE = {"name": "app", "state": "asleep", "why": "it is", "held": 0, "in_flight": 0}
SERVICE |= {"copies": [], "routes": [], "protocol": "http", "sleeps": True, "certificate": None}


class OlderPolicyd(BaseHTTPRequestHandler):
    def do_GET(self):
        known = self.path in ("/api/v1/services", "/api/v1/services/app")
        status = {"services": [SERVICE], "gateway": {"connected": 1, "problems": []}}
        self.send_response(200 if known else 405 if "wakes" in self.path else 404)
        self.send_header(
            "Content-Type", "application/json" if known else "application/problem+json"
        )
        self.end_headers()
        self.wfile.write(json.dumps(status if known else {"detail": "no"}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def older(wakegate):
    with HTTPServer(("127.0.0.1", 0), OlderPolicyd) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        wakegate.env |= {"WAKEGATE_URL": url, "WAKEGATE_TOKEN": "wg_any"}
        yield wakegate
        server.shutdown()


def test_an_older_policyd_still_answers_all_that_it_can(older):
    assert older.cli("why", "app").stdout == "app is asleep: it is.\n"
    assert "woken" not in older.cli("status", "app").stdout
    assert "records no wakes" in older.cli("wakes", "app", code=1).stderr
    watch = older.spawn("status", "--watch")
    until(lambda: " app is asleep: it is.\n" in older.log())
    watch.terminate()
    watch.wait()


def test_a_long_cause_keeps_both_its_ends_and_steers_no_terminal():
    shown = wake_words.cause({"cause": {"text": "GET /" + "\x1b[2J\n" * 200 + " (Robot\u202e)"}})
    assert shown.isprintable()
    assert len(shown) <= wake_words.MAX_CAUSE_CHARACTERS
    assert shown.startswith(r"GET /\x1b[2J\n")
    assert shown.endswith(r"(Robot\u202e)")


def test_a_time_is_given_in_a_unit_that_suits_it():
    shown = [wake_words.took(seconds) for seconds in (0.00042, 0.0421, 0.9999, 42.14, 600)]
    assert shown == ["0.4 ms", "42 ms", "1.0 s", "42.1 s", "10 min"]
