"""The way in to the dashboard, and its stream, with no browser."""

import json
import socket
import ssl
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
import trustme

from policyd.dashboard.files import FOLDER
from policyd.tokens import Grant
from tests.e2e.api import bearer, change, make_token, ok, outcome, problem, restart, run_policyd
from tests.support.ports import accepts, free_port
from tests.support.service import CLIENT_SECONDS
from tests.support.waiting import until


@pytest.fixture
def browser():
    """Gives a client of the API that a link names, with the link's code for a token."""

    def at(link):
        origin, code = link.strip().split("/dashboard/#code=")
        keys = {"headers": bearer({"secret": code}), "trust_env": False, "timeout": CLIENT_SECONDS}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return stack.enter_context(
            httpx.Client(base_url=f"{origin}/api/v1", verify=context, **keys)
        )

    with ExitStack() as stack:
        yield at


def link(wakegate, made=None):
    given = ok(wakegate.api.post("links", headers=made and bearer(made)), 201)
    return f"{given['origin']}/dashboard/#code={given['code']}"


def signed_in(client):
    client.headers.update(bearer(ok(client.post("session"), 201)))
    return client


def first(lines, wanted):
    return next(filter(wanted, map(json.loads, lines)))


def test_a_link_signs_one_browser_in_across_a_restart_until_it_signs_out(wakegate, browser):
    wakegate.add()
    policyd = run_policyd(wakegate)
    assert not psutil.Process(policyd.pid).net_connections("tcp")
    printed = wakegate.cli("dashboard", "--port", free_port()).stdout
    assert printed.startswith("http://127.0.0.1:") and printed.count("\n") == 1
    assert "only for signing in" in problem(browser(printed).get("services"), 401)["detail"]
    page = signed_in(browser(printed))
    assert "the link is used" in problem(browser(printed).post("session"), 401)["detail"]
    restart(wakegate, policyd)
    assert ok(page.get("session"))["role"] == "operator"
    done = outcome(wakegate, page.put("projects/app/scaling", json=change(wakegate)))
    assert done["actor"] == "the operator in the dashboard"
    token = {"name": "x", "role": "operator"}
    for path, body in {"session": None, "links": None, "tokens": token, "fleet/hosts": {}}.items():
        assert "a session" in problem(page.post(path, json=body), 403)["detail"]
    stored = b"".join(file.read_bytes() for file in wakegate.state.glob("journal.db*"))
    for secret in printed.strip().partition("=")[2], page.headers["Authorization"].split()[1]:
        assert secret not in wakegate.log() + stored.decode("latin-1")
    with page.stream("GET", "overview") as overview:
        ok(page.delete("session"))
        overview.read()
    problem(page.get("services"), 401)
    assert not page.cookies


def test_a_session_has_the_rights_of_its_token_and_ends_with_it(wakegate, browser):
    wakegate.add(), wakegate.add("other")
    run_policyd(wakegate)
    member, admin = make_token(wakegate, "member"), make_token(wakegate, "admin")
    linked, pasted = signed_in(browser(link(wakegate, member))), browser(link(wakegate))
    pasted.headers.update(bearer(admin))
    signed_in(pasted)
    assert ok(linked.get("session")).items() >= {"role": "member", "project": "app"}.items()
    problem(linked.put("projects/app/scaling", json=change(wakegate)), 403)
    problem(pasted.get("services/other"), 404)
    done = outcome(wakegate, pasted.put("projects/app/scaling", json=change(wakegate)))
    assert done["actor"] == f"token the admin ({admin['token']['id']}) in the dashboard"
    unused = browser(link(wakegate, member))
    with linked.stream("GET", "overview") as overview:
        ok(wakegate.api.delete(f"tokens/{member['token']['id']}"))
        overview.read()
    problem(linked.get("session"), 401)
    problem(unused.post("session"), 401)
    ok(pasted.get("session"))


def test_signing_out_from_elsewhere_ends_all_the_callers_sessions_and_links_and_no_others(
    wakegate, browser
):
    wakegate.add()
    run_policyd(wakegate)
    member = make_token(wakegate, "member")
    lost, other, theirs = (signed_in(browser(link(wakegate, by))) for by in (None, None, member))
    unused = browser(link(wakegate))
    with lost.stream("GET", "overview") as overview:
        said = wakegate.cli("dashboard", "--sign-out").stdout
        overview.read()
    assert said == "Signed out. Sessions ended: 2; unused links: 1.\n"
    problem(other.get("session"), 401)
    problem(unused.post("session"), 401)
    ok(theirs.get("session"))

    operators = signed_in(browser(link(wakegate)))
    env = wakegate.env | {"WAKEGATE_TOKEN": member["secret"]}
    said = wakegate.cli("dashboard", "--sign-out", "--json", env=env).stdout
    assert json.loads(said) == {"sessions": 1, "links": 0}
    problem(theirs.get("session"), 401)
    assert ok(signed_in(browser(link(wakegate, member))).delete("sessions"))["sessions"] == 1
    ok(operators.get("session"))


