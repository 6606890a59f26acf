"""Who may do what."""

import json

from policyd.tokens import Grant
from tests.e2e.api import (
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

ROLES = ["member", "admin", "owner", "operator"]
APART = ["previews", "agent"]
PREVIEW = "projects/{id}/previews/{preview}"
# The least role, what it gets for an empty body, and other roles that get in. Retiring comes last.
ROUTES = {
    "GET services": ("member", 200),
    "GET services/{name}": ("member", 200),
    "GET services/{name}/logs": ("member", 200),
    "GET services/{name}/wakes": ("member", 200),
    "GET services/{name}/timeline": ("member", 200),
    "POST services/{name}/hold": ("admin", 200),
    "POST services/{name}/{verb}": ("admin", 200),
    "POST reload": ("operator", 200),
    "GET projects": ("member", 200),
    "GET projects/{id}": ("member", 200),
    "PUT projects/{id}": ("operator", 422),
    "GET projects/{id}/activity": ("member", 200),
    "GET projects/{id}/scaling": ("member", 200),
    "PUT projects/{id}/scaling": ("admin", 422),
    "POST projects/{id}/resize": ("admin", 422),
    "POST projects/{id}/releases": ("admin", 422),
    "GET projects/{id}/operations": ("member", 200),
    "GET projects/{id}/operations/{operation}": ("member", 200),
    "POST projects/{id}/operations/{operation}/cancel": ("admin", 200),
    "POST tokens": ("admin", 422),
    "GET tokens": ("admin", 200),
    "DELETE tokens/{token}": ("admin", 200),
    "GET projects/{id}/previews": ("member", 200, "previews"),
    f"GET {PREVIEW}": ("member", 404, "previews"),
    f"PUT {PREVIEW}": ("admin", 422, "previews"),
    f"GET {PREVIEW}/operations/{{operation}}": ("member", 404, "previews"),
    f"DELETE {PREVIEW}": ("admin", 200, "previews"),
    "GET usage": ("member", 200, "agent"),
    "GET usage/ledger": ("member", 200, "agent"),
    "GET agent": ("agent", 200),
    "GET agent/scaling": ("agent", 200),
    "POST agent/scaling": ("agent", 422),
    "POST agent/resize": ("agent", 422),
    "POST agent/database": ("agent", 422),
    "GET actions": ("member", 200, "agent"),
    "GET actions/{action}": ("member", 200, "agent"),
    "POST actions/{action}/approve": ("admin", 409),
    "POST actions/{action}/revoke": ("admin", 409),
    "POST actions/{action}/cancel": ("admin", 200, "agent"),
    "POST actions/{action}/deny": ("admin", 409),
    "GET overview": ("member", 200),
    "POST links": ("member", 201),
    "POST session": ("member", 201),
    "GET session": ("member", 404),
    "DELETE session": ("member", 404),
    "DELETE sessions": ("member", 200),
    "GET fleet": ("operator", 200),
    "POST fleet/hosts": ("operator", 422),
    "DELETE fleet/hosts/{host}": ("operator", 404),
    "POST fleet/join": ("host", None),
    "POST fleet/heartbeat": ("host", None),
    "DELETE projects/{id}": ("owner", 200),
}


def admitted(least, *others):
    return [*(ROLES[ROLES.index(least) :] if least in ROLES else [least]), *others]


def test_every_route_answers_each_role_and_another_projects_tokens_as_listed(wakegate):
    wakegate.add(), wakegate.add("other")
    run_policyd(wakegate)
    paths = ok(wakegate.api.get("http://policyd/openapi.json"))["paths"]
    documented = {
        f"{method.upper()} {path.removeprefix('/api/v1/')}": admitted(
            operation["x-least-role"], *operation.get("x-other-roles", [])
        )
        for path, methods in paths.items()
        for method, operation in methods.items()
    }
    listed = {route: admitted(least, *others) for route, (least, _, *others) in ROUTES.items()}
    assert documented == listed
    done = outcome(wakegate, wakegate.api.put("projects/app/scaling", json=change(wakegate)))

    def token(role, project):
        grants = list(Grant) if role == "agent" else []
        return bearer(make_token(wakegate, role, project, grants=grants))

    tokens = {role: token(role, "app") for role in APART + ROLES}
    strangers = {role: token(role, "other") for role in ("owner", *APART)}
    request = change(wakegate, policy={"max_copies": 2})
    asked = ok(wakegate.api.post("agent/scaling", json=request, headers=tokens["agent"]), 202)
    names = {"name": "app", "id": "app", "verb": "wake", "preview": "pr-1", "host": "none"}
    names |= {"operation": done["id"], "action": asked["action"]["id"]}

    join_token = ok(wakegate.api.post("fleet/hosts", json={}), 201)["token"]
    invited = {"Authorization": f"Bearer {join_token}"}

    def status(route, headers):
        method, path = route.split()
        spare = "{token}" in path and make_token(wakegate, "member")["token"]["id"]
        body = {"digest": "another"} if path.endswith("/approve") else None
        path = path.format(token=spare, **names)
        with wakegate.api.stream(method, path, headers=headers, json=body) as reply:
            return reply.status_code

    for route, (_, allowed, *_) in ROUTES.items():
        assert status(route, {"Authorization": "Bearer wg_wrong"}) == 401, route
        if listed[route] == ["host"]:
            assert {status(route, headers) for headers in ({}, *tokens.values())} == {401}
            continue
        assert status(route, invited) == 401, route
        for role, stranger in strangers.items():
            gets_in = role in listed[route]
            hidden = "{id}" in route or "{name}" in route or ("{" in route and gets_in)
            expected = 404 if hidden else allowed if gets_in else 403
            assert status(route, stranger) == expected, (route, role)
        for role, headers in tokens.items():
            expected = allowed if role in listed[route] else 403
            if (route, role) == ("DELETE projects/{id}", "operator"):
                route, expected = "DELETE projects/other", 200  # The owner has retired the first.
            assert status(route, headers) == expected, (route, role)
        if route == "GET actions":
            for stranger in strangers["owner"], strangers["agent"]:
                assert ok(wakegate.api.get("actions", headers=stranger)) == {"actions": []}
                problem(wakegate.api.get("actions?project=app", headers=stranger), 404)
    assert "Warning" not in wakegate.log()  # Each route has been built by now, at its first use.


def test_nothing_that_a_token_is_told_names_another_project(wakegate):
    wakegate.add(depends_on="apple")
    wakegate.add("apple", depends_on="cellar")
    wakegate.add("cellar", command=["sh", "-c", "echo private words; exit 1"])
    run_policyd(wakegate)
    owner, below = (bearer(make_token(wakegate, "owner", name)) for name in ("app", "apple"))
    refusal = wakegate.api.post("services/app/wake", headers=owner)
    assert "it depends on another project" in problem(refusal, 409)["detail"]
    assert "private words" in wakegate.api.get("services/app").text
    paths = ["services", "services/appl", "projects", "projects/app/scaling", "tokens"]
    told = refusal.text + "".join(wakegate.api.get(path, headers=owner).text for path in paths)
    for word in ("apple", "cellar", "private", f"127.0.0.1:{wakegate.port}"):
        assert word not in told
    kept = problem(wakegate.api.delete("projects/apple", headers=below), 409)
    assert kept["detail"] == "apple is named by another project"
    there, absent = (wakegate.api.get(f"services/{n}", headers=owner) for n in ("apple", "pear"))
    assert there.text.replace("apple", "pear") == absent.text


def test_only_the_operator_deploys_variables_to_what_runs_on_the_host(wakegate):
    service = wakegate.add(idle=False)
    wakegate.run()
    settle(wakegate)
    made = make_token(wakegate, "owner")

    def deploy(headers=None, **body):
        return wakegate.api.post("projects/app/releases", json=keyed(**body), headers=headers)

    assert "env" in problem(deploy(bearer(made), env={"LD_PRELOAD": "x.so"}), 403)["detail"]
    assert fields(deploy(bearer(made), command=["true"])) == ["command"]
    assert fields(deploy(bearer(made), image="nginx")) == ["image"]
    again = outcome(wakegate, deploy(bearer(made)))
    actor = f"token the owner ({made['token']['id']})"
    assert (again["status"], again["actor"]) == ("succeeded", actor)
    assert ok(wakegate.api.get("projects/app/activity?limit=1"))["activity"][0]["actor"] == actor
    accepted = deploy(env={"PASSWORD": "hunter2"})
    assert outcome(wakegate, accepted)["status"] == "succeeded"
    assert environment(service)["PASSWORD"] == "hunter2"
    views = [wakegate.api.get(f"projects/app{end}") for end in ("", "/operations", "/activity")]
    assert not any("hunter2" in reply.text for reply in [accepted, *views])


def test_an_owner_manages_its_projects_tokens_and_an_admin_those_of_members(wakegate):
    wakegate.add(), wakegate.add("other")
    run_policyd(wakegate)
    owner = make_token(wakegate, "owner", expires_in="1h")
    admin = make_token(wakegate, "admin", by=bearer(owner))
    make_token(wakegate, "member", by=bearer(admin), expires_in="2h")
    make_token(wakegate, "member", "other")

    def make(by, role, project):
        body = {"name": "x", "role": role, "project": project}
        return wakegate.api.post("tokens", json=body, headers=by and bearer(by))

    def listed(by):
        return ok(wakegate.api.get("tokens", headers=bearer(by)))["tokens"]

    problem(make(owner, "operator", None), 403)
    problem(make(owner, "member", "other"), 404)
    problem(make(admin, "admin", "app"), 403)
    problem(make(None, "member", "nowhere"), 404)
    assert (
        fields(make(owner, "member", None)) == fields(make(None, "operator", "app")) == ["project"]
    )
    assert [token["role"] for token in listed(owner)] == ["owner", "admin", "member"]
    assert {token["expires_at"] for token in listed(owner)} == {owner["token"]["expires_at"]}
    assert [token["role"] for token in listed(admin)] == ["member"]
    problem(wakegate.api.delete(f"tokens/{owner['token']['id']}", headers=bearer(admin)), 404)
    ok(wakegate.api.delete(f"tokens/{admin['token']['id']}", headers=bearer(owner)))
    problem(wakegate.api.get("tokens", headers=bearer(admin)), 401)


def test_a_revoked_token_takes_its_descendants_along_unless_an_outsider_keeps_them(wakegate):
    wakegate.add()
    policyd = run_policyd(wakegate)
    apart, line = make_token(wakegate, "owner"), [make_token(wakegate, "operator")]
    for role in ("owner", "owner", "admin", "member"):
        line.append(make_token(wakegate, role, by=bearer(line[-1])))
    platform, replaced, *heirs = line

    def revoke(made, by=None, **query):
        path = f"tokens/{made['token']['id']}"
        return wakegate.api.delete(path, params=query, headers=by and bearer(by))

    def statuses(tokens):
        return {wakegate.api.get("projects", headers=bearer(made)).status_code for made in tokens}

    for thief in replaced, heirs[0]:
        problem(revoke(replaced, thief, keep_made=True), 403)
    assert ok(revoke(replaced, apart, keep_made=True))["also_revoked"] == []
    assert (statuses([replaced]), statuses(heirs)) == ({401}, {200})
    restart(wakegate, policyd)
    taken_along = [token["id"] for token in ok(revoke(platform))["also_revoked"]]
    assert taken_along == [made["token"]["id"] for made in heirs]
    assert (statuses(line), statuses([apart])) == ({401}, {200})
    assert "revoked, with its maker, the member" in wakegate.api.get("projects/app/activity").text


def test_a_token_outlasts_a_kill_though_its_secret_is_kept_nowhere(wakegate):
    wakegate.add()
    policyd = run_policyd(wakegate)
    made = make_token(wakegate, "owner")
    restart(wakegate, policyd)
    listed = ok(wakegate.api.get("tokens", headers=bearer(made)))
    assert listed == {"tokens": [made["token"]]}
    stored = b"".join(file.read_bytes() for file in wakegate.state.glob("journal.db*"))
    assert made["token"]["id"].encode() in stored
    assert made["secret"] not in json.dumps(listed) + wakegate.log() + stored.decode("latin-1")
    for header in ("", "Bearer", f"Basic {made['secret']}", made["secret"]):
        refusal = wakegate.api.get("projects", headers={"Authorization": header})
        assert problem(refusal, 401) and refusal.headers["WWW-Authenticate"] == "Bearer"


def test_the_streams_of_a_revoked_token_end(wakegate):
    service = wakegate.add()
    run_policyd(wakegate)
    made = make_token(wakegate, "admin")
    with (
        wakegate.api.stream("POST", "services/app/hold", headers=bearer(made)) as hold,
        wakegate.api.stream("GET", "services/app/logs?follow=true", headers=bearer(made)) as logs,
    ):
        until(lambda: "`hold`" in service.status()["why"])
        ok(wakegate.api.delete(f"tokens/{made['token']['id']}"))
        assert (hold.read(), logs.status_code) == (b"held\n", 200)
        logs.read()
    until(lambda: "`hold`" not in service.status()["why"])


def resizing(wakegate, **asked):
    now = {key: scaling(wakegate)[key] for key in ("memory_mb", "cpu_millicores")}
    current = {f"current_{key}": limit for key, limit in now.items()}
    return change(wakegate, acknowledge_disruption=True, **current, **now | asked)


def test_only_the_operator_lifts_a_limit(wakegate):
    wakegate.add(memory_mb=64, cpu_millicores=100)
    run_policyd(wakegate)
    ok(wakegate.api.post("services/app/stop"))
    owner, path = bearer(make_token(wakegate, "owner")), "projects/app/resize"
    for key in ("memory_mb", "cpu_millicores"):
        body, supposed = resizing(wakegate, **{key: None}), f"scaling?dry_run=true&{key}="
        for refusal in (
            wakegate.api.post(path, json=body, headers=owner),
            wakegate.api.post(f"{path}?dry_run=true", json=body, headers=owner),
            wakegate.api.put(f"projects/app/{supposed}", json=change(wakegate), headers=owner),
        ):
            assert problem(refusal, 403)["detail"].startswith(f"{key}: only the operator")
        untrue = body | {f"current_{key}": None}
        problem(wakegate.api.post(path, json=untrue, headers=owner), 409)
        assert outcome(wakegate, wakegate.api.post(path, json=body))["status"] == "succeeded"
    ok(wakegate.api.post(path, json=resizing(wakegate, memory_mb=32), headers=owner), 202)


def test_no_body_that_an_owner_may_send_takes_a_key_of_the_operators(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    owner, before = bearer(make_token(wakegate, "owner")), scaling(wakegate)
    keys = {
        "command": ["true"],
        "hooks": {"start": ["true"], "stop": ["true"]},
        "upstream": f"127.0.0.1:{wakegate.port}",
        "unit": "app.service",
        "container": "app",
        "user": "nobody",
        "volumes": ["data:/data"],
        "port": 8080,
        "plan": "pro",
        "hosts": ["other.test"],
    }
    scale, token = change(wakegate), {"name": "x", "role": "member", "project": "app"}
    for method, path, body, within in [
        ("PUT", "projects/app/scaling", scale | keys, ""),
        ("PUT", "projects/app/scaling", scale | {"policy": keys}, "policy."),
        ("PUT", "projects/app/scaling", scale | {"policy": {"idle": keys}}, "policy.idle."),
        ("PUT", "projects/app/scaling", scale | {"safety": keys}, "safety."),
        ("POST", "projects/app/resize", resizing(wakegate) | keys, ""),
        ("POST", "projects/app/releases", keyed(**keys), ""),
        ("POST", "tokens", token | keys, ""),
    ]:
        refusal = wakegate.api.request(method, path, json=body, headers=owner)
        assert set(fields(refusal)) == {within + key for key in keys}, path
    problem(wakegate.api.put("projects/app", json=keys, headers=owner), 403)
    assert scaling(wakegate)["revision"] == before["revision"]


def test_only_the_operator_is_told_the_nearest_name_and_a_bad_text_is_explained(wakegate):
    wakegate.add("blog"), wakegate.add()
    run_policyd(wakegate)
    unknown = "there is no project named 'blgo'"
    for by, hint in (None, "; did you mean blog?"), (bearer(make_token(wakegate, "owner")), ""):
        refusal = wakegate.api.get("projects/blgo/scaling", headers=by)
        assert problem(refusal, 404)["detail"] == unknown + hint
    refusal = wakegate.api.post("tokens", json={"name": "a\nb", "role": "operator"})
    assert problem(refusal, 422)["detail"].startswith("name: allowed 1 to 100 characters")
    refusal = wakegate.api.post("projects/app/releases", json={"idempotency_key": ""})
    assert problem(refusal, 422)["detail"].startswith("idempotency_key: allowed 1 to 200")
