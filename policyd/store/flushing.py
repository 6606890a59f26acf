"""Waiting for the disk before a change is acknowledged."""

import trio

from policyd.store.journal import Journal


async def flush(journal: Journal) -> None:
    """In a thread, so that no wake waits for the disk. Raises StoreError."""
    if journal.is_on_disk:
        await trio.to_thread.run_sync(journal.sync, journal.acknowledge())
