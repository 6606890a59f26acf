"""What woke it, and why it will not sleep, through the real daemons."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from pytest import approx

from tests.e2e.api import bearer, make_token, ok, problem
from tests.support.waiting import until

ROUNDING = 0.005
"""The gateway's clock counts milliseconds."""
ROBOT = {"User-Agent": "UptimeRobot/2.0"}


def wakes(wakegate, name="app", **more):
    return ok(wakegate.api.get(f"services/{name}/wakes", **more))["wakes"]


def keepers(service):
    return {keeper["kind"]: keeper for keeper in service.status()["keepers"]}


def test_a_wake_adds_up_to_the_clients_wait_and_outlasts_policyd(wakegate):
    db = wakegate.add("db", app={"start_when": "db-may"})
    app = wakegate.add(depends_on=["db"], app={"start_when": "app-may"})
    policyd, _ = wakegate.run_apart()
    with ThreadPoolExecutor() as client:
        reply = client.submit(app.request, "/up?key=secret", headers=ROBOT)
        for phase, file in (("dependencies", "db-may"), ("readiness", "app-may")):
            until(lambda: any((w["phases"][phase] or 0) > 0.4 for w in wakes(wakegate)))  # noqa: B023
            wakegate.touch(file)
        waited = float(re.search(r"dur=([\d.]+)", reply.result().headers["Server-Timing"])[1])
    until(lambda: wakes(wakegate)[0]["phases"]["release"] is not None)
    (wake,) = wakes(wakegate)
    assert sum(wake["phases"].values()) == approx(wake["seconds"], abs=1e-5)
    # The two messages between the daemons are in no phase, and may take any time.
    assert 0.8 < wake["seconds"] - wake["phases"]["release"] < waited / 1000 + ROUNDING
    call = {"method": "GET", "path": "/up", "source": "127.0.0.1", "user_agent": "UptimeRobot/2.0"}
    text = "GET /up from 127.0.0.1 (UptimeRobot/2.0)"
    assert wake["cause"] == {"kind": "traffic", "text": text, "call": call}
    assert db.status()["last_wake"]["cause"]["text"] == f"app, which was woken by {text}"

    since = app.until("awake")["since"]
    policyd.terminate()
    policyd.wait()
    away_at = time.time()
    wakegate.start("policyd")
    after = app.until("awake", since=since)["last_wake"]
    assert after | {"awake_seconds": 0} == wake | {"awake_seconds": 0}
    timeline = ok(wakegate.api.get("services/app/timeline", params={"hours": 1}))
    ((left, back),), (before, later) = timeline["unknown"], timeline["awake"]
    assert left - 0.001 <= away_at <= back
    assert (before[1], later) == (left, [back, timeline["until"]])


def test_why_names_what_woke_it_and_the_monitor_that_keeps_it_awake(wakegate):
    app = wakegate.add()
    wakegate.run()
    assert wakegate.cli("wakes", "app").stdout == "app has no wake on record.\n"
    wakegate.cli("wake", "app")
    with ThreadPoolExecutor() as client:
        client.submit(app.request, "/feed?wait_for=finish")
        until(lambda: "open" in keepers(app))
        text, sleeps_at = keepers(app)["open"]["text"], app.status()["sleeps_at"]
        wakegate.touch("finish")
    assert (text, sleeps_at) == ("1 open request: GET /feed from 127.0.0.1", None)
    app.request("/up", headers={"User-Agent": "Robot\u202e\x9b2J".encode()})
    until(lambda: "open" not in (now := keepers(app)) and "/up" in now["latest"]["text"])
    first, woken, course, kept, *_ = wakegate.cli("why", "app").stdout.splitlines()
    assert first.startswith("app is awake: it has been idle for")
    assert woken.startswith("  Last woken by a `wake` command from the operator, ")
    assert re.fullmatch(r"  That wake took .+ \(.*start .+, readiness .+\)\.", course)
    assert r"its latest request, GET /up from 127.0.0.1 (Robot\u202e\x9b2J), " in kept
    told = json.loads(wakegate.cli("why", "app", "--json").stdout)
    assert 500 < datetime.fromisoformat(told["sleeps_at"]).timestamp() - time.time() <= 600
    _, row = wakegate.cli("wakes", "app").stdout.splitlines()
    assert re.search(r" ready .* a `wake` command from the operator$", row)
    (listed,) = json.loads(wakegate.cli("wakes", "app", "--json").stdout)["wakes"]
    assert listed["id"] == told["last_wake"]["id"]
    assert "did you mean app?" in wakegate.cli("wakes", "ap", code=2).stderr


def test_only_the_operator_learns_of_other_projects(wakegate):
    wakegate.config["capacity"] = {"resources": {"gpu": 1}}
    model = {"resources": {"gpu": 1}, "reserve": False}
    db, shop = wakegate.add("db", **model), wakegate.add("shop", depends_on=["db"])
    app = wakegate.add(**model, idle={"wake_seconds": 60})
    wakegate.run()
    of_db, of_app = (bearer(make_token(wakegate, "member", name)) for name in ("db", "app"))
    with ThreadPoolExecutor() as client, app.connection() as waiting:
        client.submit(shop.request, "/basket?wait_for=finish")
        try:
            shop.until(in_flight=1)
            waiting.request("GET", "/", headers={"Host": app.host})
            assert app.until("waking", held=1)["why"].endswith("; the room is held by db")
            assert "held by" not in wakegate.api.get("services/app", headers=of_app).text
            assert "shop, which was woken by GET /basket" in str(db.status())
            for path in ("services/db", "services/db/wakes"):
                seen = wakegate.api.get(path, headers=of_db).text
                assert "another project" in seen
                assert not re.search("shop|basket", seen)
            for part in ("wakes", "timeline"):
                problem(wakegate.api.get(f"services/shop/{part}", headers=of_db), 404)
        finally:
            wakegate.touch("finish")
