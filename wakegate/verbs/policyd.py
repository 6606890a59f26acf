"""`wakegate policyd`"""

import pwd
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial

import trio

from policyd import daemon
from policyd.output import Output
from policyd.ports import taken_ports
from policyd.runtimes.command import CommandRuntime
from policyd.runtimes.leftovers import stop_leftovers
from policyd.runtimes.placement import Placement
from policyd.settings import BadSettings, Settings, load, one_liner
from policyd.store import StoreError
from policyd.store.warden import open_sound
from wakegate.arguments import DEFAULT_FILE
from wakegate.daemon import Manager
from wakegate.failures import BadFile, BadInput, Failure
from wakegate.logs import logging_as
from wakegate.sockets import lasting
from wakegate.state import API_SOCKET, CONTROL_SOCKET, StateFolder

DEFAULT_WAKE = "30s"


def run(options: Namespace) -> None:
    with logging_as("policyd", options.log_format):
        state = StateFolder(options.state_dir)
        try:
            if options.stop_copies:
                _stop_copies(state)
            else:
                _serve(state, options)
        except StoreError as error:
            raise Failure(str(error)) from None


def _serve(state: StateFolder, options: Namespace) -> None:
    manager = Manager()
    gateway_user = _uid(options.gateway_user)
    _uid(options.copies_user)  # Found missing now, and not at the first wake.
    try:
        settings, reread = _settings(options)
    except BadSettings as bad:
        raise (BadFile if options.listen is None else BadInput)(str(bad)) from None
    with state.locked_for("policyd"):
        # At any later start, it may well be the gateway that has the ports.
        if options.first_start and (taken := taken_ports(settings)):
            raise Failure("\n".join(taken))
        control_path = options.control or state.path / CONTROL_SOCKET
        with (
            lasting(manager, "control", control_path, gateway_user) as control,
            lasting(manager, "api", state.path / API_SOCKET) as api,
        ):
            setup = daemon.Setup(
                settings,
                reread,
                options.listen is not None,
                state.journal,
                state.logs,
                control,
                api,
                announce_ready=partial(_announce_ready, manager),
                feed_watchdog=partial(_feed_watchdog, manager),
                gateway_user=gateway_user,
                placement=Placement(options.copies_user, options.copies_unit),
            )
            daemon.run(setup)


def _announce_ready(manager: Manager) -> None:
    manager.notify("READY=1")


async def _feed_watchdog(manager: Manager) -> None:
    """On the event loop, so that a loop that is stuck is noticed."""
    while True:
        manager.feed_watchdog()
        await trio.sleep(max(0, manager.watchdog_due - time.monotonic()))


def _stop_copies(state: StateFolder) -> None:
    if state.journal.exists():
        with state.locked_for("policyd"), closing(open_sound(state.journal)) as journal:
            runtime = CommandRuntime(Output(state.logs), Placement())
            trio.run(stop_leftovers, journal.copies(), runtime)


def _uid(user: str | None) -> int | None:
    try:
        return None if user is None else pwd.getpwnam(user).pw_uid
    except KeyError:
        raise BadInput(f"there is no user named {user!r}") from None


def _settings(options: Namespace) -> tuple[Settings, Callable[[], Settings] | None]:
    """The settings to start with, and how to get those of a reload."""
    if options.no_services:
        return Settings.model_validate({"gateway": {"http": []}}), None
    if options.listen is not None:
        settings = one_liner(
            listen=options.listen,
            idle=options.idle,
            wake=DEFAULT_WAKE if options.wake is None else options.wake,
            tcp=options.tcp,
            ready=options.ready,
            port=options.port,
            command=options.command,
        )
    else:
        file = options.config or DEFAULT_FILE
        return load(file, check_host=options.first_start), partial(load, file, check_host=True)
    return settings, lambda: settings
