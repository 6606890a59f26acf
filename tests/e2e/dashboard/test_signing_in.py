"""Who gets in, and what each may do."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest

from tests.e2e.api import CONFIRMED, bearer, change, make_token, ok, run_policyd, scaling
from tests.e2e.dashboard.visitor import expect

FORGERIES = """async url => {
    const post = options => fetch(url, {method: "POST", credentials: "include", ...options});
    await Promise.allSettled([post({mode: "no-cors"}), post({headers: {Authorization: "none"}})]);
}"""
FRAMING = """src => new Promise(onload => {
    document.body.append(Object.assign(document.createElement("iframe"), {src, onload}));
})"""


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("<body><form method=post><button>Win</button></form>")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_link_signs_in_once_and_an_ended_session_says_how_to_sign_in_again(wakegate, visitor):
    wakegate.add()
    run_policyd(wakegate)
    page, link, token = visitor.page, visitor.link(), make_token(wakegate, "admin")
    visitor.expects_failed_requests(401)
    page.goto(link)
    expect(page.locator("[data-services='1']")).to_contain_text("Asleep")
    expect(page.get_by_text("No gateway is connected")).to_be_visible()
    assert "code" not in page.url
    page.reload()
    visitor.button("Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Your session has ended")

    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("used")
    visitor.field("Or paste an API token").fill(token["secret"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("banner")).to_contain_text("the admin")
    assert token["secret"] not in page.evaluate("JSON.stringify(localStorage)")

    ok(wakegate.api.delete(f"tokens/{token['token']['id']}"))
    expect(page.get_by_role("heading")).to_have_text("Your session has ended")
    expect(page.get_by_text("wakegate dashboard", exact=True)).to_be_visible()


def test_a_member_sees_its_own_project_and_can_change_nothing(wakegate, visitor):
    wakegate.add(idle={"with_scaling": True})
    wakegate.add("other")
    run_policyd(wakegate)
    agent = make_token(wakegate, "agent", grants=["project.scaling.request"])
    asked = change(wakegate, copies=2, safety=CONFIRMED)
    ok(wakegate.api.post("agent/scaling", json=asked, headers=bearer(agent)), 202)
    page = visitor.signs_in(token=make_token(wakegate, "member"))
    expect(page.locator("[data-service]")).to_have_count(1)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Services", "Approvals 1", "Usage"]
    )

    visitor.goes_to("services/app/settings")
    expect(visitor.field("Copies")).to_have_value("1")
    expect(page.locator("main :is(input, select, button):enabled")).to_have_count(0)
    visitor.goes_to("approvals")
    expect(visitor.card("Request for app")).to_contain_text("copies from 1 to 2")
    expect(page.locator("main button")).to_have_count(0)

    visitor.expects_failed_requests(403, 404)
    visitor.goes_to("services/other")
    expect(page.get_by_text("There is no such service")).to_be_visible()
    stop = "api => api.call('POST', 'services/app/stop').catch(problem => problem.status)"
    assert page.evaluate(f"import('./lib/api.js').then({stop})") == 403


def test_another_site_on_loopback_can_neither_act_for_the_browser_nor_frame_the_pages(
    wakegate, visitor, other_site
):
    app = wakegate.add()
    run_policyd(wakegate)
    page, revision = visitor.signs_in(), scaling(wakegate)["revision"]
    stop = urljoin(page.url, "../api/v1/services/app/stop")
    other = page.context.new_page()
    other.goto(other_site)

    with other.expect_console_message(lambda message: "frame-ancestors" in message.text):
        other.evaluate(FRAMING, page.url)
    assert other.frames[1].get_by_text("Sign out").count() == 0
    other.evaluate(FORGERIES, stop)
    other.evaluate("url => { document.forms[0].action = url }", stop)
    with other.expect_response(stop) as posted:
        other.get_by_role("button").click()
    assert posted.value.status in (401, 403)
    assert (app.status()["state"], scaling(wakegate)["revision"]) == ("asleep", revision)

    page.bring_to_front()
    visitor.goes_to("services/app")
    visitor.button("Stop").click()
    visitor.confirms("Stop")
    app.until("stopped")
