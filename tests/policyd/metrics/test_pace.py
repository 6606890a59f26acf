import pytest
import trio

from policyd.lifecycle.facts import CopyFacts, Facts
from policyd.lifecycle.phases import Phase
from policyd.metrics.pace import PATIENCE_SECONDS, QUICK_WAKE_SECONDS, Pace, Rush


def now_in(phase):
    return Facts("app", copies=[CopyFacts("a", 0, phase, trio.current_time(), 0, "")])


async def test_a_scrape_waits_for_a_start_but_not_for_ever(autojump_clock):
    pace = Pace(rush := Rush())
    rush.notice(now_in(Phase.STARTING))
    await pace.give_way()
    assert trio.current_time() == pytest.approx(QUICK_WAKE_SECONDS)
    for _ in range(20):
        rush.notice(now_in(Phase.THAWING))
        await pace.give_way()
    assert PATIENCE_SECONDS <= round(trio.current_time(), 6) < 1.1 * PATIENCE_SECONDS


async def test_it_does_not_wait_for_a_copy_that_serves(autojump_clock):
    pace = Pace(rush := Rush())
    rush.notice(now_in(Phase.READY))
    await pace.give_way()
    assert trio.current_time() < QUICK_WAKE_SECONDS / 10
