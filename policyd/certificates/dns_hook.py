"""The operator's command that sets TXT records."""

import logging
import math
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from subprocess import DEVNULL

import trio

from policyd.certificates.messages import OrderFailed
from policyd.child import child
from policyd.output import LAST_LINE_BYTES, last_line
from policyd.settings import AcmeSettings
from protocols.kernel import memfd_create

ADD_SECONDS = 600
REMOVE_SECONDS = 60
FAREWELL_SECONDS = 3
"""For all removals together, once the order has been cancelled."""

log = logging.getLogger(__name__)


@asynccontextmanager
async def published(acme: AcmeSettings, records: list[tuple[str, str]]) -> AsyncIterator[None]:
    tried = []
    try:
        for record in records:
            tried.append(record)  # A hook that fails may have added it all the same.
            await _call(acme, "add", record, ADD_SECONDS)
        yield
    finally:
        cancelled = trio.current_effective_deadline() == -math.inf
        with trio.move_on_after(FAREWELL_SECONDS if cancelled else math.inf, shield=cancelled):
            for record in tried:
                try:
                    await _call(acme, "remove", record, REMOVE_SECONDS)
                except OrderFailed as failure:
                    log.warning("%s may be left in DNS: %s", record[0], failure)


async def _call(acme: AcmeSettings, verb: str, record: tuple[str, str], seconds: float) -> None:
    if not acme.dns_hook:
        raise OrderFailed("acme.dns_hook is not set")
    # Not a pipe, which a child of the hook might keep open.
    with os.fdopen(memfd_create("hook"), "rb") as output, trio.move_on_after(seconds):
        command, files = [*acme.dns_hook, verb, *record], {"stdout": output, "stderr": output}
        try:
            async with child(command, cwd=acme.folder, stdin=DEVNULL, **files) as hook:
                code = await hook.wait()
        except OSError as error:
            raise OrderFailed(f"acme.dns_hook cannot be run: {error.strerror}") from None
        if code == 0:
            return
        output.seek(max(0, os.fstat(output.fileno()).st_size - LAST_LINE_BYTES))
        said = last_line(output.read(LAST_LINE_BYTES))
        raise OrderFailed(f"acme.dns_hook exited {code}" + (f": {said}" if said else ""))
    raise OrderFailed(f"acme.dns_hook did not end within {seconds:g} s")
