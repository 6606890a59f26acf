"""What the life cycle asks of whatever runs copies."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, Protocol

import trio

from policyd.settings import ServiceSettings, Size
from protocols.address import Address

WORKER_TRIAL_SECONDS = 1
"""A worker with no probe shows that it works only by not exiting at once."""
ADOPTION_SECONDS = 1.5
"""How long `adopt` waits for an engine."""
ENGINE_RETRY_SECONDS = 0.5
"""The pause after Unavailable."""

Record = dict[str, Any]
"""JSON that lets a later policyd find and stop a copy. It holds no secret."""


class StartFailed(Exception):
    """This copy will never be ready. The text is a clause for the operator."""


class NotReady(Exception):
    """This copy is not ready now, but may become so. The text is a clause for the operator."""


class Unavailable(NotReady):
    """The engine does not answer or hides the copy, or we lack the means to look at it."""


class NeedsNewCopy(Exception):
    """This copy cannot be resized, but one that is started now would have the new limits."""


class Footprint(NamedTuple):
    """Where the kernel can be asked about a copy."""

    pids: frozenset[int]
    """All its processes, as policyd numbers them. They share one network namespace."""
    port: int | None
    """In that namespace."""
    execs: int = 0
    """Commands that somebody else is running inside it."""


class Freezer(Protocol):
    """Each call is bounded, but for `until`, and may raise NotReady. A repeat does no harm."""

    async def freeze(self) -> None: ...

    async def thaw(self) -> None: ...

    async def is_frozen(self) -> bool: ...

    async def until(self, frozen: bool) -> None:
        """Returns when it is so, by somebody else's doing. Never raises."""


class Sample(NamedTuple):
    cpu_seconds: float
    """All that the copy has used so far."""
    memory_bytes: int
    """Without file cache that the kernel could simply drop."""
    scope: str
    """What was measured: "cgroup", "container" or "processes"."""


class Gauge(Protocol):
    """A copy's resources. Each call is bounded, and may raise NotReady."""

    async def limits(self) -> Size:
        """As the kernel or the engine has them now, and not as they were asked for."""

    async def resize(self, size: Size) -> None:
        """In place. A repeat does no harm. May raise NeedsNewCopy."""

    async def sample(self) -> Sample: ...


class Job(Protocol):
    """A release's command. It outlives policyd, and cancelling a call leaves it running."""

    async def run(self, command: Sequence[str]) -> tuple[int, str]:
        """Its exit code and last line. Raises StartFailed ("could not run ...") if it did not."""

    async def recall(self) -> tuple[int, str] | None:
        """Waits out one that an earlier policyd may have begun. None if its outcome is unknown."""

    async def abort(self) -> None:
        """Returns when nothing of it runs."""


class Instance(ABC):
    """One copy, as its runtime sees it. Cancelling any call leaves the copy running."""

    freezer: Freezer | None = None
    gauge: Gauge | None = None
    health_check: Sequence[str] = ()
    """Its own command for `run`, which stands in for the default probe. Known once located."""
    addresses: tuple[str, ...] = ()
    """IP addresses that are its alone, from the end of `start` or `adopt` until it has ended."""

    @abstractmethod
    def record(self) -> Record:
        """Journalled before `start`, and again once it is ready. Either is enough to adopt."""

    @abstractmethod
    def describe(self) -> dict[str, str | int]:
        """What `status` shows of it, such as its pid."""

    @abstractmethod
    def follow(self, service: ServiceSettings) -> None:
        """Takes up a definition that differs only in what needs no new copy."""

    @abstractmethod
    async def start(self) -> None:
        """Returns as soon as the start is under way, or raises StartFailed or Unavailable.

        What already runs is taken as it is, and thawed if it is frozen.
        """

    async def first_sign(self) -> None:
        """Waits, more cheaply than probing could, until a probe may pass; for a second at most."""
        return

    @abstractmethod
    async def locate(self) -> Address | None:
        """The IP address at which it, and no stranger, accepts connections; None for a worker.

        Raises NotReady or StartFailed.
        """

    @abstractmethod
    async def run(self, command: Sequence[str]) -> tuple[int, str]:
        """Runs a probe's command as the copy would; gives its exit code and last line of output.

        Cancelling this ends the command. Raises NotReady or StartFailed.
        """

    async def footprint(self) -> Footprint | None:
        """None if it may be on another machine. Raises Unavailable."""
        return None

    def veto(self) -> str:
        """Why its engine needs it awake for now, as a clause."""
        return ""

    @abstractmethod
    async def wait(self) -> str:
        """Returns when the copy has ended, with a clause such as "exited with code 3".

        It outlasts an engine that is away.
        """

    def standing(self) -> int:
        """Where the engine `picks`, copies with a lower one are the last to go."""
        return 0

    async def until_recalled(self) -> None:
        """Returns when it must be drained, since the engine may pick it in another's place."""
        await trio.sleep_forever()

    async def hand_over(self) -> bool:
        """Comes before `stop` if its place is to be filled. If the engine keeps something running
        there for the next copy to take up, this says so, and `stop` is left out. Raises NotReady.
        """
        return False

    @abstractmethod
    async def stop(self) -> None:
        """Returns when nothing of it runs. Safe if it never started, is frozen, or has ended.

        Where the engine `picks`, what it ran may be left for another copy to take up.
        Raises NotReady if it must be tried again.
        """


class Runtime(ABC):
    managed = True
    """Whether it really starts and stops its copies."""
    shared = False
    """Whether others start and stop them too."""
    picks = False
    """Whether it can only set their number, and its engine picks which of them go."""

    async def prepare(self, name: str, service: ServiceSettings) -> None:
        """Does what a wake must not wait for, and checks that a start can work.

        It is called again after any failure, so a repeat is cheap. Raises StartFailed or
        Unavailable.
        """
        return

    def hurry(self, name: str) -> None:
        """A wake waits for the service's `prepare`, which must no longer wait for others'."""
        return

    async def runs(self, name: str, service: ServiceSettings) -> bool:
        """While there is no copy: whether `until_running` has cause to return. It raises alike."""
        return False

    async def until_running(self, name: str, service: ServiceSettings) -> None:
        """While there is no copy: returns once one runs all the same, frozen or not.

        Raises StartFailed or Unavailable as soon as `prepare` would.
        """
        await trio.sleep_forever()

    @abstractmethod
    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        """Chooses what identifies a new copy, and starts nothing. May raise StartFailed."""

    @abstractmethod
    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        """The exact copy of a record, or None if it is known that nothing of it runs.

        `service` is None if the copy is of an earlier definition: it will only be stopped.
        This takes two seconds at most, and raises nothing: where the engine does not answer, the
        instance's `wait` finds out later.
        """

    def job(self, name: str, service: ServiceSettings, identity: str) -> Job:
        """It runs as a copy of the prepared `service` would, but is none. This starts nothing."""
        raise StartFailed(f"cannot be run for a service with `{service.runtime}`")

    def logs(
        self, name: str, service: ServiceSettings, lines: int, follow: bool
    ) -> AsyncIterator[bytes] | None:
        """The copies' output, if the engine keeps it and not policyd."""
        return None
