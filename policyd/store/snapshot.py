"""A copy of the journal as of one moment, made while policyd goes on writing."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from policyd.store.schema import open_to_read


def take_snapshot(journal: Path, target: Path) -> None:
    """It blocks. Raises sqlite3.Error or OSError, and then leaves `target` as it was."""
    draft = Path(f"{target}.draft")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        with closing(open_to_read(journal)) as source, closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = OFF")  # It has taken on the source's log.
        with draft.open("rb") as file:
            os.fsync(file)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
