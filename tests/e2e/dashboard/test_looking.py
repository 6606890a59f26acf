"""What the pages show, and how they keep up."""

from urllib.parse import quote

import httpx

from tests.e2e.api import ok, run_policyd
from tests.e2e.dashboard.visitor import expect
from tests.support.ports import free_port
from tests.support.service import CLIENT_SECONDS

MARKUP = "<img/src=x/onerror=alert(1)>"
PHONE = {"width": 360, "height": 720}
FITS = "document.documentElement.scrollWidth <= innerWidth"
HIDING = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_the_overview_is_searched_by_keyboard_and_outlasts_a_loss_of_policyd(wakegate, visitor):
    shop = wakegate.add("shop")
    wakegate.add("blog")
    policyd, _ = wakegate.run_apart()
    wakegate.cli("dashboard", "--port", free_port())  # No other test takes it during the restart.
    page = visitor.signs_in()
    names, search = page.locator(".name a"), visitor.field("Search by name or host")
    expect(names).to_have_text(["blog", "shop"])
    search.fill("sh")
    expect(names).to_have_text(["shop"])
    shop.request("/cart")
    expect(page.locator("[data-state=awake]")).to_contain_text("GET /cart from 127.0.0.1")
    expect(page.locator(".why")).to_contain_text("kept awake by its latest request, GET /cart")
    page.keyboard.type("op")
    expect(search).to_have_value("shop")
    search.clear()
    visitor.button("Asleep 1").click()
    expect(names).to_have_text(["blog"])
    visitor.button("All 2").click()
    page.locator("button.woken").click()
    expect(page.locator(".waterfall")).to_contain_text("Readiness")

    visitor.expects_failed_requests("net::ERR_")
    policyd.kill()
    policyd.wait()
    expect(page.locator(".lost")).to_contain_text("The connection to policyd is lost")
    expect(names).to_have_text(["blog", "shop"])
    del wakegate.config["services"]["blog"]
    run_policyd(wakegate)
    expect(names).to_have_text(["shop"])
    expect(page.locator(".lost")).to_have_count(0)

    page.get_by_role("link", name="Usage").click()
    page.get_by_role("link", name="shop").click()
    expect(page.get_by_role("timer")).to_contain_text("Sleeps in")
    visitor.button("Sleep").click()
    expect(page.locator(".heading .badge")).to_have_text("Asleep")
    expect(visitor.button("Sleep")).to_be_focused()


def test_an_upstream_offers_no_forms_or_logs_and_a_command_reads_as_code(wakegate, visitor):
    wakegate.add()
    wakegate.add("theirs", upstream=f"127.0.0.1:{free_port()}", idle=False)
    run_policyd(wakegate)
    ok(wakegate.api.post("services/app/wake"))
    page = visitor.signs_in()
    expect(page.locator("button.woken code")).to_have_text("wake")
    visitor.goes_to("services/theirs/settings")
    expect(page.get_by_text("There is nothing to set here")).to_be_visible()
    visitor.goes_to("services/theirs/logs")
    expect(page.get_by_text("Its output is elsewhere")).to_be_visible()


def test_a_preview_is_listed_under_its_project_and_needs_attention_if_it_failed(wakegate, visitor):
    wakegate.config["docker"] = {"socket": str(wakegate.folder / "no-engine.sock")}
    wakegate.add("blog", previews={"host": "{name}.blog.test", "port": 8080})
    wakegate.add("blog-db")
    run_policyd(wakegate)
    names = visitor.signs_in().locator(".name a")
    expect(names).to_have_text(["blog", "blog-db"])
    ok(wakegate.api.put("projects/blog/previews/pr-1", json={"image": "blog:1"}), 202)
    expect(names).to_have_text(["blog", "blog.pr-1", "blog-db"])
    visitor.button("Attention 1").click()
    expect(names).to_have_text(["blog.pr-1"])


