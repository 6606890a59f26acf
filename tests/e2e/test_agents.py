"""The SDK's own client drives `wakegate mcp`, and a person decides with `wakegate approvals`."""

import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import jsonschema
import mcp
import pytest

from policyd.runtimes.meter import Meter
from policyd.tokens import Grant
from tests.e2e.api import (
    CONFIRMED,
    bearer,
    change,
    fields,
    keyed,
    make_token,
    ok,
    problem,
    restart,
    run_policyd,
    scaling,
    settle,
)
from tests.support.installation import COMMAND
from tests.support.needs import lacking
from tests.support.service import CLIENT_SECONDS
from tests.support.terminal import Terminal
from tests.support.waiting import until
from wakegate.arguments.access import GRANTS

LOOKS = {"project.scaling.get", "action.get", "action.list", "action.cancel"}


def agent_token(wakegate, *grants, project="app"):
    return make_token(wakegate, "agent", project, grants=grants)


def under(wakegate, made):
    return wakegate.env | {"WAKEGATE_TOKEN": made["secret"]}


@asynccontextmanager
async def connected(wakegate, made, *flags, **options):
    program, *words = *COMMAND, "mcp", *flags
    server = mcp.StdioServerParameters(command=program, args=words, env=under(wakegate, made))
    with (wakegate.folder / "mcp.log").open("w+") as errors:
        async with mcp.Client(mcp.stdio_client(server, errors), **options) as client:
            yield client
        errors.seek(0)
        assert "Traceback" not in errors.read()


