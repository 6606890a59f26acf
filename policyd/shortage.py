"""When policyd has no descriptor left. That says nothing of any copy, and must end none."""

import errno
import logging
import math
import resource
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

RETRY_SECONDS = 0.2
QUIET_SECONDS = 60
"""After a line in the log."""

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_told_at = -math.inf


def noted_as_shortage(error: BaseException | None) -> bool:
    """Whether that is its cause. If so, the log tells of it."""
    global _told_at
    if not (isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)):
        return False
    if (now := time.monotonic()) >= _told_at + QUIET_SECONDS:
        _told_at, (limit, _) = now, resource.getrlimit(resource.RLIMIT_NOFILE)
        log.error(
            "no file descriptor is left (the limit is %d); awake services are served,"
            " but starts, stops and commands wait or fail until one is free",
            limit,
        )
    return True


async def outlasting_shortage(attempt: Callable[[], Awaitable[_Result]]) -> _Result:
    while True:
        try:
            return await attempt()
        except OSError as error:
            if not noted_as_shortage(error):
                raise
        await trio.sleep(RETRY_SECONDS)


def quieten_listeners() -> None:
    """trio would log a traceback ten times a second, for as long as a client waits."""
    logging.getLogger("trio.serve_listeners").addFilter(
        lambda record: not noted_as_shortage(record.exc_info[1] if record.exc_info else None)
    )
