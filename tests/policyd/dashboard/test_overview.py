"""The real overview of the real life cycle, on a virtual clock."""

import json
from contextlib import aclosing, asynccontextmanager
from types import SimpleNamespace

import trio
from pytest import approx

from policyd.agents.approvals import Approvals
from policyd.api.callers import Caller
from policyd.automation.automation import Automation
from policyd.dashboard.board import MAX_SWEPT, SWEEP_EVERY, SWEEP_SECONDS
from policyd.dashboard.overview import HEARTBEAT_SECONDS, ROUND_SECONDS, ROWS_A_LINE, Overview
from policyd.history.history import History
from policyd.tokens import Tokens
from tests.policyd.metering.scene import HOUR, open_scene, priced


class Page:
    def __init__(self):
        self.lines, self.rows, self.scope = [], {}, trio.CancelScope()

    async def follow(self, lines, task_status):
        with self.scope:
            async with aclosing(lines):
                async for text in lines:
                    self.lines.append(line := json.loads(text))
                    self.rows |= {row["name"]: row for row in line.get("services", [])}
                    for name in line.get("removed", []):
                        del self.rows[name]
                    if line.get("complete"):
                        self.first, self.lines = self.lines, []
                        task_status.started()

    @property
    def news(self):
        return [row for line in self.lines for row in line.get("services", [])]


@asynccontextmanager
async def viewed(journal, **services):
    async with open_scene(journal, **services) as scene:
        site, world = scene.site, scene.site.projects.world
        world.bypass.trouble = lambda _: None
        tokens, history = Tokens(journal, site.wall_clock), History(site.projects)
        world.nursery.start_soon(history.run)
        discovery = SimpleNamespace(outcome=SimpleNamespace(warnings={}), problems=[])
        parts = SimpleNamespace(
            definitions=SimpleNamespace(
                services=site.services, projects=site.projects, discovery=discovery
            ),
            keeper=SimpleNamespace(warnings=lambda _: [], serving={}),
            listeners=SimpleNamespace(problems=[]),
            warden=SimpleNamespace(problems=[]),
            metrics_problems=[],
            automation=Automation(site.projects),
            approvals=Approvals(site.projects, tokens),
            **{"tokens": tokens, "history": history, "meter": scene.meter},
        )
        overview = Overview(parts)

        async def open_page(service=None):
            page = Page()
            await world.nursery.start(page.follow, overview.lines(Caller(tokens), service))
            return page

        scene.open_page, scene.parts, scene.overview = open_page, parts, overview
        await trio.sleep(1)
        yield scene


def many(count):
    return {f"s{number:03}": {} for number in range(count)}


def count_looks(site):
    looks = []
    site.projects.world.onlookers.append(lambda facts: looks.append(facts.name))
    return looks


async def test_all_come_first_in_order_and_then_only_the_one_that_changed(journal, autojump_clock):
    async with viewed(journal, **many(ROWS_A_LINE + 1)) as scene:
        page = await scene.open_page()
        head, *slices, _ = page.first
        assert (head["total"], head["approvals"]) == (ROWS_A_LINE + 1, 0)
        assert head["gateway"] == {"connected": 1, "problems": []}
        assert len(slices) == 2 and list(page.rows) == list(many(ROWS_A_LINE + 1))
        await scene.site.request(to="s007")
        await trio.sleep(1)
        assert {row["name"] for row in page.news} == {"s007"}
        row = page.rows["s007"]
        assert (row["state"], row["ready"], row["last_wake"]["outcome"]) == ("awake", 1, "ready")
        scene.site.gateway.request(60, to="s007")
        await trio.sleep(5)
        assert page.rows["s007"]["in_flight"] == 1
        assert page.rows["s007"]["kept_by"] not in (None, row["kept_by"])
        assert row["timeline"]["awake"][-1][1] == row["timeline"]["until"]


async def test_few_sleepers_are_looked_at_and_only_the_heartbeat_comes(journal, autojump_clock):
    async with viewed(journal, **many(50)) as scene:
        page, looks = await scene.open_page(), count_looks(scene.site)
        await trio.sleep(4 * HEARTBEAT_SECONDS + 1)
        assert [list(line) for line in page.lines] == [["now"]] * 4
        assert len(looks) <= MAX_SWEPT * (4 * HEARTBEAT_SECONDS + 1) / ROUND_SECONDS / SWEEP_EVERY
        assert set(looks) == set(page.rows)


async def test_what_befalls_a_sleeper_without_stirring_it_is_told(journal, autojump_clock):
    async with viewed(journal, app={}, other={}) as scene:
        page, found = await scene.open_page(), {}
        scene.parts.keeper.warnings = lambda name: found.get(name, [])
        for found["app"] in ["its certificate expired"], []:
            await trio.sleep(SWEEP_SECONDS + 2)
            assert page.rows["app"]["warnings"] == found["app"]
        assert [row["name"] for row in page.news] == ["app", "app"]


