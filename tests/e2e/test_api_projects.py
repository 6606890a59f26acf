"""Making, changing and retiring projects through the API."""

import codecs
import json

from tests.e2e.api import (
    CONFIRMED,
    bearer,
    change,
    environment,
    fields,
    keyed,
    make_token,
    ok,
    outcome,
    problem,
    restart,
    run_policyd,
    scaling,
    settle,
)
from tests.support.waiting import until

SCALING = "projects/app/scaling"


def out_of_the_file(wakegate, **keys):
    service = wakegate.add(**keys)
    return service, wakegate.config["services"].pop(service.name)


def test_a_change_is_guarded_by_its_revision_and_its_key(wakegate):
    service = wakegate.add(idle=False)
    run_policyd(wakegate)
    settle(wakegate)
    body = change(wakegate, copies=2, safety=CONFIRMED)
    first = outcome(wakegate, wakegate.api.put(SCALING, json=body))
    assert first["status"] == "succeeded"
    assert ok(wakegate.api.put(SCALING, json=body), 202)["operation"] == first
    assert fields(wakegate.api.put(SCALING, json=body | {"copies": 3})) == ["idempotency_key"]
    assert "revision" in problem(wakegate.api.put(SCALING, json=body | keyed()), 409)["detail"]
    now = scaling(wakegate)
    assert (now["desired_copies"], now["applied_copies"], now["operation"]) == (2, 2, first)
    assert [(each["index"], each["ready"]) for each in now["replicas"]] == [(0, True), (1, True)]
    assert {copy["index"] for copy in service.status()["copies"]} == {0, 1}
    assert ok(wakegate.api.get("projects/app/operations"))["operations"][0] == first


def test_the_policy_and_safety_that_are_shown_are_taken_back_as_no_change(wakegate):
    wakegate.add(idle={"idle_seconds": "10m"})
    wakegate.add("plain", idle=False, stateless=False)
    wakegate.add("remote", upstream=["127.0.0.1:1", "127.0.0.1:2"], idle=False)
    wakegate.config["limits"] = {"min_idle_seconds": 400, "max_wake_seconds": 10}
    run_policyd(wakegate)
    for name in wakegate.config["services"]:
        settle(wakegate, name)
        now = scaling(wakegate, name)
        same = {"policy": now["policy"], "safety": now["safety"], "copies": now["desired_copies"]}
        reply = wakegate.api.put(f"projects/{name}/scaling", json=change(wakegate, name, **same))
        assert ok(reply, 202)["operation"]["summary"] == "verify its copies"


