"""Intent, written down before the act."""

import os
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import astuple

from policyd.store.database import Database, as_text

# Unlike a REPLACE, the update leaves the index alone, and so writes one page.
_SAVE_COPY = """
    INSERT INTO copies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE
    SET position = ?3, release = ?4, drain_seconds = ?6, phase = ?7, record = ?8
"""


class CopyEntry(msgspec.Struct, frozen=True):
    id: str
    service: str
    position: int
    release: str
    runtime: str
    drain_seconds: float
    phase: str
    record: dict[str, Any]


class Journal(Database):
    """The life cycle's own tables. The others each have a module beside this one."""

    def is_stopped(self, service: str) -> bool:
        return bool(self.run("SELECT 1 FROM stopped WHERE service = ?", service))

    def set_stopped(self, service: str, stopped: bool) -> None:
        mark = "INSERT OR IGNORE INTO stopped VALUES (?)"
        self._run_durably(mark if stopped else "DELETE FROM stopped WHERE service = ?", service)

    def gateways(self) -> dict[str, str]:
        return dict(self.run("SELECT id, lock FROM gateways"))

    def add_gateway(self, gateway: str, lock: str) -> None:
        self.run("INSERT OR REPLACE INTO gateways VALUES (?, ?)", gateway, lock)

    def remove_gateway(self, gateway: str) -> None:
        self.run("DELETE FROM gateways WHERE id = ?", gateway)

    def lease(self) -> float:
        """The longest that a remote gateway may have, or 0."""
        return next((seconds for (seconds,) in self.run("SELECT seconds FROM lease")), 0)

    def set_lease(self, seconds: float) -> None:
        self._run_durably("INSERT OR REPLACE INTO lease VALUES (1, ?)", seconds)

    def copies(self) -> list[CopyEntry]:
        rows: list[Any] = [
            (*columns, self._decode(dict, record))
            for *columns, record in self.run("SELECT * FROM copies")
        ]
        return [CopyEntry(*row) for row in rows]

    def save_copy(self, entry: CopyEntry) -> None:
        *columns, record = astuple(entry)
        self.run(_SAVE_COPY, *columns, as_text(record))

    def save_copy_apart(self, entry: CopyEntry) -> None:
        """In a file too, for one that no engine could tell of if its row were lost."""
        if self.is_on_disk:
            # A wake waits for this. The name is new, so it needs no draft.
            with suppress(OSError):
                file = os.open(f"{self.files.copies}/{entry.id}", os.O_WRONLY | os.O_CREAT, 0o600)
                try:
                    os.write(file, msgspec.json.encode(entry))
                finally:
                    os.close(file)

    def remove_copy(self, copy: str) -> None:
        if self.is_on_disk:
            with suppress(OSError):
                (self.files.copies / copy).unlink()
        self.run("DELETE FROM copies WHERE id = ?", copy)

    def discovered(self) -> str | None:
        return next((text for (text,) in self.run("SELECT register FROM discovered")), None)

    def save_discovered(self, register: str) -> None:
        self._run_durably("INSERT OR REPLACE INTO discovered VALUES (1, ?)", register)
