"""Finding a copy's listener, and making sure that it is the copy's own."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Protocol

import trio

from policyd.runtimes.interface import NotReady, StartFailed
from policyd.runtimes.listeners import Listener, every_listener, on_loopback
from policyd.runtimes.process import (
    Process,
    descriptors,
    every_process,
    file_of,
    open_files,
    user_of,
)
from protocols.address import Address

NEARBY_PIDS = 64
NEARBY_FILES = 256
SECOND_LOOK_SECONDS = 0.05
FIRST_SURVEY_SECONDS = 1
LONGEST_SURVEY_PAUSE = 30
MAX_NAMED = 3
COMMAND_MEND = "have it use $PORT or {port}, or set `port` to the one it uses"

_usual = deque[str](maxlen=4)
"""The descriptors that listeners have lately had. A program takes the same one at each start."""


class Processes(Protocol):
    main: Process | None

    async def members(self) -> list[Process]: ...


class Locator:
    def __init__(self, port: int, tree: Processes, mend: str = COMMAND_MEND) -> None:
        """`mend` is the advice for a copy that listens on another port."""
        self._mend = mend
        self._port = port
        self._tree = tree
        self._verified: Listener | None = None
        self._began = trio.current_time()
        self._next_survey = self._began + FIRST_SURVEY_SECONDS
        self._elsewhere: list[Address] = []

    async def locate(self) -> Address:
        listeners = on_loopback(self._port)
        if not listeners:
            raise NotReady(await self._absence())
        if address := await self._own(listeners):
            return address
        # The copy may have been closing it, or handing it from one process to another.
        await trio.sleep(SECOND_LOOK_SECONDS)
        if address := await self._own(listeners := on_loopback(self._port)):
            return address
        if listeners and listeners == on_loopback(self._port):
            raise port_taken(self._port)
        raise NotReady(await self._absence())

    async def _own(self, listeners: list[Listener]) -> Address | None:
        for listener in listeners:
            if (
                listener == self._verified
                or self._held_nearby(listener)
                or await trio.to_thread.run_sync(_held_by, await self._tree.members(), listener)
            ):
                self._verified = listener
                return listener.address
        return None

    def _held_nearby(self, listener: Listener) -> bool:
        """Spares most wakes a search: the holder is the main process, or came just after it."""
        if not (main := self._tree.main):
            return False
        for pid in (main.pid, *range(main.pid + NEARBY_PIDS, main.pid, -1)):
            try:
                if os.getsid(pid) == main.pid and _holds(pid, listener.file):
                    return main.runs()
            except (ProcessLookupError, PermissionError):
                continue
        return False

    async def _absence(self) -> str:
        if (now := trio.current_time()) >= self._next_survey:
            self._next_survey = now + min(now - self._began, LONGEST_SURVEY_PAUSE)
            self._elsewhere = await trio.to_thread.run_sync(_addresses, await self._tree.members())
            # It may have begun to listen just now.
            self._elsewhere = [] if on_loopback(self._port) else self._elsewhere
        if not self._elsewhere:
            return f"nothing listens on port {self._port}"
        found = ", ".join(map(str, self._elsewhere[:MAX_NAMED]))
        if any(address.port == self._port for address in self._elsewhere):
            return f"it listens on {found}, but must listen on 127.0.0.1 or ::1"
        return f"it listens on {found}, not on port {self._port}; {self._mend}"


def port_taken(port: int) -> StartFailed:
    return StartFailed(f"could not have port {port}: another program listens on it")


def holders(listener: Listener) -> list[Process]:
    """Among the processes that we may look into. It takes milliseconds."""
    return [process for process in every_process() if listener.file in _files([process])]


def _holds(pid: int, file: str) -> bool:
    for descriptor in chain(_usual, islice(descriptors(pid), NEARBY_FILES)):
        if file_of(pid, descriptor) == file:
            if descriptor not in _usual:
                _usual.appendleft(descriptor)
            return True
    return False


def _held_by(members: list[Process], listener: Listener) -> bool:
    hidden_users = set()
    for member in members:
        try:
            if listener.file in open_files(member.pid):
                return True
        except PermissionError:
            hidden_users.add(user_of(member.pid))
    # A program that has capabilities, or guards its memory, hides its files. It gets the benefit
    # of the doubt if its user made the socket, and no process that we can look into holds it.
    return listener.uid in hidden_users and not holders(listener)


def _addresses(members: list[Process]) -> list[Address]:
    files = set(_files(members))
    return sorted({listener.address for listener in every_listener() if listener.file in files})


def _files(processes: list[Process]) -> Iterator[str]:
    for process in processes:
        with suppress(PermissionError):
            yield from open_files(process.pid)
