"""Commands inside a container: our probes, and other people's."""

import secrets
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec
import trio

from policyd.docker import Container, Engine, Refused
from policyd.docker.exchange import decode
from policyd.docker.views import Created, View
from policyd.runtimes.containers.output import Printed
from policyd.runtimes.containers.processes import Processes
from policyd.runtimes.interface import NotReady, StartFailed, Unavailable

LONGEST_SECONDS = 3600
EXIT_PAUSE_SECONDS = 0.01
KILL_PAUSES = (0.05, 0.2, 1, 4)
REMEMBERED = 256
MARK = "WAKEGATE_PROBE="
_CANNOT_RUN = (126, 127)
_KILL = 'for p in /proc/[0-9]*; do grep -q "$0" $p/environ && kill -9 ${p#/proc/}; done'


class _Program(msgspec.Struct):
    entrypoint: str = ""
    arguments: list[str] | None = None


class _Exec(View):
    running: bool = False
    exit_code: int | None = None
    pid: int = 0
    process_config: _Program = msgspec.field(default_factory=_Program)

    @property
    def command(self) -> tuple[str, ...]:
        return self.process_config.entrypoint, *(self.process_config.arguments or ())


def health_check_of(container: Container) -> tuple[str, ...]:
    config = container.config
    match config.healthcheck and config.healthcheck.test:
        case ["CMD", *command]:
            return tuple(command)
        case ["CMD-SHELL", *script]:
            return *(config.shell or ("/bin/sh", "-c")), " ".join(script)
    return ()


class Execs:
    def __init__(self, engine: Engine, nursery: trio.Nursery) -> None:
        self._engine = engine
        self._nursery = nursery
        self._ours = deque[str](maxlen=REMEMBERED)

    async def run(
        self, container: str, processes: Processes | None, command: Sequence[str], env: list[str]
    ) -> tuple[int, str]:
        mark = MARK + secrets.token_hex(8)
        made = await self._make(container, command, [*env, mark])
        try:
            code, line = await self._carry_out(made)
        except BaseException:
            self._nursery.start_soon(self._end, container, processes, made, mark)
            raise
        if code in _CANNOT_RUN and ("OCI runtime" in line or "/attach: read" in line):
            raise StartFailed(f"could not run {command[0]}: its container has no such program")
        return code, line

    async def others(
        self, container: Container, pids: Collection[int], probes: Collection[Sequence[str]]
    ) -> int:
        """`probes` tells the engine's health checks, and what an earlier policyd left running."""
        count = 0
        for each in container.exec_ids or ():
            found = None if each in self._ours else await self._inspect(each)
            if found and found.running and found.command not in probes and each not in self._ours:
                count += not found.pid or found.pid in pids  # Podman may miss the end of one.
        return count

    async def _make(self, container: str, command: Sequence[str], env: list[str]) -> str:
        body = {"Cmd": command, "Env": env, "AttachStdout": True, "AttachStderr": True}
        # Were the probe's own time to run out, a hung engine would count against the copy.
        with trio.move_on_at((trio.current_time() + trio.current_effective_deadline()) / 2):
            try:
                reply = await self._engine.post(f"/containers/{container}/exec", body)
            except Refused as error:
                raise NotReady(f"no command can be run in it: {error.message}") from None
            self._ours.append(made := decode(reply, Created).id)
            return made
        await trio.lowlevel.checkpoint()
        raise Unavailable("the engine is hung, or too slow to start the probe in time")

    async def _carry_out(self, made: str) -> tuple[int, str]:
        path = f"/exec/{made}/start"
        exchange = await self._engine.send("POST", path, body={}, patience=LONGEST_SECONDS)
        line = await Printed(exchange, framed=True).last_line()
        while (found := await self._inspect(made)) and found.running:
            await trio.sleep(EXIT_PAUSE_SECONDS)
        if not found or found.exit_code is None:
            raise NotReady("its container ended during the probe")
        return found.exit_code, line

    async def _end(self, container: str, processes: Processes | None, made: str, mark: str) -> None:
        """No engine has a call for this. What policyd may not kill, a shell inside can."""
        for pause in KILL_PAUSES:
            await trio.sleep(pause)  # It may only be starting.
            killed = processes and await processes.kill_those_with(mark)
            with suppress(NotReady), trio.move_on_after(KILL_PAUSES[-1]):
                if not ((found := await self._inspect(made)) and found.running):
                    return
                if not killed:
                    await self._carry_out(
                        await self._make(container, ["sh", "-c", _KILL, mark], [])
                    )

    async def _inspect(self, made: str) -> _Exec | None:
        return await self._engine.find(f"/exec/{made}/json", _Exec)
