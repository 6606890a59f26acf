"""Asks the operator's command how much of this host is in use."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from wakegate.arguments.fleet import MAX_SLOTS
from wakegate.failures import Failure

COMMAND_SECONDS = 10
MAX_OUTPUT_BYTES = 200


class Use(NamedTuple):
    used: int | None
    """None is "cannot tell", which is never taken for idle."""
    slots: int | None
    waiting: int = 0


def ask(command: Sequence[str], variables: Mapping[str, str], slots: int | None) -> Use:
    """Raises a Failure unless the command succeeds, and prints USED [SLOTS [WAITING]]."""
    try:
        text = _output(command, variables).strip()
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    fits = re.fullmatch(r"[0-9]+(\s+[0-9]+){0,2}", text)
    if not fits or max(numbers := [int(word) for word in text.split()]) > MAX_SLOTS:
        raise Failure(f"{command[0]} printed {text!r}; allowed USED [SLOTS [WAITING]], as in 3 20")
    return Use(*numbers) if numbers[1:] else Use(numbers[0], slots)


def _output(command: Sequence[str], variables: Mapping[str, str]) -> str:
    # Not a pipe, which a child that was left behind would hold open.
    with tempfile.TemporaryFile() as output:
        env = {**os.environ, **variables}
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, process_group=0
        )
        try:
            code = process.wait(COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            raise Failure(f"{command[0]} did not end within {COMMAND_SECONDS} s") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if code:
            raise Failure(f"{command[0]} ended with code {code}")
        output.seek(0)
        return output.read(MAX_OUTPUT_BYTES).decode(errors="replace")