def test_with_no_token_the_port_gives_the_pages_and_nothing_else(wakegate, browser):
    wakegate.add()
    run_policyd(wakegate)
    stranger = browser(link(wakegate))
    del stranger.headers["Authorization"]
    for headers in {}, {"Host": "rebound.test", "Origin": "http://rebound.test"}:
        for route in "GET overview", "POST session", "POST links", "OPTIONS services/app/stop":
            reply = stranger.request(*route.split(), headers=headers)
            assert problem(reply, 401) and reply.headers["Cache-Control"] == "no-store"
            assert "Access-Control-Allow-Origin" not in reply.headers
    stranger.base_url = stranger.base_url.join("/")
    index = stranger.get("/", follow_redirects=True)
    assert (index.url.path, index.content) == ("/dashboard/", (FOLDER / "index.html").read_bytes())
    policy = index.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy and "unsafe" not in policy and "http" not in policy
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    for file in filter(lambda path: path.is_file(), FOLDER.rglob("*")):
        reply = stranger.get(f"dashboard/{file.relative_to(FOLDER)}")
        assert reply.content == file.read_bytes()
        assert reply.headers["Content-Type"].startswith(types.get(file.suffix, ""))
    assert (
        stranger.get(index.url, headers={"If-None-Match": index.headers["ETag"]}).status_code == 304
    )
    for name in (
        "%2e%2e/files.py",
        "%2e%2e%2fpages/index.html",
        "none.js",
        "%00.js",
        "x" * 300 + ".js",
    ):
        problem(stranger.get(f"dashboard/{name}"), 404)


def test_the_link_names_the_apis_own_port_the_url_or_the_port_asked_for(wakegate, browser):
    wakegate.add()
    listened, asked = free_port(), free_port()
    wakegate.config["api"] = {"listen": f"127.0.0.1:{listened}"}
    run_policyd(wakegate)
    assert urlsplit(link(wakegate)).port == listened
    with socket.create_server(("127.0.0.1", asked)):
        said = wakegate.cli("dashboard", "--port", asked, code=1).stderr
    assert said == f"wakegate: cannot listen on 127.0.0.1:{asked}: Address already in use\n"
    assert urlsplit(wakegate.cli("dashboard", "--port", listened).stdout).port == listened
    printed = json.loads(wakegate.cli("dashboard", "--port", asked, "--json").stdout)["url"]
    assert urlsplit(printed).port == asked and signed_in(browser(printed))
    url, secret = f"http://localhost:{listened}", make_token(wakegate, "owner")["secret"]
    env = wakegate.env | {"WAKEGATE_URL": f"{url}/api/v1/", "WAKEGATE_TOKEN": secret}
    printed = wakegate.cli("dashboard", env=env).stdout
    assert printed.startswith(f"{url}/dashboard/#") and secret not in printed
    assert ok(signed_in(browser(printed)).get("session"))["role"] == "owner"
    assert "--port: only" in wakegate.cli("dashboard", "--port", asked, env=env, code=2).stderr


def test_on_every_address_the_link_names_the_host_of_the_certificate(wakegate):
    port, issued = free_port(), trustme.CA().issue_cert("*.example.test", "gate.example.test")
    issued.private_key_and_cert_chain_pem.write_to_path(wakegate.folder / "both.pem")
    wakegate.config["api"] = {"listen": f":{port}", "tls": {"cert": "both.pem", "key": "both.pem"}}
    run_policyd(wakegate)
    assert link(wakegate).startswith(f"https://gate.example.test:{port}/dashboard/#")


def test_a_member_can_have_copies_observed_though_automation_is_off(wakegate):
    wakegate.add()
    run_policyd(wakegate)
    ok(wakegate.api.post("services/app/wake"))
    member, path = bearer(make_token(wakegate, "member")), "projects/app/scaling"
    assert not ok(wakegate.api.get(path, headers=member))["observations"]
    until(lambda: ok(wakegate.api.get(f"{path}?sample=true", headers=member))["observations"])


def test_a_projects_overview_follows_it_and_tells_of_no_other(wakegate):
    wakegate.add(depends_on="cellar")
    wakegate.add("cellar", command=["sh", "-c", "echo private words; exit 1"])
    run_policyd(wakegate)
    member = bearer(make_token(wakegate, "member"))
    for name in "cellar", "nothing":
        problem(wakegate.api.get(f"overview?service={name}", headers=member), 404)

    def ask(name):
        agent = bearer(make_token(wakegate, "agent", name, grants=[Grant.SCALE]))
        request = change(wakegate, name, policy={"max_copies": 2})
        return ok(wakegate.api.post("agent/scaling", json=request, headers=agent), 202)["action"]

    with (
        wakegate.api.stream("GET", "overview") as whole,
        wakegate.api.stream("GET", "overview", headers=member) as own,
    ):
        told = []
        everything, lines = whole.iter_lines(), (told.append(t) or t for t in own.iter_lines())
        first(lines, lambda line: line.get("complete"))
        ask("cellar")
        action = ask("app")
        first(everything, lambda line: line.get("approvals") == 2)
        assert first(lines, lambda line: "approvals" in line)["approvals"] == 1
        ok(wakegate.api.post(f"actions/{action['id']}/deny"))
        assert first(lines, lambda line: "approvals" in line)["approvals"] == 0
        problem(wakegate.api.post("services/app/wake"), 409)
        first(lines, lambda line: "depends on another project" in str(line))
    assert "cellar" not in str(told) and "private" not in str(told)


def test_the_dashboard_takes_no_port_that_the_file_gives_to_a_gateway_that_is_down(wakegate):
    wakegate.add()
    policyd, port = run_policyd(wakegate), free_port()
    wakegate.cli("dashboard", "--port", port)
    wakegate.config["gateway"]["metrics"] = f"127.0.0.1:{port}"
    wakegate.write()
    restart(wakegate, policyd)
    until(lambda: "the dashboard's sessions have ended" in wakegate.log())
    assert "that of gateway.metrics" in wakegate.cli("dashboard", "--port", port, code=1).stderr
    assert not accepts(port)
