"""All that a decision about one service may depend on."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from policyd.lifecycle.phases import DORMANT, LEAVING, Phase, State
from policyd.settings import ServiceSettings

FIRST_BACKOFF_SECONDS = 1
MAX_BACKOFF_SECONDS = 30
STEADY_SECONDS = 10
"""A copy that lasted this long was not part of a crash loop."""
FREE_CRASHES_ON_DEMAND = 3
"""In a row, with traffic waiting each time, before a sleeping service counts as looping."""
LEAVE_ALONE_SECONDS = 3
"""Long enough to go from stopping a container to removing it."""


@dataclass(eq=False)
class CopyFacts:
    id: str
    position: int
    phase: Phase
    since: float
    drain_seconds: float
    release: str
    demand: dict[str, int] = field(default_factory=dict)
    due: dict[str, int] = field(default_factory=dict)
    """What its definition gives it, which becomes its demand once there is room."""
    on_trial: bool = False
    """Its release is not in force, so it gets no traffic."""
    outdated: bool = False
    """It is of an earlier definition, or a restart was asked for."""
    begun_at: float = -math.inf
    """When its latest start or thaw began."""
    launched_at: float | None = None
    """When its runtime had done that. Minus infinity for one that was found running."""
    thawed: bool = False
    ready_at: float | None = None
    note: str = ""
    """What its probe, or its engine, last said."""
    probing_since: float | None = None
    asking: bool = False
    """Whether it is busy."""
    not_busy_at: float = -math.inf
    vetted: bool = False
    """Nothing that the gateways cannot see stands in the way of this sleep."""
    veto: str = ""
    """What does, as a clause."""
    veto_ended_at: float = -math.inf
    withdrawn_at: float = math.inf
    """When every gateway was known to send it nothing new. Its drain counts from then."""
    flows: int = 0
    """While it drains, the connections that its direct route gave it."""
    jobs: int = 0
    """Scheduled commands that run on it. A drain waits for them."""

    @property
    def adopted(self) -> bool:
        """An earlier policyd began its latest start."""
        return self.launched_at == -math.inf


@dataclass
class Failures:
    """Attempts that failed in a row."""

    count: int = 0
    reason: str = ""
    retry_at: float = -math.inf

    def add(self, reason: str, now: float) -> None:
        if now < self.retry_at:  # Copies that were started together have failed together.
            return
        doubled = FIRST_BACKOFF_SECONDS * 2 ** min(self.count, MAX_BACKOFF_SECONDS)
        self.count += 1
        self.reason = reason
        self.retry_at = now + min(doubled, MAX_BACKOFF_SECONDS)


@dataclass
class Crashes:
    """Copies that died in a row, each soon after it was ready."""

    count: int = 0
    last_ready_at: float = math.inf
    last_at: float = -math.inf


@dataclass(eq=False)
class Trial:
    """A release that is being made ready beside the one in force."""

    settings: ServiceSettings
    doing: str = "a new release is being prepared"
    starting: bool = False
    swapping: bool = False
    """The old copies must go first, and traffic is held meanwhile."""
    failure: str = ""

    @cached_property
    def release(self) -> str:
        return self.settings.fingerprint()


@dataclass(frozen=True)
class Yielding:
    """Another waits for this service's room."""

    insists: bool
    """Then it has its new traffic held. Otherwise it only sleeps early, if it is idle."""
    until: float
    """If its open replies last beyond this, it is excused."""


