import trio
from pytest import approx

from policyd.lifecycle import verbs
from policyd.lifecycle.keepers import Keeper, keepers
from protocols.control import Activity, Call, Report
from tests.policyd.lifecycle.world import SLEEPS, settings, several


def kept_by(site):
    app, calls = site.app, site.roster.calls("app")
    return list(keepers(app.facts, app.settings, app.traffic, calls, trio.current_time()))


async def test_all_are_named_and_not_only_the_first(autojump_clock, site_with):
    async with site_with(several(app={}, web={"depends_on": ["app"]}), gateways=2) as site:
        await site.request(to="web")
        site.gateway.request(seconds=100)
        await trio.sleep(1)
        site.roster.leave("g1")
        with verbs.holding(site.app):
            assert [each.kind for each in kept_by(site)] == ["hold", "dependant", "open", "gateway"]
            assert site.app.settle().bedtime is None


async def test_the_oldest_and_the_latest_call_of_all_gateways_go_on_ageing(
    autojump_clock, site_with
):
    async with site_with(settings(), gateways=2) as site:
        await site.request()
        await trio.sleep(1)
        for gateway, path, age in (("g0", "/feed", 9), ("g1", "/up", 2)):
            call = Call("10.0.0.7", "GET", path, seconds=age)
            report = Report("app", in_flight={"c": 1}, latest=call, oldest=call)
            site.roster.hear(gateway, Activity((report,)))
        await trio.sleep(5)
        assert [(each.text, each.seconds) for each in kept_by(site)] == [
            ("2 open requests, the oldest GET /feed from 10.0.0.7", approx(14)),
            ("its latest request, GET /up from 10.0.0.7", approx(7)),
        ]


async def test_without_a_word_of_the_call_its_age_and_the_bedtime_are_still_known(
    autojump_clock, site_with
):
    async with site_with(settings()) as site:
        request = await site.request()
        await trio.sleep(20)
        assert kept_by(site) == [Keeper("latest", "its latest traffic", None, approx(20, abs=0.01))]
        assert site.app.settle().bedtime == approx(request.ended_at + 60, abs=0.01)


async def test_traffic_from_before_its_last_sleep_is_not_named(autojump_clock, site_with):
    async with site_with(settings()) as site:
        await site.request()
        await trio.sleep(1)
        await verbs.sleep(site.app)
        await verbs.wake(site.app)
        assert [each.text for each in kept_by(site)] == [
            "the idle time since a command or a deploy"
        ]


async def test_with_no_other_reason_the_idle_time_counts_from_the_start(autojump_clock, site_with):
    async with site_with(several(app={}, web={"depends_on": ["app"]})) as site:
        await site.request(to="web")
        await verbs.sleep(site.services.by_name["web"])
        assert [each.text for each in kept_by(site)] == ["the idle time since a copy became ready"]


async def test_a_veto_is_named_after_the_idle_time_is_over(autojump_clock, site_with):
    async with site_with(settings(SLEEPS | {"busy": {"http": "/busy"}})) as site:
        (await site.request()).served_by.busy = "2 jobs"
        await trio.sleep(100)
        assert [each.text for each in kept_by(site)] == ["a veto: it is busy (2 jobs)"]


async def test_traffic_is_beside_the_point_if_it_never_sleeps(autojump_clock, site_with):
    async with site_with(settings({})) as site:
        await site.request()
        assert [(each.kind, each.key) for each in kept_by(site)] == [
            ("never_sleeps", "idle.enabled")
        ]
