"""Sets what a service's callers saw beside what its copies wrote down, and beside the kills."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from bench.apps.recorder import REQUEST, START, Entry
from bench.callers import Exchange, Fault
from bench.soak.killer import Kill

NOTICE_SECONDS = 0.1
"""For which a worker may still write to a dead copy, before it has seen the connection close."""


class Breach(Enum):
    LOST = "lost"
    FAILED = "failed"
    MIXED_UP = "mixed up"
    REPEATED = "repeated"
    OVERLAP = "served beside a newer copy"


class Excuse(Enum):
    IN_WORKER = "failed in flight through a killed worker"
    ON_DEAD_CONNECTION = "failed on a kept connection that had died with its worker"
    IN_COPY = "failed in flight to a killed copy, or in a tunnel to it"
    ON_HEELS = f"failed within {NOTICE_SECONDS} s after a copy's death"
    RETRIED = "GETs reached a second copy after the first was killed"


@dataclass
class Audit:
    kills: Sequence[Kill]
    breaches: list[tuple[Breach, str]] = field(default_factory=list)
    excuses: Counter[Excuse] = field(default_factory=Counter)

    def add(self, service: str, exchanges: Sequence[Exchange], entries: Sequence[Entry]) -> None:
        deaths = [kill for kill in self.kills if kill.service == service]
        arrivals = defaultdict[int, list[Entry]](list)
        newest = 0
        for entry in entries:
            if entry.event == START:
                newest = entry.pid
            elif entry.event == REQUEST:
                arrivals[entry.number].append(entry)
                if entry.pid != newest:
                    self.breaches.append((Breach.OVERLAP, f"{service}: {entry}"))
        for exchange in exchanges:
            arrived = arrivals.pop(exchange.number, [])
            for finding in self._judge(service, exchange, arrived, deaths):
                if isinstance(finding, Excuse):
                    self.excuses[finding] += 1
                else:
                    self.breaches.append((finding, f"{service}: {exchange}, recorded as {arrived}"))
        for strays in arrivals.values():
            self.breaches.append((Breach.MIXED_UP, f"{service} was never sent {strays}"))

    def _judge(
        self, service: str, exchange: Exchange, arrived: list[Entry], deaths: list[Kill]
    ) -> Iterator[Breach | Excuse]:
        if len(arrived) > 1:
            yield Excuse.RETRIED if _is_fair_retry(exchange, arrived, deaths) else Breach.REPEATED
        if exchange.fault:
            excuse = _by_worker(exchange, self.kills) or _by_copy(exchange, arrived, deaths)
            yield excuse or Breach.FAILED
        elif not arrived:
            yield Breach.LOST
        elif (exchange.label, exchange.pid) != (service, arrived[-1].pid):
            yield Breach.MIXED_UP


def _is_fair_retry(exchange: Exchange, arrived: list[Entry], deaths: list[Kill]) -> bool:
    first, second, *more = arrived
    cut_short = any(
        kill.pid == first.pid and first.at <= kill.ended_at and kill.began_at <= second.at
        for kill in deaths
    )
    is_read = exchange.caller.is_read(exchange.number)
    return is_read and cut_short and second.pid != first.pid and not more


def _by_worker(exchange: Exchange, kills: Sequence[Kill]) -> Excuse | None:
    if exchange.fault is not Fault.CUT:
        return None
    for kill in kills:
        if exchange.ports in kill.connections and _fell_in(kill, exchange.last_sent_at, exchange):
            in_flight = exchange.sent_at <= kill.ended_at
            return Excuse.IN_WORKER if in_flight else Excuse.ON_DEAD_CONNECTION
    return None


def _by_copy(exchange: Exchange, arrived: list[Entry], deaths: list[Kill]) -> Excuse | None:
    is_tunnel = exchange.caller.is_tunnel
    if not (exchange.fault is Fault.BAD_GATEWAY or (exchange.fault is Fault.CUT and is_tunnel)):
        return None
    since = exchange.last_sent_at if is_tunnel else exchange.sent_at
    for kill in deaths:
        if _fell_in(kill, since, exchange) and (not arrived or arrived[-1].pid == kill.pid):
            return Excuse.IN_COPY
        if _fell_in(kill, since - NOTICE_SECONDS, exchange) and not arrived and not is_tunnel:
            return Excuse.ON_HEELS
    return None


def _fell_in(kill: Kill, since: float, exchange: Exchange) -> bool:
    return since <= kill.ended_at and kill.began_at <= exchange.ended_at
