"""One service's waiting page, and the wake that goes on for the browsers that show it. No I/O."""

import math
from collections.abc import Callable
from html import escape
from pathlib import Path

from gateway.browsers import is_page_load
from gateway.causes import Reply, page_reply
from gateway.roles import Surroundings, Timer, Waiter
from protocols.control import Closure, Pool

RETURN_SECONDS = 4
"""A page with no script is back within this time: reload.html refreshes after 3 s."""
AFTER_FAILURE_SECONDS = 10

_BUILT_IN, _RELOAD = (
    (Path(__file__).parent / "pages" / name).read_text("utf-8")
    for name in ("waiting.html", "reload.html")
)


class WaitingPage:
    def __init__(self, surroundings: Surroundings, changed: Callable[[], None]) -> None:
        self.html: str | None = None
        self._surroundings, self._changed = surroundings, changed
        self._demand: Timer | None = None
        self._sent_at = self._withheld_until = -math.inf

    @property
    def awaited(self) -> bool:
        """Some browser that holds no place in the queue is waiting all the same."""
        return self._demand is not None

    def is_for(self, waiter: Waiter) -> bool:
        if waiter.request is None or self._surroundings.now() < self._withheld_until:
            return False
        return is_page_load(waiter.request)

    def issue(self, target: bytes, wake_seconds: float) -> Reply:
        self._sent_at = self._surroundings.now()
        self._demand_for(max(wake_seconds, RETURN_SECONDS))
        # A refresh that names no URL would only scroll to the fragment, if there is one.
        # This one is relative, so it holds behind any proxy and cannot lead to another host.
        path, mark, query = target.decode().partition("?")
        here = f"./{path.rpartition('/')[2]}{mark}{query}"
        return page_reply((self.html or _BUILT_IN) + _RELOAD.replace("$here", escape(here)))

    def heed(self, pool: Pool) -> None:
        now = self._surroundings.now()
        if pool.members:
            self._withheld_until = -math.inf
            if self.awaited:  # Or a short idle time could end between two refreshes, for ever.
                self._demand_for(self._sent_at + RETURN_SECONDS - now)
        elif pool.closed:
            self._demand_for(0)
        # The pages that are out will now reload. Another page would ask for start after start.
        if pool.closed is Closure.START_FAILED:
            self._withheld_until = now + (pool.closed_seconds or 0) + AFTER_FAILURE_SECONDS

    def _demand_for(self, seconds: float) -> None:
        if self._demand:
            self._demand.cancel()
        self._demand = self._surroundings.call_later(seconds, self._lapse) if seconds > 0 else None

    def _lapse(self) -> None:
        self._demand = None
        self._changed()
