"""Monitors, scanners and pooled connections, against real copies."""

import time

from tests.e2e.test_metrics import scraper  # noqa: F401
from tests.support.waiting import until

KUMA = {"User-Agent": "Uptime-Kuma/1.23"}
RULES = [{"path": "/robots.txt"}, {"user_agent": "Uptime-Kuma*", "status": 200, "body": "zzz"}]
BROWSER = {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


def until_monitor_sees(app, status):
    until(lambda: app.request(headers=KUMA).status == status)


def test_a_monitor_neither_wakes_a_service_nor_keeps_it_awake(wakegate):
    app = wakegate.add(idle={"ignore": RULES})
    wakegate.run()
    until_monitor_sees(app, 200)
    assert app.request("/robots.txt").status == 503 and not app.events("start")
    assert app.request("/write", "POST", headers=KUMA).json()["path"] == "/write"
    assert app.request("/check", headers=KUMA).json()["path"] == "/check"
    app.table["idle"]["idle_seconds"] = 1
    wakegate.reload()
    until(lambda: app.request("/check", headers=KUMA).body == b"zzz")
    app.until("asleep")
    assert len(app.events("start")) == 1


def test_a_monitor_is_told_of_a_stop_and_of_a_failed_start(wakegate):
    app = wakegate.add(app={"start_fails": 1}, idle={"ignore": RULES})
    wakegate.run()
    wakegate.cli("stop", app.name)
    until_monitor_sees(app, 503)
    wakegate.cli("start", app.name, code=None)
    assert app.request().status == 503
    starts = len(app.events("start"))
    until(lambda: "any traffic will try again" in wakegate.cli("why", app.name).stdout)
    assert b"failed to start" in app.request(headers=KUMA).body
    assert len(app.events("start")) == starts


def test_ignored_requests_and_waiting_pages_are_counted_through_an_upgrade(wakegate, scraper):  # noqa: F811
    app = wakegate.add(app={"start_when": "never"}, idle={"ignore": RULES, "waiting_page_after": 0})
    wakegate.run()
    for _ in range(2):
        app.request("/robots.txt"), app.request(headers=KUMA), app.request(headers=BROWSER)
        wakegate.cli("gateway", "--upgrade")
    scraper.until(requests_total_app=6, ignored_total_app=4, waiting_pages_total_app=2)


def test_the_wake_goes_on_for_a_page_although_the_old_copy_has_yet_to_exit(wakegate):
    app = wakegate.add(app={"exit_when": "go"}, idle={"idle_seconds": 1, "waiting_page_after": 0})
    wakegate.run()
    app.request().json()
    until(lambda: app.events("term"))
    assert b"Starting up" in app.request(headers=BROWSER).body
    wakegate.touch("go")
    until(lambda: len(app.events("start")) == 2)


def test_the_owners_page_is_read_on_reload_and_its_loss_stops_nothing(wakegate):
    idle = {"waiting_page_after": 0, "waiting_page": "wait.html"}
    app, file = wakegate.add(app={"start_when": "never"}, idle=idle), wakegate.folder / "wait.html"
    file.write_text("<p>One")
    policyd, _ = wakegate.run_apart()
    assert app.request(headers=BROWSER).body.startswith(b"<p>One")
    file.write_text("<p>Two")
    wakegate.reload()
    assert app.request(headers=BROWSER).body.startswith(b"<p>Two")
    file.unlink()
    policyd.terminate()
    policyd.wait()
    wakegate.start("policyd")
    until(lambda: b"Starting up" in app.request(headers=BROWSER).body)
    assert "wait.html: No such file" in wakegate.log()


def test_a_scanner_wakes_no_database_and_a_silent_pool_lets_it_sleep(wakegate):
    idle = {"idle_seconds": 1, "wake_on": "data", "close_quiet_after": 0.5}
    database = wakegate.add(protocol="tcp", idle=idle)
    wakegate.run()
    with database.socket() as scanner, database.socket() as pooled:
        asked = time.monotonic()
        pooled.sendall(b"hello")
        with pooled.makefile("rb") as replies:
            assert replies.read().endswith(b"\nhello")
        database.until("asleep")
        (start,) = database.events("start")
        assert start["at"] > asked
        scanner.sendall(b"now")
        assert int(scanner.recv(100).split()[0]) != start["pid"]