def test_a_row_far_down_a_long_list_is_filled_in_when_the_keyboard_reaches_it(wakegate, visitor):
    for number in range(80):
        wakegate.add(f"app-{number:02}")
    run_policyd(wakegate)
    last = visitor.signs_in().locator("[data-services='80'] > li").last
    expect(last).to_contain_text("app-79.testAsleep")
    expect(last.locator(".timeline")).to_have_count(0)
    last.get_by_role("link").focus()
    expect(last.locator(".timeline")).to_be_in_viewport()
    expect(last.get_by_role("link")).to_be_focused()


def test_what_strangers_write_stays_text_and_fits_a_phone(wakegate, visitor):
    app = wakegate.add()
    wakegate.run()
    line = f"{MARKUP} \u202egnp.exe \x07\x1b[31mred\x1b[0m\n{'w' * 5000}\n"
    agent = f"{MARKUP} {'a' * 2000}"
    app.request(f"/{MARKUP}{'p' * 2000}?print={quote(line)}", headers={"User-Agent": agent})
    page = visitor.signs_in()
    page.set_viewport_size(PHONE)

    def shows(text, place):
        visitor.goes_to(place)
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img").count() == 0
        assert page.evaluate(FITS)

    shows(f"GET /{MARKUP}", "")
    shows(f"· {MARKUP}", "services/app")
    shows(f"{MARKUP} \\u202egnp.exe \\u0007red{'w' * 2000}…", "services/app/logs")
    shows("Confirmations", "services/app/settings")


def test_the_log_is_bounded_waits_for_its_reader_and_lets_go_while_hidden(wakegate, visitor):
    app = wakegate.add()
    wakegate.run()
    page = visitor.signs_in("services/app/logs")
    expect(page.get_by_text("No output yet")).to_be_visible()
    lines = page.locator("[role=log] > div > div")

    def prints(text):
        app.request(f"/?print={quote(text)}")

    prints("".join(f"{number}\n" for number in range(1200)))
    expect(lines.last).to_have_text("1199")
    expect(lines).to_have_count(1000)
    lines.last.select_text()
    expect(page.get_by_text("Paused while you read")).to_be_visible()
    prints("x\n" * 1100 + "end\n")
    ok(wakegate.api.post("services/app/sleep"))
    expect(page.locator(".heading .badge")).to_have_text("Asleep")
    assert page.evaluate("getSelection().toString()") == "1199"
    page.evaluate("getSelection().empty()")
    expect(lines.last).to_have_text("end")

    with (
        page.expect_event("requestfailed", lambda request: "/logs" in request.url),
        page.expect_event("requestfailed", lambda request: "/overview" in request.url),
    ):
        page.evaluate(HIDING, True)
    prints("unseen\n")
    page.evaluate(HIDING, False)
    expect(lines.last).to_have_text("unseen")
    expect(page.locator(".heading .badge")).to_have_text("Awake")


def test_the_fleet_shows_its_hosts_and_a_count_that_one_cannot_give_as_unavailable(
    wakegate, visitor
):
    address = f"127.0.0.1:{free_port()}"
    wakegate.config["api"] = {"listen": address}
    run_policyd(wakegate)
    page = visitor.signs_in()
    expect(page.get_by_text("No services yet")).to_be_visible()
    page.get_by_role("link", name="Fleet").click()
    expect(page.get_by_text("No hosts yet")).to_be_visible()

    def post(route, secret, **body):
        url, headers = (
            f"http://{address}/api/v1/fleet/{route}",
            {"Authorization": f"Bearer {secret}"},
        )
        with httpx.Client(verify=False, trust_env=False, timeout=CLIENT_SECONDS) as client:
            ok(client.post(url, headers=headers, json=body))

    for name, used, credential in (("rack-1", 3, "a" * 43), (MARKUP, None, "b" * 43)):
        invited = ok(wakegate.api.post("fleet/hosts", json={"name": name}), 201)
        post("join", invited["token"], credential=credential)
        post("heartbeat", credential, slots=8, used=used)
    rows = visitor.card("Hosts").get_by_role("row")
    expect(rows.filter(has_text="rack-1")).to_contain_text("3 of 8")
    expect(rows.filter(has_text=MARKUP)).to_contain_text("unavailable")