async def call(client, tool, **arguments):
    """The client itself holds the answer to the tool's output schema."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def ask(wakegate, made, **body):
    body = change(wakegate, **body or {"copies": 2, "safety": CONFIRMED})
    return ok(wakegate.api.post("agent/scaling", json=body, headers=bearer(made)), 202)["action"]


async def test_an_agent_scales_and_resizes_real_copies_once_a_person_approves(wakegate):
    service = wakegate.add(idle=False, memory_mb=64)
    wakegate.run()
    until(lambda: scaling(wakegate)["applied_copies"] == 1)
    if "not enforced" in (limits := scaling(wakegate)["replicas"][0]["runtime"]["limits"]):
        lacking(f"it needs a writable cgroup: {limits}")
    admin = under(wakegate, make_token(wakegate, "admin"))
    async with connected(wakegate, agent_token(wakegate, Grant.SCALE, Grant.RESIZE)) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == LOOKS | {Grant.SCALE, Grant.RESIZE}

        async def see_through(tool, **keys):
            revision = (await call(client, "project.scaling.get"))["revision"]
            request = {"idempotency_key": tool, "expected_revision": revision} | keys
            jsonschema.validate(request, tools[tool].input_schema)
            action = (await call(client, tool, **request))["action"]
            assert (action["status"], action["awaits"]) == ("pending", "approval")
            assert scaling(wakegate)["revision"] == revision
            wakegate.cli("approvals", "approve", action["id"], "--yes", env=admin)
            again = await call(client, tool, **request)
            assert (again["action"]["id"], again["action"]["status"]) == (action["id"], "succeeded")
            return again

        scaled = await see_through(Grant.SCALE, copies=2, safety=CONFIRMED, reason="a queue")
        assert len(service.running()) == 2
        assert [each["index"] for each in scaled["metrics"]["observations"]] == [0, 1]
        sizes = {"current_memory_mb": 64, "current_cpu_millicores": None, "cpu_millicores": None}
        await see_through(Grant.RESIZE, **sizes, memory_mb=96, acknowledge_disruption=True)
        assert [Meter(pid, "wakegate-").limits() for pid in service.running()] == [(96, None)] * 2

        policy = {"enabled": True, "vertical": True, "max_memory_mb": 96, "sample_seconds": 1}
        watching = ask(wakegate, made := agent_token(wakegate, Grant.SCALE), policy=policy)
        wakegate.cli("approvals", "approve", watching["id"], "--yes")
        path = f"actions/{watching['id']}"

        def fresh_samples():
            metrics = ok(wakegate.api.get(path, headers=bearer(made)))["metrics"]
            return metrics["fresh"] and metrics["observations"]

        assert all(each["scope"] and each["age_seconds"] >= 0 for each in until(fresh_samples))
        assert len((await call(client, "project.scaling.get"))["observations"]) == 2
        assert len((await call(client, "action.list"))["actions"]) == 2
        assert "no action" in await refusal(client, "action.get", action=watching["id"])
    action = scaled["action"]
    ties = action["id"], action["approval"]["id"], action["operation"]
    lines = wakegate.cli("activity", "app").stdout.splitlines()
    assert any(all(tie in line for tie in ties) for line in lines)


async def test_an_older_client_gets_names_without_dots_and_errors_that_it_can_read(wakegate):
    wakegate.add(kind="database", protocol="tcp", memory_mb=64, idle={"stateful": True})
    run_policyd(wakegate)
    made = agent_token(wakegate, Grant.RESIZE_DATABASE)
    request = change(wakegate, current_memory_mb=64, memory_mb=96, acknowledge_disruption=True)
    request |= {"current_cpu_millicores": None, "cpu_millicores": None}
    async with connected(wakegate, made, "--no-dots", mode="legacy") as client:
        listed = (await client.list_tools()).tools
        wanted = {name.replace(".", "_") for name in (*LOOKS, Grant.RESIZE_DATABASE)}
        assert {tool.name for tool in listed} == wanted
        told = str([(t.description, t.input_schema) for t in listed]) + client.instructions
        assert not any(word in told for word in (*LOOKS, "$ref"))
        looks = {tool.name for tool in listed if tool.annotations.read_only_hint}
        assert looks == {"project_scaling_get", "action_get", "action_list"}

        tool = "database_scaling_request"
        assert "needs the grant" in await refusal(client, "project_scaling_resize", **request)
        assert "acknowledge_cost" in await refusal(client, tool, **request)
        assert "command: unknown" in await refusal(client, tool, **request, command=["true"])
        assert await refusal(client, "action_cancel", action="../reload")
        with pytest.raises(mcp.MCPError, match="no tool named"):
            await client.call_tool("action_approve", {})
        identity = (await call(client, tool, **request, acknowledge_cost=True))["action"]["id"]
        assert "a database keeps" in wakegate.cli("approvals", "show", identity).stdout
        waited = await call(client, "action_get", action=identity, wait_seconds=0.2)
        assert waited["action"]["status"] == "pending"
        cancelled = await call(client, "action_cancel", action=identity)
        assert cancelled["action"]["status"] == "cancelled"
        ok(wakegate.api.delete(f"tokens/{made['token']['id']}"))
        assert "was refused" in await refusal(client, "project_scaling_get")


def test_the_server_runs_only_under_an_agents_token_and_with_the_sdk(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    assert "must hold an agent's token" in wakegate.cli("mcp", code=2).stderr
    for role in ("operator", "owner"):
        refused = wakegate.cli("mcp", env=under(wakegate, make_token(wakegate, role)), code=2)
        assert "is not an agent's token" in refused.stderr and not refused.stdout
    unread, output = os.pipe()
    os.close(unread)
    agent = under(wakegate, agent_token(wakegate))
    server = wakegate.spawn("mcp", env=agent, stdin=subprocess.PIPE, stdout=output)
    os.close(output)
    server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
    server.stdin.close()
    assert server.wait(CLIENT_SECONDS) in (0, -signal.SIGPIPE)
    assert "Traceback" not in wakegate.log()
    (wakegate.folder / "sitecustomize.py").write_text("import sys; sys.modules['mcp'] = None")
    bare = agent | {"PYTHONPATH": str(wakegate.folder)}
    assert "extra `mcp`" in wakegate.cli("mcp", env=bare, code=1).stderr


def test_no_grant_implies_another_and_only_an_owner_gives_them(wakegate):
    wakegate.add(memory_mb=64)
    run_policyd(wakegate)
    assert tuple(Grant) == GRANTS
    sizes = {"current_memory_mb": 64, "memory_mb": 96, "acknowledge_disruption": True}
    sizes |= {"current_cpu_millicores": None, "cpu_millicores": None}
    routes = {
        Grant.SCALE: ("scaling", {"policy": {"idle": {"idle_seconds": "15m"}}}, 202),
        Grant.RESIZE: ("resize", sizes, 202),
        Grant.RESIZE_DATABASE: ("database", sizes, 409),
    }
    for held in Grant:
        headers = bearer(agent_token(wakegate, held))
        for needed, (path, body, allowed) in routes.items():
            reply = wakegate.api.post(
                f"agent/{path}", json=change(wakegate, **body), headers=headers
            )
            assert reply.status_code == (allowed if held is needed else 403), (held, needed)
    owner, admin = (make_token(wakegate, role) for role in ("owner", "admin"))
    for role in ("agent", "previews"):
        body = {"name": "x", "role": role, "project": "app"}
        problem(wakegate.api.post("tokens", json=body, headers=bearer(admin)), 403)
        path = f"tokens/{make_token(wakegate, role, by=bearer(owner))['token']['id']}"
        problem(wakegate.api.delete(path, headers=bearer(admin)), 404)
        ok(wakegate.api.delete(path, headers=bearer(owner)))
    granted = {"name": "x", "role": "member", "project": "app", "grants": [Grant.SCALE]}
    assert fields(wakegate.api.post("tokens", json=granted)) == ["grants"]
    words = "token", "create", "bot", "--role=agent", "--project=app", f"--grant={Grant.RESIZE}"
    assert json.loads(wakegate.cli(*words, "--json").stdout)["token"]["grants"] == [Grant.RESIZE]


def test_the_approver_sees_the_changes_and_the_agents_words_only_as_text(wakegate):
    wakegate.add()
    policyd = run_policyd(wakegate)
    made = agent_token(wakegate, Grant.SCALE)
    words = 'idle"\x1b[2J\u202e\r\nchanges     none'
    first = ask(wakegate, made, policy={"idle": {"idle_seconds": "15m"}}, reason=words)["id"]
    second, third = (ask(wakegate, made, policy={"max_copies": n})["id"] for n in (2, 3))
    restart(wakegate, policyd)
    changed = "policy.idle.idle_seconds from 600 to 900"
    assert f"awaits approval  {changed}" in wakegate.cli("approvals").stdout
    assert "--yes" in wakegate.cli("approvals", "approve", first, code=2).stderr
    wakegate.cli("approvals", "approve", first, "--yes", env=under(wakegate, made), code=1)
    assert "deny it instead" in wakegate.cli("approvals", "revoke", first, code=1).stderr
    wakegate.cli("approvals", "deny", second, "--reason", "not now")
    denied = ok(wakegate.api.get(f"actions/{second}", headers=bearer(made)))["action"]
    assert denied["status"] == "denied" and "not now" in denied["message"]
    for answer, code, seconds in ("", 1, 600), ("y", 0, 900):
        with Terminal(wakegate, "approvals", "approve", first) as terminal:
            terminal.until("[y/N]")
            shown = terminal.text()
            terminal.type(f"{answer}\n")
            assert terminal.exit_code() == code
        assert scaling(wakegate)["policy"]["idle"]["idle_seconds"] == seconds
    assert "\x1b" not in shown and "\u202e" not in shown
    assert [line for line in shown.splitlines() if line.startswith("changes")] == [
        f"changes     {changed}"
    ]
    assert "stale" in wakegate.cli("approvals", "approve", third, "--yes", code=1).stderr
    assert len(wakegate.cli("approvals", "list", "app", "--all").stdout.splitlines()) == 4


def test_an_action_outlasts_a_kill_and_a_revoke_waits_for_the_copy_that_is_starting(wakegate):
    service = wakegate.add(app={"start_when": "listen"}, idle=False, start_seconds=120)
    wakegate.touch("listen")
    policyd, _ = wakegate.run_apart()
    until(lambda: scaling(wakegate)["applied_copies"] == 1)
    made = agent_token(wakegate, Grant.SCALE)

    def begun(copies):
        (wakegate.folder / "listen").unlink()
        action = ask(wakegate, made, copies=copies, safety=CONFIRMED)["id"]
        approving = wakegate.spawn("approvals", "approve", action, "--yes")
        until(lambda: len(service.running()) == copies)
        return action, approving

    def shown(action):
        return ok(wakegate.api.get(f"actions/{action}"))["action"]

    action, approving = begun(2)
    restart(wakegate, policyd)
    assert shown(action)["awaits"] == "operation"
    wakegate.touch("listen")
    assert approving.wait(CLIENT_SECONDS) == 0

    action, approving = begun(3)
    revoking = wakegate.spawn("approvals", "revoke", action)
    assert approving.wait(CLIENT_SECONDS) == 1
    assert (shown(action)["status"], revoking.poll()) == ("revoked", None)
    wakegate.touch("listen")
    assert revoking.wait(CLIENT_SECONDS) == 0
    assert scaling(wakegate)["applied_copies"] == len(service.events("start")) == 3


def test_an_agent_is_not_told_what_a_deploy_changes(wakegate):
    policy = {"enabled": True, "horizontal": True, "max_copies": 2, "singleton_schedules": True}
    wakegate.touch("listen")
    wakegate.add(idle=False, scaling=policy, app={"start_when": "listen"})
    run_policyd(wakegate)
    settle(wakegate)
    (wakegate.folder / "listen").unlink()
    ok(wakegate.api.post("projects/app/releases", json=keyed(env={"PRIVATE": "1"})), 202)
    assert "PRIVATE" in scaling(wakegate)["operation"]["summary"]
    agent = bearer(agent_token(wakegate, Grant.SCALE))
    view = wakegate.api.get("agent/scaling", headers=agent)
    refused = wakegate.api.post("agent/scaling", json=change(wakegate, copies=2), headers=agent)
    assert "(a new release)" in ok(view)["blocked_reason"]
    assert "(a new release)" in problem(refused, 409)["detail"]
    assert "PRIVATE" not in view.text + refused.text


def test_a_failure_shows_an_agent_no_output_and_a_retired_project_leaves_no_action(wakegate):
    script = "import sys; sys.exit('private words')"
    wakegate.add(command=[sys.executable, "-c", script])
    run_policyd(wakegate)
    made = agent_token(wakegate, Grant.SCALE)
    settle(wakegate)
    action = ask(wakegate, made, policy={"idle": {"enabled": False}})["id"]
    assert "private words" in wakegate.cli("approvals", "approve", action, "--yes", code=1).stderr
    for path in ("agent/scaling", "actions", f"actions/{action}"):
        told = wakegate.api.get(path, headers=bearer(made)).text
        assert "exited with code 1" in told and "private" not in told
    ok(wakegate.api.delete("projects/app"))
    wakegate.add()
    wakegate.reload()
    assert scaling(wakegate)["revision"]
    assert ok(wakegate.api.get("actions")) == {"actions": []}
