"""Puts policyd together, and answers its signals."""

import gc
import linecache
import signal
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import trio

from policyd.agents.approvals import Approvals
from policyd.api.app import create_app
from policyd.api.listeners import Listeners
from policyd.api.own_socket import serve_own_socket
from policyd.api.parts import Parts
from policyd.automation.automation import Automation
from policyd.certificates.keeper import Keeper
from policyd.dashboard.door import Door
from policyd.definitions import Definitions
from policyd.direct.bypass import KernelBypass
from policyd.direct.connections import connections
from policyd.fleet.fleet import Fleet
from policyd.gateways.remote import serve_remote
from policyd.gateways.roster import Roster
from policyd.gateways.server import ControlServer
from policyd.heap import Trimmer, share_one_heap
from policyd.history.history import History
from policyd.lifecycle.services import Services
from policyd.lifecycle.world import World
from policyd.metering.meter import Meter
from policyd.metrics.port import serve_metrics
from policyd.output import Output
from policyd.previews.previews import Previews
from policyd.probes import glance, probe
from policyd.probes.busy import ask_if_busy
from policyd.runtimes import Runtimes
from policyd.runtimes.placement import Placement
from policyd.schedules import keep_schedules
from policyd.settings import Settings
from policyd.shortage import quieten_listeners
from policyd.signals import TAKE_COPIES_ALONG
from policyd.store import Journal
from policyd.store.warden import Warden, open_sound
from policyd.tokens import Tokens


@dataclass(frozen=True)
class Setup:
    """What the caller has made ready. It holds the lock on the state, and both sockets listen."""

    settings: Settings
    reread: Callable[[], Settings] | None
    """None if there is no file, and it is only to stop the copies that were left."""
    fixed: bool
    """Its one service is from the command line, and what is stored of others is left alone."""
    journal: Path
    logs: Path
    control: socket.socket
    api: socket.socket
    announce_ready: Callable[[], None]
    feed_watchdog: Callable[[], Awaitable[None]]
    gateway_user: int | None
    placement: Placement


def run(setup: Setup) -> None:
    """Returns when told to stop. Raises StoreError if the journal cannot be opened."""
    share_one_heap()
    quieten_listeners()
    with closing(open_sound(setup.journal)) as journal:
        trio.run(_serve, setup, journal)


async def _serve(setup: Setup, journal: Journal) -> None:
    gc.disable()  # While thousands of services are made, each collection would go over them all.
    output, roster = Output(setup.logs), Roster()
    wanted = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, TAKE_COPIES_ALONG)
    with trio.open_signal_receiver(*wanted) as signals:
        async with trio.open_nursery() as nursery:
            warden = Warden(journal)
            control = ControlServer(roster, journal, nursery, setup.gateway_user)
            runtimes = Runtimes(output, setup.placement, setup.journal.parent, nursery)
            bypass = KernelBypass(setup.journal.parent, nursery)
            probes = probe, glance, ask_if_busy, connections
            world = World(roster, journal, runtimes, *probes, bypass, time.time, nursery)
            definitions = (
                await _govern(setup, setup.reread, world, output, warden) if setup.reread else None
            )
            services = definitions.services if definitions else await _sweep(setup, world)
            nursery.start_soon(control.serve, setup.control)
            nursery.start_soon(serve_remote, control, services)
            linecache.clearcache()  # pydantic has read the source of every table.
            gc.freeze()  # A full collection over all that was imported would delay some wake.
            gc.enable()
            setup.announce_ready()
            nursery.start_soon(setup.feed_watchdog)
            nursery.start_soon(warden.run)
            trimmer = Trimmer()
            world.onlookers.append(trimmer.notice)
            nursery.start_soon(trimmer.run)

            async def take_copies_along() -> None:
                await services.shut_down()
                nursery.cancel_scope.cancel()

            async for number in signals:
                if number == signal.SIGHUP:
                    if definitions:
                        nursery.start_soon(definitions.reload_and_log)
                elif number == TAKE_COPIES_ALONG:
                    nursery.start_soon(take_copies_along)
                else:
                    nursery.cancel_scope.cancel()


async def _govern(
    setup: Setup, reread: Callable[[], Settings], world: World, output: Output, warden: Warden
) -> Definitions:
    keeper = Keeper(setup.journal.with_name("certificates"), world.roster, world.nursery)
    definitions = Definitions(setup.settings, reread, world, keeper, setup.fixed)
    previews, meter = Previews(definitions, output), Meter(definitions.projects)
    await definitions.recover()
    world.nursery.start_soon(keeper.watch, definitions.services.trust)
    automation = Automation(definitions.projects)
    world.nursery.start_soon(automation.run)
    world.nursery.start_soon(keep_schedules, definitions.projects, output)
    tokens = Tokens(definitions.projects.store.journal, world.wall_clock)
    listeners = Listeners(definitions.services, world.nursery)
    approvals = Approvals(definitions.projects, tokens)
    fleet = Fleet(definitions.services, world)
    history, door = History(definitions.projects), Door(definitions.projects, tokens, listeners)
    for run in (previews.run, meter.run, approvals.run, fleet.run, history.run):
        world.nursery.start_soon(run)
    own = definitions, keeper, output, automation, tokens, listeners, previews, meter, approvals
    parts = Parts(*own, fleet, history, door, warden)
    app = create_app(parts)
    await world.nursery.start(listeners.serve, app)
    door.reopen()
    world.nursery.start_soon(serve_metrics, parts)
    world.nursery.start_soon(serve_own_socket, setup.api, app)
    return definitions


async def _sweep(setup: Setup, world: World) -> Services:
    setup.api.close()
    services = Services(setup.settings, world)
    await services.sweep()
    return services
