"""The log as systemd's journal wants it: with a priority, and without the time, which it adds."""

import logging
import os

from wakegate.terminal import printable

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}
_DEBUG = 7


def takes_stderr() -> bool:
    """The variable alone may have been inherited by a process whose output goes elsewhere."""
    if not (stream := os.environ.get("JOURNAL_STREAM")):
        return False
    stderr = os.fstat(2)
    return stream == f"{stderr.st_dev}:{stderr.st_ino}"


def mark(level: int) -> str:
    return f"<{_PRIORITIES.get(level, _DEBUG)}>"


class Formatter(logging.Formatter):
    def __init__(self, inner: logging.Formatter) -> None:
        super().__init__()
        self._inner = inner

    def format(self, record: logging.LogRecord) -> str:
        lines = printable(self._inner.format(record), keep="\n").split("\n")
        return "\n".join(mark(record.levelno) + line for line in lines)