async def test_a_stuck_viewer_is_owed_only_the_difference_and_holds_none_up(
    journal, autojump_clock
):
    async with viewed(journal, old={}, kept={}) as scene:
        page = await scene.open_page()
        async with aclosing(scene.overview.lines(Caller(scene.parts.tokens), None)) as stuck:
            while b'"complete"' not in await anext(stuck):
                pass
            for name in many(3):
                await scene.declare(priced(kept={}, **{name: {}}))
                await trio.sleep(1)
                assert page.rows.keys() == {"kept", name}
            line = json.loads(await anext(stuck))
        assert line["removed"] == ["old"] and [row["name"] for row in line["services"]] == [name]


async def test_viewers_share_the_work_and_the_last_leaves_nothing_running(journal, autojump_clock):
    async with viewed(journal, **many(5)) as scene:
        looks, onlookers = count_looks(scene.site), scene.site.projects.world.onlookers
        before = list(onlookers)
        first, second = await scene.open_page(), await scene.open_page()
        assert sorted(looks) == list(first.rows) == list(second.rows)
        first.scope.cancel()
        await scene.site.request(to="s001")
        await trio.sleep(1)
        assert second.rows["s001"]["state"] == "awake"
        second.scope.cancel()
        await trio.sleep(1)
        assert onlookers == before
        assert (await scene.open_page()).rows["s001"]["state"] == "awake"


async def test_no_row_is_made_during_a_quick_wake_but_a_slow_one_shows(journal, autojump_clock):
    async with viewed(journal, app={}, slow={}) as scene:
        page, machine = await scene.open_page(), scene.site.machine
        await trio.sleep(ROUND_SECONDS * 0.8)  # So that a round falls due within the wake.
        await scene.site.request()
        assert not page.news
        machine.start_seconds = 5
        scene.site.gateway.request(to="slow")
        await trio.sleep(1)
        assert (page.rows["slow"]["state"], page.rows["slow"]["held"]) == ("waking", 1)
        assert {row["state"] for row in page.news if row["name"] == "app"} == {"awake"}


async def test_wakes_without_end_hold_the_first_answer_up_only_briefly(journal, autojump_clock):
    async with viewed(journal, **many(60)) as scene:
        await scene.open_page("s000")
        for number in range(60):
            scene.site.gateway.call_later(
                number / 20, scene.site.gateway.request, 0, f"s{number:03}"
            )
        await trio.sleep(0.01)
        with trio.fail_after(0.5):
            assert len((await scene.open_page()).rows) == 60


async def test_a_row_ages_and_its_figures_are_the_meters(journal, autojump_clock):
    async with viewed(journal, app={"memory_mb": 512}) as scene:
        page = await scene.open_page()
        await scene.site.request()
        await trio.sleep(30)
        assert len({row["why"] for row in page.news}) > 5
        page.scope.cancel()
        await trio.sleep(2.5 * HOUR)
        row, used = (await scene.open_page()).rows["app"], (await scene.usage()).used
        assert row["saved_gib_hours"] == approx(used.saved / 1024 / 1000 / HOUR, rel=1e-4)
        assert row["awake_share"] == approx(scene.ran() / (2.5 * HOUR + 31), abs=1e-4)
        assert row["saving_gib"] == 0.5


async def test_services_and_gateways_that_come_and_go_are_told_of(journal, autojump_clock):
    async with viewed(journal, old={}, kept={}) as scene:
        page = await scene.open_page()
        await scene.declare(priced(kept={}, new={}))
        scene.site.gateway.disconnect()
        scene.site.roster.leave(scene.site.gateway.name)
        await trio.sleep(1)
        assert page.rows.keys() == {"kept", "new"}
        assert [line["gateway"]["connected"] for line in page.lines if "gateway" in line] == [0]


async def test_one_service_is_repeated_and_sampled(journal, autojump_clock):
    async with viewed(journal, app={}, other={}) as scene:
        page = await scene.open_page("app")
        await scene.site.request(to="other")
        await trio.sleep(5)
        assert [row["name"] for row in page.news] in (["app"] * 4, ["app"] * 5)
        await scene.site.request()
        await trio.sleep(5)
        assert scene.parts.automation.observations("app")
        assert not scene.parts.automation.observations("other")


async def test_a_failure_ends_the_streams_and_not_policyd(journal, autojump_clock, caplog):
    async with viewed(journal, app={}) as scene:
        page = await scene.open_page("app")
        journal.run("ALTER TABLE actions RENAME TO lost")
        scene.parts.approvals.actions.store.writes += 1
        await trio.sleep(1)
        count = len(page.lines)
        journal.run("ALTER TABLE lost RENAME TO actions")
        assert (await scene.open_page("app")).rows
        await trio.sleep(2 * HEARTBEAT_SECONDS)
        assert len(page.lines) == count and "the overview failed" in caplog.text
