"""The journal's files in the state folder."""

import time
from itertools import count
from pathlib import Path


class Files:
    def __init__(self, journal: Path) -> None:
        self.journal = journal
        self.log, self.index = Path(f"{journal}-wal"), Path(f"{journal}-shm")
        self.snapshot = journal.with_suffix(".snapshot")
        self.witness = journal.with_suffix(".witness")
        self.reserve = journal.with_suffix(".reserve")
        self.copies = journal.with_name("copies")

    @property
    def of_sqlite(self) -> list[Path]:
        """Those that exist. The log comes first, since it must never meet another journal."""
        return [path for path in (self.log, self.index, self.journal) if path.exists()]


def set_aside(paths: list[Path], state: Path, label: str) -> Path:
    """Moves them into a new folder, which it gives."""
    name = f"{label}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    choices = (state / f"{name}-{number}" for number in count(1))
    folder = next(each for each in choices if not each.exists())
    folder.mkdir(0o700)
    for path in paths:
        path.rename(folder / path.name)
    return folder
