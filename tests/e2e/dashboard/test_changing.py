"""Settings, their operations, and agents' requests."""

from tests.e2e.api import (
    CONFIRMED,
    bearer,
    change,
    make_token,
    ok,
    outcome,
    run_policyd,
    scaling,
    settle,
)
from tests.e2e.dashboard.visitor import expect

POOLED = {"idle": False, "scaling": {"singleton_schedules": True}}


def test_sleep_is_turned_on_with_its_confirmation_and_then_a_wake_shows_its_cause(
    wakegate, visitor
):
    app = wakegate.add(idle=False)
    wakegate.run()
    settle(wakegate)
    page = visitor.signs_in("services/app", make_token(wakegate, "owner"))
    page.get_by_role("link", name="Turn sleep on").click()
    visitor.field("Sleep when idle").check()
    visitor.field("Sleep after").fill("1")
    visitor.expects_failed_requests(422)
    visitor.button("Save").click()
    confirmation = visitor.field("It does no background work")
    expect(confirmation).to_have_attribute("aria-invalid", "true")
    expect(confirmation).to_be_focused()
    expect(page.get_by_role("alert")).to_have_text(
        "Nothing was saved.It does no background work. Sleep cuts off timers and jobs;"
        " if the app has none that matter, tick this"
    )
    page.keyboard.press("Space")
    visitor.button("Save").click()
    expect(visitor.card("Operation")).to_contain_text("Succeeded")

    page.get_by_role("link", name="Summary").click()
    expect(page.locator(".heading .badge")).to_have_text("Asleep")
    with app.connection() as connection:
        headers = {"Host": app.host, "User-Agent": "Prober/2"}
        connection.request("GET", "/report?wait_for=done", headers=headers)
        woke = visitor.card("What woke it")
        expect(woke).to_contain_text("GET /reportfrom 127.0.0.1 · Prober/2Just now, ready in")
        expect(visitor.card("What keeps it awake")).to_contain_text("1 open request")
        wakegate.touch("done")
        assert connection.getresponse().status == 200
    wake = page.locator(".wake", has_text="/report")
    wake.locator("summary").click()
    expect(wake.locator(".track i")).to_have_count(5)
    expect(page.locator(".heading .badge")).to_have_text("Asleep")
    expect(page.locator(".timeline .awake")).not_to_have_attribute("d", "")


def test_a_scaling_is_followed_until_its_copies_are_ready(wakegate, visitor):
    app = wakegate.add(idle=False, app={"start_when": "go"}, scaling={"sample_seconds": 1})
    wakegate.touch("go")
    run_policyd(wakegate)
    app.until("awake")
    settle(wakegate)
    (wakegate.folder / "go").unlink()
    page = visitor.signs_in("services/app/settings")
    visitor.field("Copies").fill("2")
    visitor.field("Its timers run on one copy only").check()
    visitor.button("Save").click()
    expect(visitor.card("Operation")).to_contain_text("Running")
    expect(visitor.card("Operation")).to_contain_text("2 requested, 1 ready")

    page.get_by_role("link", name="Summary").click()
    starting = visitor.card("Copies").get_by_role("row").filter(has_text="Starting")
    expect(starting.locator("[data-title=CPU] .unavailable")).to_have_text("unavailable")
    expect(starting.locator("[data-title=Memory] .unavailable")).to_have_text("unavailable")
    wakegate.touch("go")
    expect(visitor.card("Copies")).to_contain_text("2 requested, 2 ready")
    expect(visitor.card("Copies").locator("[data-title=Memory]").first).to_contain_text("MiB")
    page.get_by_role("link", name="Activity").click()
    expect(visitor.card("Activity")).to_contain_text("copies to 2")


