"""Copies that the operator's own commands start and stop, at one fixed address."""

import logging
from contextlib import suppress
from typing import Any

import msgspec
import trio

from policyd.bell import Bell
from policyd.output import Output
from policyd.runtimes.errand import end_errands
from policyd.runtimes.hook import Deed, Sentry, remove_shelter
from policyd.runtimes.interface import (
    ADOPTION_SECONDS,
    Footprint,
    Instance,
    Job,
    NotReady,
    Record,
    Runtime,
    StartFailed,
)
from policyd.runtimes.job import ProcessJob
from policyd.runtimes.launch import uid_of
from policyd.runtimes.listeners import on_loopback
from policyd.runtimes.locator import holders
from policyd.runtimes.placement import Placement
from policyd.runtimes.replica import as_replica
from policyd.runtimes.upstream import UpstreamInstance
from policyd.settings import ServiceSettings
from protocols.address import Address

STOP_SECONDS = 60
"""Unless stop_seconds is given. Its default would be too short for a machine."""
STOP_ATTEMPTS = 2
PAUSE_SECONDS = 0.05

log = logging.getLogger(__name__)


class Identity(msgspec.Struct):
    """The record of a copy."""

    name: str
    copy: str
    definition: dict[str, Any]
    """What stopping it takes, but for `env`, which may be secret."""
    has_env: bool
    up: bool = False


class HooksRuntime(Runtime):
    shared = True

    def __init__(self, output: Output, placement: Placement) -> None:
        self._output = output
        self._placement = placement
        self._sentries: dict[str, Sentry] = {}

    async def runs(self, name: str, service: ServiceSettings) -> bool:
        return await self._sentry(name).find(as_replica(self._placement.complete(service), 0))

    async def until_running(self, name: str, service: ServiceSettings) -> None:
        assert service.hooks
        if not service.hooks.running:
            await trio.sleep_forever()
        await self._sentry(name).until_running(as_replica(self._placement.complete(service), 0))

    def plan(self, name: str, service: ServiceSettings, index: int, copy: str) -> Instance:
        return self._instance(Identity(name, copy, {}, has_env=False), service)

    async def adopt(self, record: Record, service: ServiceSettings | None) -> Instance | None:
        identity = msgspec.convert(record, Identity)
        lacks_env = service is None and identity.has_env
        service = service or ServiceSettings.model_validate(identity.definition)
        if lacks_env:
            await Deed("stop", identity.name, identity.copy, service).clear_away()
            log.warning("%s: left as it is, as the env of its stop hook is gone", identity.name)
            return None
        instance = self._instance(identity, service)
        with trio.move_on_after(ADOPTION_SECONDS), suppress(StartFailed):
            if not await instance.recover():
                return None
        return instance

    def job(self, name: str, service: ServiceSettings, identity: str) -> Job:
        return ProcessJob(name, service, identity, self._output, self._placement)

    def _instance(self, identity: Identity, service: ServiceSettings) -> "HooksInstance":
        sentry = self._sentry(identity.name)
        return HooksInstance(identity, service, sentry, self._output, self._placement)

    def _sentry(self, name: str) -> Sentry:
        return self._sentries.setdefault(name, Sentry(name))


