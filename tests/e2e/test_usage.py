"""The meter with real processes. Every bound on a time is measured round the thing itself."""

import csv
import json
import time
from decimal import Decimal

from tests.e2e.api import bearer, fields, make_token, ok, problem, restart, run_policyd
from tests.support.waiting import until

A_CENT_A_MILLISECOND = {"gib_hour_cents": 900_000}
"""For a copy of 4 GiB, which is only declared."""


def usage(wakegate, **query):
    return ok(wakegate.api.get("usage", params=query))["services"]


def ledger(wakegate, *words):
    return json.loads(wakegate.cli("usage", "--ledger", "--json", *words).stdout)["lines"]


def test_a_preview_is_metered_through_a_kill_of_policyd_to_its_final_settlement(wakegate):
    wakegate.config |= {"metering": A_CENT_A_MILLISECOND, "capacity": {"memory_mb": 4096}}
    app = wakegate.add(tier="preview", plan="pro", memory_mb=4096)
    policyd, _ = wakegate.run_apart()
    began = time.monotonic()
    app.request()
    up = time.monotonic()
    assert usage(wakegate)[0]["wakes"] == 1
    restart(wakegate, policyd)
    app.until("awake")
    still_up = time.monotonic()
    wakegate.cli("sleep", "app")
    app.until("asleep")
    ended = time.monotonic()
    (asleep,) = json.loads(wakegate.cli("usage", "--json").stdout)["services"]
    assert still_up - up - 0.002 <= asleep["awake_seconds"] <= ended - began + 0.002
    assert Decimal(asleep["cost_cents"]) == Decimal(str(asleep["awake_seconds"])) * 1000
    assert (asleep["name"], asleep["wakes"]) == ("app", 1)
    until(lambda: usage(wakegate)[0]["memory_gib_hours_saved"] > asleep["memory_gib_hours_saved"])
    assert usage(wakegate)[0]["awake_seconds"] == asleep["awake_seconds"]

    wakegate.cli("retire", "app")
    lines = ledger(wakegate)
    assert lines[-1]["kind"] == "final"
    assert sum(line["billed_cents"] for line in lines) == asleep["charged_cents"]
    assert ledger(wakegate, "--after", lines[-1]["serial"]) == []
    assert "app (retired)" in wakegate.cli("usage").stdout
    assert " final " in wakegate.cli("usage", "app", "--ledger").stdout


def test_a_copy_that_died_with_policyd_is_not_charged_for_the_time_since(wakegate):
    app = wakegate.add(idle=False)
    began = time.monotonic()
    policyd = run_policyd(wakegate)
    app.until("awake")
    known = usage(wakegate)[0]["awake_seconds"]
    policyd.kill()
    policyd.wait()
    ended = time.monotonic()
    for process in wakegate.processes():
        process.kill()
    until(lambda: not app.running())
    del wakegate.config["services"]["app"]
    run_policyd(wakegate)
    (retired,) = usage(wakegate)
    assert 0 < known <= retired["awake_seconds"] <= ended - began
    assert (retired["charged_cents"], bool(retired["retired_at"])) == (0, True)


def test_a_team_sees_its_own_project_and_nothing_of_a_forerunner(wakegate):
    app = wakegate.add()
    wakegate.add("other")
    wakegate.add("theirs", idle=False, upstream=["127.0.0.1:9"])
    table = dict(app.table)
    del wakegate.config["services"]["app"]
    run_policyd(wakegate)
    for _ in range(2):
        ok(wakegate.api.put("projects/app", json=table), 201)
        member = bearer(make_token(wakegate, "member"))
        (own,) = ok(wakegate.api.get("usage", headers=member))["services"]
        assert (own["name"], own["wakes"], own["retired_at"]) == ("app", 0, None)
        assert ok(wakegate.api.get("usage/ledger", headers=member))["lines"] == []
        for path in ("usage", "usage/ledger"):
            problem(wakegate.api.get(path, params={"name": "other"}, headers=member), 404)
        ok(wakegate.api.post("services/app/wake"))
        ok(wakegate.api.delete("projects/app"))
    shown = [(each["name"], each["wakes"]) for each in usage(wakegate)]
    assert shown == [("app", 1), ("app", 1), ("other", 0)]
    first = ok(wakegate.api.get("usage/ledger", params={"limit": 1}))
    assert (len(first["lines"]), first["more"]) == (1, True)


def test_csv_has_every_field_of_the_json_and_keeps_names_as_text(wakegate):
    wakegate.config["plans"] = {"=1+1": {}}
    for name in ("007", "1e5", "blog"):
        wakegate.add(name, plan="=1+1")
    run_policyd(wakegate)
    rows = list(csv.DictReader(wakegate.cli("usage", "--csv").stdout.splitlines()))
    assert [(row["name"], row["plan"]) for row in rows] == [
        *[("'007", "'=1+1"), ("'1e5", "'=1+1"), ("blog", "'=1+1")]
    ]
    assert rows[0].keys() == usage(wakegate)[0].keys()
    ok(wakegate.api.delete("projects/blog"))
    text = wakegate.cli("usage", "--ledger", "--csv", "--since", "2020-01").stdout
    assert next(csv.DictReader(text.splitlines())).keys() == ledger(wakegate)[0].keys()


def test_a_bad_period_or_name_is_refused_with_the_reason(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    for words, reason in {
        ("--since", "31/01/2027"): "allowed a time such as 2027-01",
        ("--since", "2027-01-31T14:30"): "--since: allowed the start of a UTC hour",
        ("--since", "2027-02", "--until", "2027-01"): "--until: allowed a time after",
        ("apq",): "did you mean app?",
        ("a*",): "there is no project named 'a*'",
    }.items():
        assert reason in wakegate.cli("usage", *words, code=2).stderr
    assert fields(wakegate.api.get("usage", params={"since": "2027-01-01T00:00"})) == ["since"]
    assert usage(wakegate, until="2020-01-01T05:30:00+05:30")[0]["awake_seconds"] == 0
