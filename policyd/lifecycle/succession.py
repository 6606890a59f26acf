"""What a new definition means for the copies that there are."""

from collections.abc import Iterable

from policyd.lifecycle.copy import Copy
from policyd.lifecycle.facts import Facts
from policyd.lifecycle.phases import LEAVING
from policyd.settings import ServiceSettings


def promote_trial(facts: Facts) -> None:
    facts.trial = None
    for copy in facts.copies:
        copy.on_trial &= copy.phase in LEAVING


def follow_or_outdate(
    copies: Iterable[Copy], before: ServiceSettings | None, now: ServiceSettings, release: str
) -> None:
    # The user's container is no different for our knowing another port of it.
    same_container = bool(before and before.container and before.container == now.container)
    for copy in copies:
        current = copy.facts.release == release
        if copy.facts.phase not in LEAVING:
            copy.facts.outdated = not current
            copy.left_running = not current and same_container
        if current:  # One that drains takes up a new drain_seconds.
            copy.follow(now)


def line_up(live: list[Copy]) -> None:
    """The last places are the ones to be drained, so they go to those that the engine picks."""
    places = sorted(copy.facts.position for copy in live)
    by_standing = sorted(live, key=lambda copy: copy.instance.standing())
    for copy, place in zip(by_standing, places, strict=True):
        copy.renumber(place)
