"""What the fleet remembers. A time is by the fleet's own clock, unless it is called Unix time."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any, NamedTuple

import msgspec

from policyd.store.database import as_text
from policyd.store.flushing import flush
from policyd.store.journal import Journal

MAX_HISTORY = 200


class State(StrEnum):
    INVITED = auto()
    """A token for a host that is to join by itself."""
    ORDERED = auto()
    """The provider has not yet given a clear answer."""
    STARTING = auto()
    READY = auto()
    DRAINING = auto()
    SILENT = auto()
    ENDING = auto()
    ORPHANED = auto()
    FORGOTTEN = auto()
    """Kept so that the sweep leaves its machine alone, and so that it hears of its dismissal."""
    GONE = auto()
    """Kept until its node is out of the swarm."""


class Host(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str
    state: State
    since: float
    changed_at: float
    """`since`, as Unix time."""
    made: float
    name: str = ""
    why: str = ""

    provider: str | None = None
    """None if it was not bought."""
    tag: str = ""
    machine: str | None = None
    last_ordered: float = 0
    """The last moment at which a call may have made its machine."""
    seed: str | None = None
    """Of its token. Kept only while the order may have to be repeated exactly."""
    memo: dict[str, Any] = {}
    remark: str = ""
    """The provider's."""
    unlisted: bool = False
    """The provider, as it is set now, may be unable to see its machine."""
    order_calls: int = 0
    order_due: float = 0
    release_calls: int = 0
    release_due: float = 0
    trial_ends: float | None = None
    """To lose it before this counts as a failure."""

    token: str | None = None
    """A hash, as is `credential`."""
    credential: str | None = None
    expires_at: float = 0
    """Unix time, for an invitation."""

    awaits_node: bool = False
    claimed_node: str | None = None
    node: str | None = None
    manager: bool = False
    closed: bool = False
    """Its node is cordoned, by anybody."""
    may_work: bool = False
    """Its node is up, and has not been seen both cordoned and empty."""
    fenced: bool = False
    """We may have cordoned its node."""

    heard: float = 0
    beat: float = 0
    """The seconds between heartbeats that it was last told."""
    slots: int | None = None
    used: int | None = None
    waiting: int = 0
    idle_since: float | None = None


class Ledger(msgspec.Struct):
    installation: str
    """Each of our hosts' ids begins with it."""
    clock: float = 0
    ordered: list[float] = []
    """When hosts were ordered, within the last interval."""
    failures: int = 0
    losses: int = 0
    """Of those, the hosts lost on trial. That another becomes ready does not make up for them."""
    failure: str = ""
    failed: float = 0
    waived_at_use: int | None = None
    """Headroom is not bought back until use is above this."""
    source: str = ""
    """A hash of the provider's name and table."""
    likeness: dict[str, Any] = {}
    """What a bought node was last seen to be like. Cleared if the provider or its table changes."""


class Entry(NamedTuple):
    at: float
    """Unix time."""
    text: str


class FleetStore:
    """Each call may raise StoreError."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def ledger(self) -> Ledger | None:
        return next(iter(self._journal.records(Ledger, "SELECT ledger FROM fleet_ledger")), None)

    def hosts(self) -> list[Host]:
        return self._journal.records(Host, "SELECT host FROM fleet_hosts ORDER BY rowid")

    def history(self) -> list[Entry]:
        rows = self._journal.run("SELECT at, text FROM fleet_history ORDER BY serial")
        return [Entry(*row) for row in rows]

    def write(
        self, ledger: Ledger, hosts: Iterable[tuple[str, Host | None]], news: Iterable[Entry]
    ) -> None:
        """All or nothing. A host that is None is removed."""
        run = self._journal.run
        with self._journal.transaction():
            run("INSERT OR REPLACE INTO fleet_ledger VALUES (1, ?)", as_text(ledger))
            for identity, host in hosts:
                if host:
                    upsert = "ON CONFLICT (id) DO UPDATE SET host = excluded.host"
                    run(f"INSERT INTO fleet_hosts VALUES (?, ?) {upsert}", identity, as_text(host))
                else:
                    run("DELETE FROM fleet_hosts WHERE id = ?", identity)
            for entry in news:
                run("INSERT INTO fleet_history VALUES (NULL, ?, ?)", *entry)
                run(
                    "DELETE FROM fleet_history WHERE serial <= last_insert_rowid() - ?", MAX_HISTORY
                )

    async def sync(self) -> None:
        await flush(self._journal)
