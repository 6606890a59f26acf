"""A unit's output, read with journalctl."""

import os
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT

import trio

from policyd.child import child
from policyd.output import LAST_LINE_BYTES, last_line
from policyd.runtimes.streams import Send, Tail, excuse
from policyd.runtimes.systemd.names import Target
from policyd.settings.host import DEFAULT_PATH

LAST_LINE_SECONDS = 2


async def send_output(target: Target, lines: int, follow: bool, send: Send) -> None:
    owner = "_SYSTEMD" if target.uid is None else "_SYSTEMD_USER"
    if target.is_template:  # A pattern of names would miss the instances that are yet to come.
        stem = target.name.partition("@")[0].replace("\\", r"\x5c").replace("-", r"\x2d")
        matches = [f"{owner}_SLICE={'system' if target.uid is None else 'app'}-{stem}.slice"]
    else:
        matches = [f"{owner}_UNIT={target.name}"]
    if target.uid is not None:
        matches.append(f"_UID={target.uid}")
    try:
        await _journalctl([f"--lines={lines}", *["--follow"] * follow, *matches], STDOUT, send)
    except OSError as error:
        await send(excuse(f"cannot run journalctl: {error.strerror}"))


async def last_line_of(invocation: str) -> str:
    """Nothing if the journal is closed to us, or has not caught up."""
    words = ["--lines=3", "--quiet", f"_SYSTEMD_INVOCATION_ID={invocation}"]
    tail = Tail(LAST_LINE_BYTES)
    with trio.move_on_after(LAST_LINE_SECONDS), suppress(OSError):
        await _journalctl(words, DEVNULL, tail.add)
    return last_line(tail.text)


async def _journalctl(words: list[str], errors: int, send: Send) -> None:
    command = ["journalctl", "--no-pager", "--output=cat", *words]
    env = {"PATH": os.environ.get("PATH", DEFAULT_PATH)}
    async with child(command, env=env, stdin=DEVNULL, stdout=PIPE, stderr=errors) as process:
        assert process.stdout
        async for chunk in process.stdout:
            await send(bytes(chunk))
