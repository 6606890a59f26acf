import platform

import psutil
import pytest
import trio

from policyd.heap import CALM_SECONDS, SLACK_BYTES, Trimmer
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import State

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc can trim")

RUSH_BYTES = 128 * SLACK_BYTES
PIECE_BYTES = 32 * 1024


class Rush:
    """Leaves free memory between pieces that stay in use."""

    def __init__(self):
        pieces = [b"x" * PIECE_BYTES for _ in range(RUSH_BYTES // PIECE_BYTES)]
        self._peak = psutil.Process().memory_info().rss
        self._kept = pieces[::-16]

    @property
    def was_given_back(self):
        return psutil.Process().memory_info().rss < self._peak - RUSH_BYTES / 2


@pytest.fixture
async def trimmer(nursery):
    nursery.start_soon((trimmer := Trimmer()).run)
    await trio.sleep(2 * CALM_SECONDS)
    return trimmer


async def test_free_memory_is_given_back_after_a_sleep_and_not_looked_for_until_then(
    autojump_clock, trimmer
):
    rush = Rush()
    await trio.sleep(100 * CALM_SECONDS)
    assert not rush.was_given_back
    trimmer.notice(Facts("app", state=State.ASLEEP))
    await trio.sleep(2 * CALM_SECONDS)
    assert rush.was_given_back


async def test_that_waits_for_as_long_as_services_keep_waking(autojump_clock, trimmer):
    rush = Rush()
    for state in [State.ASLEEP, State.WAKING] * 10:
        trimmer.notice(Facts("app", state=state))
        await trio.sleep(CALM_SECONDS / 3)
    assert not rush.was_given_back
    await trio.sleep(2 * CALM_SECONDS)
    assert rush.was_given_back