class HooksInstance(UpstreamInstance):
    def __init__(
        self,
        identity: Identity,
        service: ServiceSettings,
        sentry: Sentry,
        output: Output,
        placement: Placement,
    ) -> None:
        super().__init__(identity.copy, service.upstream[0], service, placement)
        self._identity = identity
        self._sentry = sentry
        self._output = output
        self._starter: Deed | None = None
        self._attempts_left = 0
        """To stop it. There are none unless it may be running."""
        self._adopted = False
        """An earlier policyd's hooks may still run, and their exit codes are lost."""
        self._told_at: float | None = None
        """When the stop hook began, while its effect is awaited."""
        self._located: Address | None = None
        self._news = Bell()
        self.follow(service)

    def record(self) -> Record:
        record: Record = msgspec.to_builtins(self._identity)
        return record

    def follow(self, service: ServiceSettings) -> None:
        assert service.hooks
        super().follow(service)
        service = self._placement.complete(service)
        self._settings = as_replica(service, 0)
        self._has_sentry = bool(service.hooks and service.hooks.running)
        given = "stop_seconds" in service.model_fields_set
        self._stop_seconds = service.stop_seconds if given else STOP_SECONDS
        self._identity.has_env = bool(service.env)
        self._identity.definition = {
            "hooks": service.hooks and service.hooks.model_dump(mode="json", exclude={"start"}),
            "upstream": str(self._address),
            "user": service.user,
            "directory": str(service.directory),
            "stop_seconds": self._stop_seconds,
        }
        self._news.ring()

    async def start(self) -> None:
        self._identity.up = await self._sentry.glance(self._settings)
        if not self._identity.up:
            self._starter = self._launch("start")
        self._attempts_left = STOP_ATTEMPTS

    async def recover(self) -> bool:
        """Takes charge of it, unless it is known not to run."""
        identity, self._attempts_left = self._identity, STOP_ATTEMPTS
        self._adopted = True
        starting = not identity.up and await self._deed("start").left_anything()
        under_way = starting or await self._deed("stop").left_anything()
        if not under_way and await self._sentry.runs(self._settings) is False:
            return False
        await end_errands(identity.copy, uid_of(self._settings.user))
        return True

    async def first_sign(self) -> None:
        if self._starter:
            with trio.move_on_after(1):
                await self._starter.finish()

    async def locate(self) -> Address | None:
        if self._start_is_unwatched and await self._start_came_to_nothing():
            self._starter = self._launch("start")
        # An upstream that is only dozing accepts connections, so its hooks have the last word.
        if (starter := self._starter) and not starter.is_over():
            raise NotReady("its start hook has not finished")
        if starter and starter.failure:
            raise StartFailed(starter.failure)
        try:
            self._located = await super().locate()
        except NotReady:
            self._news.ring()
            raise
        if not self._identity.up:
            if await self._sentry.runs(self._settings) is False:
                raise NotReady("its running hook says that it does not run yet")
            self._identity.up = True
            self._news.ring()
        return self._located

    @property
    def _start_is_unwatched(self) -> bool:
        return self._adopted and not self._identity.up and not self._starter

    async def _start_came_to_nothing(self) -> bool:
        if await self._deed("start").left_anything():
            return False
        return not await self._sentry.runs(self._settings)

    async def footprint(self) -> Footprint | None:
        for listener in on_loopback(self._address.port):
            if listener.address == self._located:
                pids = frozenset(p.pid for p in await trio.to_thread.run_sync(holders, listener))
                return Footprint(pids, self._address.port) if pids else None
        return None

    async def wait(self) -> str:
        async with trio.open_nursery() as nursery:
            with suppress(OSError):  # A daemon may write to it.
                nursery.start_soon(self._output.open(self._identity.name).keep_bounded)
            # Until it has shown as running, not to show so means nothing.
            while not self._identity.up or await self._sentry.runs(self._settings) is not False:
                assert self._settings.hooks
                with trio.move_on_after(self._settings.hooks.period):
                    await self._news.wait()
                await trio.sleep(PAUSE_SECONDS)
            nursery.cancel_scope.cancel()
        self._attempts_left = 0
        return "no longer runs, by its running hook"

    async def stop(self) -> None:
        if self._starter:
            await self._starter.abort()
        if self._adopted and self._attempts_left == STOP_ATTEMPTS and self._told_at is None:
            with suppress(StartFailed):
                await self._deed("stop").clear_away(self._stop_seconds)
        if self._attempts_left and (failure := await self._try_to_stop()):
            self._told_at = None
            self._attempts_left -= 1
            if self._attempts_left:
                raise NotReady(failure)
            # To go on trying would keep all traffic from something that may well be serving.
            log.error("%s: may still be running: %s", self._identity.name, failure)
            self._sentry.rest()
        self._attempts_left = 0
        if self._start_is_unwatched:  # Only now, as what is left may have been its daemon.
            with suppress(StartFailed):
                await self._deed("start").clear_away()
        remove_shelter(self._identity.name, self._settings, self._placement)

    async def _try_to_stop(self) -> str | None:
        """Gives what went wrong."""
        if self._told_at is not None:
            return await self._see_it_stop(self._told_at)
        seconds = self._stop_seconds
        try:
            stopper = self._launch("stop")
        except StartFailed as error:
            return str(error)
        began = trio.current_time()
        with trio.move_on_at(began + seconds):
            await stopper.finish()
        if not stopper.is_over():
            await stopper.abort()
            return f"its stop hook did not finish within {seconds:g} s"
        if stopper.failure:  # It may have had nothing to stop.
            return None if await self._sentry.runs(self._settings) is False else stopper.failure
        self._told_at = began
        return await self._see_it_stop(began)

    async def _see_it_stop(self, began: float) -> str | None:
        """Raises NotReady at an unknown answer, so that `why` can name the cause meanwhile."""
        seconds, sentry = self._stop_seconds, self._sentry
        with trio.move_on_at(began + seconds):
            while self._has_sentry and await sentry.runs(self._settings) is not False:
                if sentry.fault:
                    raise NotReady(f"cannot tell whether it has stopped: {sentry.fault}")
                await trio.sleep(max(PAUSE_SECONDS, (trio.current_time() - began) / 10))
            return None
        failure = f"its running hook did not show it as stopped within {seconds:g} s"
        return f"{failure}: {sentry.fault}" if sentry.fault else failure

    def _launch(self, verb: str) -> Deed:
        deed = self._deed(verb)
        deed.launch(self._output, self._placement)
        return deed

    def _deed(self, verb: str) -> Deed:
        return Deed(verb, self._identity.name, self._identity.copy, self._settings)
