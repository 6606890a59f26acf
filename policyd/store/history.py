"""Each service's wakes, and its awake time. Each call may raise StoreError."""

from collections.abc import Iterable

from policyd.history.track import Track
from policyd.history.wakes import Wake
from policyd.store.database import as_text
from policyd.store.journal import Journal

MAX_WAKES_EACH = 100
MAX_WAKES = 50_000


class HistoryStore:
    def __init__(self, journal: Journal) -> None:
        self.transaction, self._run = journal.transaction, journal.run
        self._records = journal.records

    def last_id(self) -> int:
        return int(self._run("SELECT coalesce(max(id), 0) FROM wakes")[0][0])

    def tracked(self) -> dict[str, bool]:
        """By name, whether its track is open."""
        return dict(self._run("SELECT service, open FROM tracks"))

    def track(self, service: str) -> Track | None:
        query = "SELECT track FROM tracks WHERE service = ?"
        return next(iter(self._records(Track, query, service)), None)

    def wakes(self, service: str, limit: int) -> list[Wake]:
        """The latest first."""
        query = "SELECT wake FROM wakes WHERE service = ? ORDER BY id DESC LIMIT ?"
        return self._records(Wake, query, service, limit)

    def save_track(self, service: str, track: Track) -> None:
        row = service, track.is_open, as_text(track)
        self._run("INSERT OR REPLACE INTO tracks VALUES (?, ?, ?)", *row)

    def save_wakes(self, service: str, wakes: Iterable[Wake]) -> None:
        for wake in wakes:
            self._run(
                "INSERT OR REPLACE INTO wakes VALUES (?, ?, ?)", wake.id, service, as_text(wake)
            )
        edge = "SELECT id FROM wakes WHERE service = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2"
        surplus = f"DELETE FROM wakes WHERE service = ?1 AND id <= ({edge})"
        self._run(surplus, service, MAX_WAKES_EACH)

    def prune(self, first_id: int) -> None:
        edge = "SELECT id FROM wakes ORDER BY id DESC LIMIT 1 OFFSET ?"
        self._run("DELETE FROM wakes WHERE id < ?", first_id)
        self._run(f"DELETE FROM wakes WHERE id <= ({edge})", MAX_WAKES)

    def remove(self, service: str) -> None:
        with self.transaction():
            self._run("DELETE FROM wakes WHERE service = ?", service)
            self._run("DELETE FROM tracks WHERE service = ?", service)
