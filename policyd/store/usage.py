"""The meter's accounts and its ledger. Each call may raise StoreError."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from policyd.metering.accounts import Account, Level, Line
from policyd.metering.book import Page
from policyd.metering.hours import Clock
from policyd.metering.prices import CENT
from policyd.store.database import as_text
from policyd.store.journal import Journal
from protocols.preview_names import project_of

MAX_LINES = 500_000
MAX_RETIRED = 10_000
"""Both are counts and not ages, so that a wrong clock erases nothing."""
EARLIER = "(earlier)"
"""The name of the account into which those beyond MAX_RETIRED are summed."""
WINDOW = 500

_WHOSE = "(?3 IS NULL OR project = ?3) AND (?4 IS NULL OR instr(name || '.', ?4 || '.') = 1)"


class Selection(NamedTuple):
    project: str | None = None
    """The id of its account."""
    name: str | None = None
    """A service, with its previews."""
    since: int = -(2**40)
    until: int = 2**40
    """Hours. This one is the first that is left out."""

    def has(self, whose: Account | Line) -> bool:
        names = None, whose.name, project_of(whose.name)
        return self.project in (None, whose.project) and self.name in names


class UsageStore:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._run = journal, journal.run

    def clock(self) -> Clock | None:
        return next(iter(self._journal.records(Clock, "SELECT clock FROM usage_clock")), None)

    def accounts(self) -> list[Account]:
        return self._journal.records(Account, "SELECT account FROM usage_accounts")

    def save(self, clock: Clock, pages: list[Page]) -> None:
        with self._journal.transaction():
            self._run("INSERT OR REPLACE INTO usage_clock VALUES (1, ?)", as_text(clock))
            for account, lines in pages:
                for line in lines:
                    self._add_line(line)
                if account.retired_at is None:
                    row = account.id, as_text(account)
                    self._run("INSERT OR REPLACE INTO usage_accounts VALUES (?, ?)", *row)
                else:
                    self._retire(account)

    def retired(self, wanted: Selection) -> Iterator[list[Account]]:
        """A few at a time, so that the reader can pause."""
        query = f"SELECT account FROM usage_retired WHERE serial BETWEEN ?1 AND ?2 AND {_WHOSE}"
        for window in [(0, 0), *self._windows("usage_retired", 0)]:
            yield self._journal.records(Account, query, *window, wanted.project, wanted.name)

    def lines(self, wanted: Selection, after: int = 0) -> Iterator[list[tuple[int, Line]]]:
        """By serial, a few at a time: those of the hours wanted, or that tell of a rest in them."""
        query = (
            f"SELECT serial, line FROM usage_ledger WHERE serial BETWEEN ?1 AND ?2 AND {_WHOSE}"
            " AND last_hour >= ?5 AND first_hour < ?6 ORDER BY serial"
        )
        for window in self._windows("usage_ledger", after):
            yield list(self._journal.keyed(Line, query, *window, *wanted).items())

    def whole_since(self, after: int) -> int | None:
        """If lines after that serial have been dropped, the first hour that has lost none."""
        rows = self._run("SELECT serial, last_hour FROM usage_ledger ORDER BY serial LIMIT 1")
        return next((hour + 1 for serial, hour in rows if serial > after + 1), None)

    def _windows(self, table: str, after: int) -> list[tuple[int, int]]:
        [(first,)] = self._run(f"SELECT min(serial) FROM {table} WHERE serial > ?", after)
        [(last,)] = self._run(f"SELECT max(serial) FROM {table}")
        return [(n, n + WINDOW - 1) for n in range(first, last + 1, WINDOW)] if first else []

    def _add_line(self, line: Line) -> None:
        first = min(line.rested_from, line.hour) if line.rested else line.hour
        row = line.name, line.project, first, line.hour, as_text(line)
        self._run("INSERT INTO usage_ledger VALUES (NULL, ?, ?, ?, ?, ?)", *row)
        self._run("DELETE FROM usage_ledger WHERE serial = last_insert_rowid() - ?", MAX_LINES)

    def _retire(self, account: Account) -> None:
        self._run("DELETE FROM usage_accounts WHERE id = ?", account.id)
        row = account.name, account.project, as_text(account)
        self._run("INSERT INTO usage_retired VALUES (NULL, ?, ?, ?)", *row)
        [(serial,)] = self._run("SELECT last_insert_rowid() - ?", MAX_RETIRED)
        if serial > 0:
            query = "SELECT account FROM usage_retired WHERE serial IN (0, ?)"
            earlier = as_text(_summed(self._journal.records(Account, query, serial)))
            self._run("DELETE FROM usage_retired WHERE serial IN (0, ?)", serial)
            self._run("INSERT INTO usage_retired VALUES (0, ?, '', ?)", EARLIER, earlier)


def _summed(accounts: list[Account]) -> Account:
    """Without their last fractions, which were never billed and must not add up to a cent."""
    first, *rest = (replace(a.settled, cost=a.settled.cost // CENT * CENT) for a in accounts)
    names = {"id": EARLIER, "name": EARLIER, "project": ""}
    opened_at = min(account.opened_at for account in accounts)
    return replace(
        accounts[-1], **names, level=Level(), opened_at=opened_at, settled=sum(rest, first)
    )
