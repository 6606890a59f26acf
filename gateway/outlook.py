"""What policyd last said of a service, apart from the members of its pool. No I/O."""

import math
from collections.abc import Callable, Container

from gateway.causes import Cause
from gateway.networks import packed_address
from protocols.control import Closure, Pool

_CLOSURES = {Closure.STOPPED: Cause.STOPPED, Closure.START_FAILED: Cause.START_FAILED}


class Outlook:
    def __init__(self, now: Callable[[], float]) -> None:
        self.closed: Cause | None = None
        self.closed_until = math.inf
        self.trouble: Cause | None = None
        """Why it is worse off than asleep. This outlasts `closed_until`."""
        self.addresses: Container[object] = ()
        self.is_current = False
        """It comes from the policyd that is connected now."""
        self._now = now

    def heed(self, pool: Pool) -> None:
        self.closed = _CLOSURES[pool.closed] if pool.closed else None
        seconds = pool.closed_seconds
        self.closed_until = math.inf if seconds is None else self._now() + seconds
        self.trouble = self.closed or (Cause.START_FAILED if pool.failed else None)
        self.addresses = pool.addresses and {packed_address(a.encode()) for a in pool.addresses}
        self.is_current = True

    def closed_for(self) -> float:
        return 0 if self.closed_until == math.inf else max(self.closed_until - self._now(), 0)
