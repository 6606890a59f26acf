from contextlib import asynccontextmanager, closing

import trio

from policyd.history.wakes import Cause, Wake
from policyd.metrics.pace import Pace, Rush
from policyd.metrics.sheet import Sheet
from policyd.store import Journal
from policyd.store.database import IN_MEMORY
from tests.policyd.lifecycle.world import open_site, several
from tests.support.prometheus import values


def with_previews(numbers):
    settings = several(app={})
    app = settings.services["app"]
    previews = {f"app.pr-{number}": app for number in numbers}
    return settings.model_copy(update={"services": {"app": app, **previews}})


def wake(seconds, outcome="ready"):
    return Wake(1, 0, Cause("traffic", ""), outcome, {"start": seconds})


@asynccontextmanager
async def watched(settings):
    with closing(Journal(IN_MEMORY)) as journal:
        async with open_site(journal, settings) as site:
            sheet = Sheet(site.services)
            site.projects.world.onlookers.append(sheet.notice)
            yield site, sheet


async def read(sheet):
    await trio.sleep(1)
    return values(b"".join(await sheet.text(Pace(Rush()))).decode())


async def test_previews_share_the_series_of_their_project_and_take_them_along_at_last(
    autojump_clock,
):
    async with watched(with_previews([0])) as (site, sheet):
        of_one = await read(sheet)
        site.services.define(with_previews(range(200)))
        assert (await read(sheet)).keys() == of_one.keys()

        await site.request(to="app.pr-7")
        sheet.count("app.pr-7", wake(0.1))
        found = await read(sheet)
        assert found["service_state app.* asleep"] == 199
        assert found["service_state app.* awake"] == found["service_copies app.* ready"] == 1
        assert found["service_state app awake"] == 0

        site.services.define(with_previews([0]))
        found = await read(sheet)
        assert (found["service_state app.* asleep"], found["service_state app.* awake"]) == (1, 0)
        assert found["service_wakes_total app.* ready"] == 1

        site.services.define(with_previews([]))
        await trio.sleep(1)
        sheet.count("app.pr-0", wake(0.1))
        assert not [key for key in await read(sheet) if "app.*" in key]


async def test_a_scrape_is_no_news_to_other_onlookers(autojump_clock):
    async with watched(several(app={}, other={})) as (site, sheet):
        await site.request()
        await trio.sleep(5)
        told = []
        site.projects.world.onlookers.append(told.append)
        assert (await read(sheet))["service_state app awake"] == 1
        assert not told


async def test_traffic_is_absent_while_no_gateway_is_connected(autojump_clock):
    async with watched(several(app={})) as (site, sheet):
        assert (await read(sheet))["service_held app"] == 0
        site.roster.leave(site.gateway.name)
        assert not {"service_held app", "service_in_flight app"} & (await read(sheet)).keys()


async def test_only_wakes_that_ended_ready_are_timed_and_a_bucket_includes_its_bound(
    autojump_clock,
):
    async with watched(several(app={})) as (_, sheet):
        for each in (wake(0.1), wake(0.15), wake(500), wake(30, "failed")):
            sheet.count("app", each)
        found = await read(sheet)
        buckets = [
            found[f"service_wake_seconds_bucket app {le}"] for le in (0.05, 0.1, 120, "+Inf")
        ]
        assert buckets == [0, 1, 2, 3]
        assert found["service_wake_seconds_sum app"] == 500.25
        assert found["service_wakes_total app failed"] == 1
