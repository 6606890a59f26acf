"""Running one hook."""

import logging
import math
import os
import secrets
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trio

from policyd.output import Output
from policyd.runtimes.cgroup import Cgroup
from policyd.runtimes.errand import KILL_SECONDS, run_errand
from policyd.runtimes.interface import StartFailed
from policyd.runtimes.launch import launch, uid_of
from policyd.runtimes.mark import Mark
from policyd.runtimes.placement import Placement
from policyd.runtimes.tree import Tree
from policyd.settings import ServiceSettings

RUNNING_SECONDS = 30
GLANCE_SECONDS = 1

log = logging.getLogger(__name__)


class Deed:
    """A run of the start or the stop hook. Unlike an errand, it may leave a daemon behind."""

    def __init__(self, verb: str, name: str, copy: str, service: ServiceSettings) -> None:
        self.failure: str | None = None
        self._verb, self._name, self._service = verb, name, service
        # The next policyd must be able to work the mark out.
        self._mark = Mark(copy if verb == "start" else f"stop-{copy}", uid_of(service.user))
        self._tree = Tree(self._mark, None)

    def launch(self, output: Output, placement: Placement) -> None:
        """Raises StartFailed."""
        service = self._service
        command: Sequence[str] = getattr(service.hooks, self._verb)
        try:
            self._writer = writer = output.open(self._name)
            if service.user:
                os.fchown(writer.fd, uid_of(service.user), -1)  # Lets it open /dev/stdout.
            if shelter := _shelter(self._name, service, placement):
                shelter.mkdir(exist_ok=True)
            port, cgroups = service.upstream[0].port, [shelter] if shelter else []
            self._tree.main = launch(command, service, port, self._mark, writer.fd, cgroups)
        except (OSError, StartFailed) as error:
            raise StartFailed(f"its {self._verb} hook failed: {error}") from None

    async def finish(self) -> None:
        """Sets `failure`. Cancelling this leaves the hook running."""
        if main := self._tree.main:
            await main.wait()
        self.is_over()

    def is_over(self) -> bool:
        main = self._tree.main
        if main and (code := main.reap()) is not None:
            self._tree.main = None
            if code:
                self.failure = _failure(self._verb, code, self._writer.last_line())
        return self._tree.main is None

    async def abort(self) -> None:
        """If it is not over, ends it with all that it has started."""
        if not self.is_over():
            with trio.move_on_after(KILL_SECONDS, shield=True):
                await self._tree.kill()
            self._tree.main = None

    async def left_anything(self) -> bool:
        """Also of a run that an earlier policyd began."""
        return bool(await self._tree.members())

    async def clear_away(self, patience: float = 0) -> None:
        """Gives what an earlier policyd's run has left some seconds to end, and then kills it."""
        with trio.move_on_after(patience):
            while members := await self._tree.members():
                await members[0].wait()
        with trio.move_on_after(KILL_SECONDS):
            await self._tree.kill()


class Sentry:
    """Asks the running hook. Its output would flood the log, so only a fault is quoted."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.fault = ""
        """Why its last answer was unknown, if it was."""
        self._found_at = self._rested_at = -math.inf

    async def until_running(self, service: ServiceSettings) -> None:
        assert service.hooks
        await trio.sleep_until(self._rested_at + service.hooks.period)
        while not await self.find(service):
            await trio.sleep(service.hooks.period)

    async def find(self, service: ServiceSettings) -> bool:
        """Whether it is known to run. If so, the next `glance` need not ask again."""
        if found := bool(await self.runs(service)):
            self._found_at = trio.current_time()
        return found

    def rest(self) -> None:
        """Leaves a period before it finds again what would not stop."""
        self._rested_at = trio.current_time()

    async def glance(self, service: ServiceSettings) -> bool:
        """Whether it is quickly known to run. A ping is slow to say no, and a wake is waiting."""
        found_at, self._found_at = self._found_at, -math.inf
        if trio.current_time() < found_at + GLANCE_SECONDS:
            return True
        with trio.move_on_after(GLANCE_SECONDS):
            return bool(await self.runs(service))
        return False

    async def runs(self, service: ServiceSettings) -> bool | None:
        """None if there is no such hook, or it cannot tell."""
        if not (command := service.hooks and service.hooks.running):
            await trio.lowlevel.checkpoint()
            return None
        fault = f"its running hook gave no answer within {RUNNING_SECONDS} s"
        try:
            with trio.move_on_after(RUNNING_SECONDS):
                port = service.upstream[0].port
                code, line = await run_errand(secrets.token_hex(8), command, service, port)
                if code in (0, 1):
                    self.fault = ""
                    return code == 0
                fault = _failure("running", code, line)
        except (OSError, StartFailed) as error:
            fault = f"its running hook failed: {error}"
        if not self.fault:
            log.warning("%s: cannot tell whether it runs: %s", self._name, fault)
        self.fault = fault
        return None


def remove_shelter(name: str, service: ServiceSettings, placement: Placement) -> None:
    with suppress(OSError, StartFailed):  # A daemon may live on in it.
        if shelter := _shelter(name, service, placement):
            shelter.rmdir()


def _shelter(name: str, service: ServiceSettings, placement: Placement) -> Path | None:
    """A cgroup in the copies' unit, where a daemon outlives a restart of policyd's."""
    shelter = Cgroup.plan(f"hooks-{name}", service.size, placement.unit).shelter
    return Path(shelter) if shelter else None


def _failure(verb: str, code: int, line: str) -> str:
    clause = f"exited with code {code}"
    if code < 0:
        clause = f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"its {verb} hook {clause}: {line}" if line else f"its {verb} hook {clause}"