def test_a_stale_form_keeps_what_was_typed_and_a_lost_reply_changes_nothing_twice(
    wakegate, visitor
):
    wakegate.add(memory_mb=100)
    run_policyd(wakegate)
    unlucky = []

    def carry(route):
        if route.request.method not in unlucky:
            return route.continue_()
        route.fetch()
        return route.abort()

    visitor.page.route("**/scaling", carry)
    page = visitor.signs_in("services/app/settings")
    visitor.expects_failed_requests(409, 422, "ERR_FAILED")
    visitor.field("Sleep after").fill("4")
    theirs = change(wakegate, policy={"idle": {"max_requests": 7}})
    outcome(wakegate, wakegate.api.put("projects/app/scaling", json=theirs))
    expect(visitor.field("Hold up to")).to_have_value("7")
    page.keyboard.type("2\n")
    expect(page.get_by_role("alert")).to_contain_text("policy.idle.max_requests from 256 to 7")
    expect(visitor.field("Sleep after")).to_have_value("42")
    assert scaling(wakegate)["policy"]["idle"]["idle_seconds"] == 600

    unlucky.append("PUT")
    visitor.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("No answer came")
    unlucky.clear()
    visitor.button("Try again").click()
    expect(visitor.button("Save")).to_be_disabled()
    expect(page.locator("footer[data-edited]")).to_have_count(0)
    expect(visitor.card("Operation")).to_contain_text("SucceededSet policy.idle.idle_seconds to 42")
    assert len(ok(wakegate.api.get("projects/app/operations"))["operations"]) == 2
    assert scaling(wakegate)["policy"]["idle"]["max_requests"] == 7

    visitor.field("Memory").fill("200")
    visitor.button("Resize").click()
    expect(visitor.field("A copy may be restarted")).to_be_focused()
    page.keyboard.press("Space")
    visitor.button("Resize").click()
    expect(visitor.card("Operation")).to_contain_text("Resize memory_mb from 100 to 200")


def test_a_form_refuses_an_empty_count_and_saves_only_what_was_touched(wakegate, visitor):
    idle = {"mode": "freeze", "stop_after": 90.5}
    wakegate.add(idle=idle, scaling={"cooldown_seconds": 7})
    run_policyd(wakegate)
    page = visitor.signs_in("services/app/settings")
    visitor.expects_failed_requests(409, 422)
    visitor.field("Copies").fill("")
    page.keyboard.press("Enter")
    expect(page.locator("#copies-help")).to_contain_text("Allowed a whole number")
    visitor.field("Copies").fill("1")
    visitor.field("Sleep after").fill("2m")

    wakegate.config["services"]["app"]["scaling"]["singleton_schedules"] = True
    wakegate.reload()
    settle(wakegate)
    before = scaling(wakegate)
    visitor.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("singleton_schedules from false to true")
    visitor.field("It may sleep although it is scaled").check()
    visitor.button("Save").click()
    expect(visitor.card("Operation")).to_contain_text("idle_seconds to 120")
    before["policy"]["idle"] |= {"idle_seconds": 120, "with_scaling": True}
    after = scaling(wakegate)
    assert (after["policy"], after["safety"]) == (before["policy"], before["safety"])


def test_a_refusal_names_fields_by_their_labels_and_brings_a_hidden_one_back(wakegate, visitor):
    policy = {"enabled": True, "horizontal": True, "max_copies": 2, "target_concurrency": 5}
    wakegate.add(idle=False, memory_mb=64, scaling=POOLED["scaling"] | policy)
    run_policyd(wakegate)
    page = visitor.signs_in("services/app/settings")
    visitor.expects_failed_requests(422)
    visitor.field("Add and remove copies").uncheck()
    visitor.field("Grow memory and CPU").check()
    visitor.field("Most memory").fill("128")
    visitor.button("Save").click()
    expect(visitor.field("Target for each copy")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("alert")).to_contain_text("turn on “Add and remove copies”")


def test_an_admin_denies_one_request_of_an_agent_and_approves_another(wakegate, visitor):
    app = wakegate.add(**POOLED)
    run_policyd(wakegate)
    settle(wakegate)
    agent = bearer(make_token(wakegate, "agent", grants=["project.scaling.request"]))
    page = visitor.signs_in("approvals", make_token(wakegate, "admin"))
    expect(page.get_by_text("Nothing awaits approval")).to_be_visible()

    def ask(copies):
        body = change(wakegate, copies=copies, safety=CONFIRMED, reason="It is <b>busy</b>")
        return ok(wakegate.api.post("agent/scaling", json=body, headers=agent), 202)["action"]

    greedy = ask(9)
    expect(page.get_by_role("blockquote")).to_have_text("It is <b>busy</b>")
    visitor.field("Reason for a denial (optional)").fill("too many")
    visitor.button("Deny").click()
    expect(visitor.card("Earlier")).to_contain_text("Denied")
    assert "too many" in ok(wakegate.api.get(f"actions/{greedy['id']}"))["action"]["message"]

    ask(2)
    expect(visitor.card("Request for app")).to_contain_text("copies from 1 to 2")
    visitor.button("Approve").click()
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text("copies from 1 to 2")
    assert scaling(wakegate)["desired_copies"] == 1
    visitor.confirms("Approve")
    expect(visitor.card("Earlier")).to_contain_text("Succeeded")
    assert len(app.running()) == 2