@dataclass(eq=False, slots=True)
class Facts:
    name: str
    settings: ServiceSettings | None = None
    """None once it has left the file."""
    release: str = ""
    """The one in force."""
    let_go: bool = False
    """It has lost its labels, which is no reason to stop somebody's container."""
    stopped: bool = False
    shutting_down: bool = False
    wanted: bool = False
    """An operator waits for it to be ready."""
    holds: int = 0
    sleep_now: bool = False
    kept_awake_at: float = -math.inf
    """When a `wake` or `hold` last ended."""
    in_hours: bool = False
    prepared: bool = False
    """Its runtime can start this definition."""
    hindrance: Failures = field(default_factory=Failures)
    """Why it cannot."""
    found: bool = False
    """Somebody else has started it."""
    left_alone_until: float = -math.inf
    """Somebody else may have stopped it, and be in the middle of something."""
    failures: Failures = field(default_factory=Failures)
    crashes: Crashes = field(default_factory=Crashes)
    last_crash: str = ""
    crowded: str = ""
    """Why there is no room for its next step."""
    unreserved: str = ""
    """Why it lacks some of its reservation."""
    yielding: Yielding | None = None
    excused_until: float = -math.inf
    trial: Trial | None = None
    copies: list[CopyFacts] = field(default_factory=list)
    dependencies: tuple["Facts", ...] = ()
    dependants: tuple["Facts", ...] = ()
    demanding: bool = False
    """It needs its dependencies awake."""
    state: State | None = None
    """As last decided. This and the next are for onlookers."""
    state_since: float | None = None
    """None while it is in the state that it was found in."""

    @property
    def closed(self) -> bool:
        return self.stopped or self.shutting_down or self.settings is None

    @property
    def own(self) -> list[CopyFacts]:
        """Those on trial count neither here nor in what follows."""
        return [copy for copy in self.copies if not copy.on_trial]

    @property
    def live(self) -> list[CopyFacts]:
        return [copy for copy in self.copies if not copy.on_trial and copy.phase not in LEAVING]

    @property
    def up(self) -> list[CopyFacts]:
        return [copy for copy in self.live if copy.phase not in DORMANT]

    @property
    def running(self) -> bool:
        """A copy that is being adopted may turn out to be frozen."""
        return any(copy.phase is not Phase.ADOPTING for copy in self.up)

    @property
    def withheld(self) -> bool:
        """Its dependants go first, since their open replies may need it."""
        if not self.yielding or not self.yielding.insists or self.holds:
            return False
        return not any(other.copies for other in self.dependants)

    @property
    def retry_at(self) -> float:
        return max(self.failures.retry_at, self.hindrance.retry_at)

    def all_in(self, *phases: Phase) -> list[CopyFacts]:
        return [copy for copy in self.copies if copy.phase in phases and not copy.on_trial]

    def in_phase(self, *phases: Phase) -> CopyFacts | None:
        for copy in self.copies:
            if copy.phase in phases and not copy.on_trial:
                return copy
        return None

    def note_confirmation(self, now: float) -> None:
        """Every gateway has the pool as it is now."""
        for copy in self.copies:
            if copy.phase is Phase.DRAINING:
                copy.withdrawn_at = min(copy.withdrawn_at, now)

    def note_failed_start(self, reason: str, now: float) -> None:
        self.wanted &= len(self.up) > 1
        self.failures.add(reason, now)

    def note_sleep(self) -> None:
        """It was serving, so copies that did not come up beside the others make it no failure."""
        self.failures = Failures()

    def note_found(self) -> None:
        if self.crashes.count:  # It was somebody's restart, and no crash.
            self.crashes, self.failures = Crashes(), Failures()
        self.found = not self.closed

    def note_outside_freeze(self, now: float) -> None:
        self.last_crash = "was frozen by somebody else"
        self.left_alone_until = now + LEAVE_ALONE_SECONDS

    def note_crash(self, copy: CopyFacts, reason: str, now: float, shared: bool) -> None:
        """Starts back off once crashes make a loop. What is `shared` may have been stopped."""
        self.last_crash, ready_at = reason, copy.ready_at or now
        if shared:
            self.left_alone_until = now + LEAVE_ALONE_SECONDS
        if now - ready_at >= STEADY_SECONDS:
            self.crashes = Crashes()
            return
        if ready_at < self.crashes.last_at:  # It ran beside the last, so this is the same round.
            return
        self.crashes = Crashes(self.crashes.count + 1, ready_at, now)
        may_rest = shared or (self.settings and self.settings.sleeps and not self.holds)
        if (past := self.crashes.count - (FREE_CRASHES_ON_DEMAND if may_rest else 1)) > 0:
            self.failures = Failures(past - 1)
            self.note_failed_start(reason, now)
