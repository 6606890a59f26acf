"""Puts together the answer to a scrape."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import product

from policyd.api.parts import Parts
from policyd.certificates.pem import Certificate
from policyd.fleet.reconciler import Reconciler
from policyd.fleet.roll import MOVES, PAST
from policyd.gateways.roster import Roster
from policyd.gateways.tenants import FORMER
from policyd.metrics import families
from policyd.metrics.pace import Pace, Rush
from policyd.metrics.sheet import Sheet
from policyd.metrics.wakes import Wakes
from policyd.projects.projects import Projects
from policyd.settings.capacity import totals
from policyd.store import StoreError
from policyd.store.projects import Kind, Status
from protocols.exposition import label

_UNDER_WAY = Status.PENDING, Status.RUNNING, Status.UNKNOWN
_ENDS = Status.SUCCEEDED, Status.FAILED, Status.CANCELLED


@contextmanager
def surveying(parts: Parts) -> Iterator["Survey"]:
    survey = Survey(parts)
    onlookers, listeners = parts.definitions.projects.world.onlookers, parts.history.listeners
    onlookers += survey.sheet.notice, survey.rush.notice
    listeners += survey.sheet.count, survey.wakes.count
    try:
        yield survey
    finally:
        onlookers.remove(survey.sheet.notice)
        onlookers.remove(survey.rush.notice)
        listeners.remove(survey.sheet.count)
        listeners.remove(survey.wakes.count)


class Survey:
    def __init__(self, parts: Parts) -> None:
        self.sheet, self.wakes, self.rush = Sheet(parts.definitions.services), Wakes(), Rush()
        self._parts = parts
        self._build = families.BUILD.by("version", {version("wakegate"): 1})
        self._certificates: Mapping[str, Certificate] | None = None
        self._expiries = ""

    async def text(self, pace: Pace) -> list[bytes]:
        parts, projects = self._parts, self._parts.definitions.projects
        rest = [self._build, _gateways(projects.world.roster), *_capacity(projects)]
        await pace.give_way()
        rest += [*_operations(projects), self.wakes.text]
        await pace.give_way()
        rest += _fleet(parts.fleet.reconciler)
        rest.append(await self._certificate_expiries(pace))
        with suppress(StoreError):
            rest.append(await self._approvals(pace))
        return ["".join(rest).encode(), *await self.sheet.text(pace)]

    async def _certificate_expiries(self, pace: Pace) -> str:
        if (serving := self._parts.keeper.serving) is not self._certificates:
            lines = [families.EXPIRY.head]
            for name, held in serving.items():
                lines.append(families.EXPIRY.line(held.expires.timestamp(), label("service", name)))
                await pace.give_way()
            self._certificates, self._expiries = serving, "".join(lines)
        return self._expiries

    async def _approvals(self, pace: Pace) -> str:
        actions, waiting = self._parts.approvals.actions, 0
        for stored in actions.store.newest(only_pending=True):
            action = actions.get(stored.id)  # It may have lapsed.
            waiting += bool(action and action.is_pending and not action.approval)
            await pace.give_way()
        return families.APPROVALS.alone(waiting)


def _gateways(roster: Roster) -> str:
    away = sum(roster.is_away(name) for name in roster.gateways if name != FORMER)
    return families.GATEWAYS.by("state", {"connected": roster.connected, "away": away})


def _capacity(projects: Projects) -> Iterator[str]:
    capacity, whole = projects.world.capacity, totals(projects.services.settings.capacity)
    free, excess = capacity.free, capacity.excess
    reserved = {name: amount - free[name] + excess[name] for name, amount in whole.items()}
    yield families.CAPACITY.by("resource", whole)
    yield families.RESERVED.by("resource", reserved)
    yield families.CROWDED.alone(len(projects.world.turns.claims))


def _operations(projects: Projects) -> Iterator[str]:
    now = Counter(each.operation.status for each in projects.by_name.values() if each.operation)
    yield families.OPERATIONS.by("status", {status: now[status] for status in _UNDER_WAY})
    yield families.OPERATIONS_ENDED.head
    for kind, status in product(Kind, _ENDS):
        labels = label("kind", kind), label("status", status)
        yield families.OPERATIONS_ENDED.line(projects.store.ended[kind, status], *labels)


def _fleet(reconciler: Reconciler) -> Iterator[str]:
    roll = reconciler.roll
    if not (roll.settings.provider or roll.hosts):
        return
    tally, hosts = reconciler.tally(), Counter(host.state for host in roll.hosts.values())
    yield families.HOSTS.by("state", {state: hosts[state] for state in MOVES if state not in PAST})
    yield families.PROBLEMS.alone(len(reconciler.problems))
    if not reconciler.nodes.problem:
        yield families.SLOTS.by("state", {"used": tally.used, "free": tally.free})
        yield families.WAITING.alone(tally.waiting)
    if roll.settings.provider:
        yield families.BILLING.alone(tally.billing)
        yield families.CEILING.alone(roll.settings.ceiling)
        yield families.FAILURES.alone(roll.ledger.failures)