def test_a_bad_body_names_its_field_and_neither_it_nor_a_dry_run_changes_anything(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    before, put = scaling(wakegate), wakegate.api.put
    for body, field in [
        ({"copies": "2"}, "copies"),
        ({"policy": {"idle": {"busy": {"command": ["true"]}}}}, "policy.idle.busy"),
        ({"policy": {"idle": {"idle_seconds": "soon"}}}, "policy.idle.idle_seconds"),
        ({"plan": "enterprise"}, "plan"),
        ({"copies": 2}, "safety.singleton_schedules"),
    ]:
        assert field in fields(put(SCALING, json=change(wakegate, **body)))
    for text in (b"", b"[]", b"{", b"\xff", b"[" * 5000, b'{"a": NaN}', b'{"a": "\\ud800"}'):
        assert fields(put(SCALING, content=text)) == ["body"]
    for env in ({"A": ["hunter2"]}, {"A=hunter2": "x"}, "A=hunter2"):
        refusal = wakegate.api.post("projects/app/releases", json=keyed(env=env))
        assert fields(refusal)[0].startswith("env") and "hunter2" not in refusal.text
    assert fields(put("projects/new", json={"hosts": "app.test", "port": 80})) == ["hosts"]
    assert fields(put("projects/-", json={"hosts": "new.test"})) == ["id"]
    problem(put("projects/app", json={"hosts": "new.test"}), 409)
    problem(put(SCALING, content=b" " * (2**20 + 1)), 413)
    problem(put(SCALING, json={"policy": dict.fromkeys(range(4096))}), 413)

    sound = change(wakegate, policy={"idle": {"idle_seconds": 5}})
    assert ok(put(f"{SCALING}?dry_run=true&memory_mb=64&cpu_millicores=", json=sound)) == {}
    assert fields(put(f"{SCALING}?dry_run=true&memory_mb=0", json=sound)) == ["memory_mb"]
    assert fields(put(f"{SCALING}?memory_mb=64", json=sound)) == ["memory_mb"]
    size = dict.fromkeys(["current_memory_mb", "current_cpu_millicores", "cpu_millicores"])
    resize = change(wakegate, **size, memory_mb=64, acknowledge_disruption=True)
    assert ok(wakegate.api.post("projects/app/resize?dry_run=true", json=resize)) == {}
    assert scaling(wakegate) == before
    assert [each["id"] for each in ok(wakegate.api.get("projects"))["projects"]] == ["app"]


def test_json_is_taken_as_clients_send_it(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    body = json.dumps({"name": "Café", "role": "operator"}, ensure_ascii=False).encode()
    for content, headers in [
        (body, {}),
        (body, {"Content-Type": "application/x-www-form-urlencoded"}),
        (codecs.BOM_UTF8 + body, {"Content-Type": "application/json; charset=utf-8"}),
        (iter([body[:5], body[5:]]), {}),
    ]:
        made = ok(wakegate.api.post("tokens", content=content, headers=headers), 201)
        assert made["token"]["name"] == "Café"


def test_a_project_is_made_replaced_and_retired_with_no_file_across_restarts(wakegate):
    service, table = out_of_the_file(wakegate, idle=False, env={"VERSION": "1"})
    table["command"] = ["sh", "-c", 'echo first life; exec "$@"', "sh", *table["command"]]
    policyd, _ = wakegate.run_apart()
    assert ok(wakegate.api.put("projects/app", json=table), 201)["project"]["source"] == "api"
    owner = bearer(make_token(wakegate, "owner"))
    assert environment(service)["VERSION"] == "1"
    settle(wakegate)
    policyd = restart(wakegate, policyd)
    replaced = ok(wakegate.api.put("projects/app", json=table | {"env": {"VERSION": "2"}}))
    assert replaced["operation"]["kind"] == "release"
    settle(wakegate)
    wakegate.reload()
    assert environment(service)["VERSION"] == "2"
    assert "first life" in wakegate.api.get("services/app/logs").text

    assert ok(wakegate.api.delete("projects/app", headers=owner)) == {"id": "app"}
    assert not service.running() and not list((wakegate.state / "logs").glob("app.*"))
    restart(wakegate, policyd)
    problem(wakegate.api.get("projects/app"), 404)
    ok(wakegate.api.put("projects/app", json={"hosts": "app.test", "port": 80}), 201)
    problem(wakegate.api.get("projects/app", headers=owner), 401)
    assert wakegate.api.get("services/app/logs").text == ""
    assert ok(wakegate.api.get("projects/app/operations"))["operations"] == []


def test_a_policy_saved_before_the_first_release_applies_to_it(wakegate):
    service, table = out_of_the_file(wakegate, idle=False)
    policyd = run_policyd(wakegate)
    made = ok(wakegate.api.put("projects/app", json={"hosts": "app.test", "port": 80}), 201)
    assert (made["project"]["runtime"], made["operation"]) == (None, None)
    body = change(wakegate, copies=2, safety=CONFIRMED, policy={"max_copies": 3})
    assert outcome(wakegate, wakegate.api.put(SCALING, json=body))["status"] == "succeeded"
    restart(wakegate, policyd)
    ok(wakegate.api.put("projects/app", json=table))
    until(lambda: scaling(wakegate)["applied_copies"] == len(service.running()) == 2)
    assert scaling(wakegate)["policy"]["max_copies"] == 3


def test_an_operation_is_cancelled_and_those_who_wait_on_a_retired_project_are_answered(
    wakegate, meanwhile
):
    service = wakegate.add(command=["sleep", "600"])
    run_policyd(wakegate)

    def deploy():
        accepted = ok(wakegate.api.post("projects/app/releases", json=keyed()), 202)
        return f"projects/app/operations/{accepted['operation']['id']}"

    first = deploy()
    assert ok(wakegate.api.get(f"{first}?wait=0.01"))["operation"]["finished_at"] is None
    problem(wakegate.api.post("projects/app/releases", json=keyed()), 409)
    assert ok(wakegate.api.post(f"{first}/cancel"))["operation"]["status"] == "cancelled"
    waits = [
        meanwhile(wakegate.api.get, f"{deploy()}?wait=30"),
        *(meanwhile(wakegate.api.post, f"services/app/{v}") for v in ("wake", "restart", "hold")),
    ]
    service.until("waking")
    retirements = [meanwhile(wakegate.api.delete, "projects/app") for _ in range(2)]
    assert sorted(each.result().status_code for each in retirements) == [200, 404]
    assert {each.result().status_code for each in waits} <= {404, 409}


def test_why_ends_with_what_blocks_automation(wakegate):
    policy = {"enabled": True, "horizontal": True, "max_copies": 2, "singleton_schedules": True}
    service = wakegate.add(idle=False, scaling=policy, command=["sleep", "600"])
    run_policyd(wakegate)

    def agree():
        reason = scaling(wakegate)["blocked_reason"]
        return reason and service.status()["why"].endswith(f"; automation is blocked: {reason}")

    until(agree)


def test_two_projects_on_one_plan_each_get_its_copies(wakegate):
    services = [wakegate.add(name, idle=False, plan="ignite") for name in ("app", "other")]
    run_policyd(wakegate)
    for name in ("app", "other"):
        path, body = f"projects/{name}/scaling", change(wakegate, name, safety=CONFIRMED)
        assert fields(wakegate.api.put(path, json=body | {"copies": 3})) == ["copies"]
        done = outcome(wakegate, wakegate.api.put(path, json=body | {"copies": 2}), name)
        assert done["status"] == "succeeded"
    assert [len(service.running()) for service in services] == [2, 2]
