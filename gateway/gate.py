"""One service's bounded gate, with no I/O. Asleep is a pool with no room, as overloaded is."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from gateway.causes import Cause
from gateway.guard import Guard
from gateway.ignoring import Rule
from gateway.outlook import Outlook
from gateway.passage import Calls
from gateway.quota import Quota
from gateway.roles import Copy, Surroundings, Timer, Waiter
from gateway.visitor import Visitor
from gateway.waiting_page import WaitingPage
from protocols.control import Member, Pool, Report, Route, Seal

UNMANAGED_RETRY_SECONDS = 1
PAGE_RETRY_SECONDS = 1

_load = attrgetter("in_flight")


class Gate:
    def __init__(self, route: Route, surroundings: Surroundings) -> None:
        self.route = route
        self.has_lease: Callable[[], bool] | None = None
        """At a remote gateway, whether it may use managed copies now."""
        self.guard: Guard | None = None
        self.page: WaitingPage | None = None
        self.calls: Calls | None = None
        """The relays make it, and it goes when the service sleeps."""
        self.outlook = Outlook(surroundings.now)
        self._surroundings = surroundings
        self._now = surroundings.now
        self._quota = Quota(route.service, surroundings.ledger)
        self._copies: dict[Member, Copy] = {}
        self._pool: list[Copy] = []
        self._unreachable: set[str] = set()
        self._held: OrderedDict[Waiter, Timer] = OrderedDict()
        self._ignored: dict[Waiter, Rule] = {}
        self._epoch = 0
        self._sealed = False
        self._count = self._ignored_count = self._page_count = 0
        self._quiet_at: float | None = None
        self._reported = True
        self._releasing = False
        self._follow(route)

    # Traffic

    def objection(self, visitor: Visitor, client: bytes) -> Cause | None:
        if cause := self.guard and self.guard.objection(visitor, client):
            self._used()
            return cause
        return None

    def enter(self, waiter: Waiter) -> None:
        self._count += 1
        self._used()
        if not self._held and (copy := self._free_copy(waiter)):
            copy.in_flight += 1
            waiter.admit(copy, 0.0)
        else:
            self._hold(waiter)
            if self._limit:  # Another worker may have freed a slot before it could know of us.
                self.release()

    def enter_ignored(self, waiter: Waiter, rule: Rule) -> None:
        """policyd sees it only in flight. It leaves with itself as `ignored`."""
        self._ignored_count += 1
        self._ignored[waiter] = rule
        if not self._held and (copy := self._free_copy(waiter)):
            self._used()
            self._admit(waiter, copy)
        else:
            self._hold(waiter)
            self.release()

    def leave(self, copy: Copy, ignored: Waiter | None = None) -> None:
        copy.in_flight -= 1
        if ignored is None:
            self._quiet_at = self._now()
        else:
            del self._ignored[ignored]
        if not copy.in_flight and copy not in self._pool:
            self._changed(urgent=True)  # A drain waits for this.
        else:
            self._used()
        if self._held or self._limit:
            self.release()

    def withdraw(self, waiter: Waiter) -> None:
        self._held.pop(waiter).cancel()
        if not self._ignored.pop(waiter, None):
            self._quiet_at = self._now()
        self._changed()
        self._settle()

    def expel_all(self, cause: Cause, retry_after: float) -> None:
        while self._held:
            self._expel(next(iter(self._held)), cause, retry_after)

    def longest_wait(self) -> float:
        """How much longer any that are held now may be."""
        now, patience = self._now(), self.route.wake_seconds
        return max((waiter.held_since + patience - now for waiter in self._held), default=0)

    def take_back(self, copy: Copy, waiters: Sequence[Waiter]) -> None:
        """These may be sent to any copy, and came before all that are held."""
        copy.in_flight -= len(waiters)
        for waiter in waiters:
            waiter.recall()
            if other := self._free_copy(waiter):
                self._admit(waiter, other)
            else:
                self._hold(waiter)
        for waiter in reversed(waiters):
            if waiter in self._held:
                self._held.move_to_end(waiter, last=False)
        self._changed(urgent=True)
        self.release()

    def unreachable(self, copy: Copy, waiters: Sequence[Waiter]) -> None:
        if copy in self._pool:
            self._unreachable.add(copy.member.copy)
            self._set_pool([other for other in self._pool if other is not copy])
            # Nobody will give its address to a stranger, so it need not wait for policyd's word.
            if not copy.member.managed:
                self._surroundings.call_later(
                    UNMANAGED_RETRY_SECONDS, self._readmit, copy.member, self._epoch
                )
        self.take_back(copy, waiters)

    # policyd

    def reroute(self, route: Route, html: str | None = None) -> None:
        # They came in under rules that are no longer enough, and must come in again.
        if route.protocol != self.route.protocol or (route.tls and not self.route.tls):
            self.expel_all(Cause.WAIT_OVER, 1)
        if self.route.unhurried and not route.unhurried and not self._reported:
            self._changed()
        if route != self.route:
            self._follow(route)
        if self.page:
            self.page.html = html
        self.release()
        self._settle()

    def open(self, pool: Pool) -> None:
        ends_hold = bool(self._held and pool.members and not self._pool)
        waking = ends_hold and not self._sealed
        self._epoch, self._sealed = pool.epoch, False
        self._unreachable.clear()
        self.outlook.heed(pool)
        self._set_pool([self._copy(member) for member in pool.members])
        if self.page:
            self.page.heed(pool)
        if self.outlook.closed and self._now() < self.outlook.closed_until:
            self.expel_all(self.outlook.closed, self.outlook.closed_for())
        if ends_hold and self.calls:
            self.calls.release_with(self.release, pool.epoch, len(self._held))
        else:
            self.release()
        # After a wake the answer can wait, and would compete with the requests just let go.
        self._changed(urgent=not waking)

    def seal(self, seal: Seal) -> None:
        busy = self._held or self._demand() or any(map(_load, self._copies.values()))
        self._epoch, self._sealed = seal.epoch, seal.count == self._count and not busy
        if self._sealed:
            self._set_pool([])
        self._changed(urgent=True)

    def report(self) -> Report:
        self._reported = True
        self._settle()
        self._copies = {m: c for m, c in self._copies.items() if c.in_flight or c in self._pool}
        report = Report(
            service=self.route.service,
            epoch=self._epoch,
            sealed=self._sealed,
            count=self._count,
            held=self._demand(),
            in_flight=self._in_flight(),
            quiet_seconds=None if self._quiet_at is None else self._now() - self._quiet_at,
            unreachable=tuple(self._unreachable),
            untrusted_proxy=self.guard.untrusted_proxy if self.guard else None,
        )
        return self._with_calls(report, self.calls) if self.calls else report

    def figures(self) -> tuple[int, int, int, int, int, int]:
        """All let in, held and in flight; the size of the pool; all ignored, and sent the page."""
        now = len(self._held), sum(map(_load, self._copies.values())), len(self._pool)
        return self._count + self._ignored_count, *now, self._ignored_count, self._page_count

    def _follow(self, route: Route) -> None:
        if not route.access:
            self.guard = None
        elif not self.guard or route.access != self.route.access:
            self.guard = Guard(route.access, self._surroundings.addresses_of)
        if route.waiting_page_after is None:
            self.page = None
        elif not self.page:
            self.page = WaitingPage(self._surroundings, self._changed)
        self.route, self._limit = route, route.max_concurrency
        self.rules = tuple(map(Rule, route.ignore))
        self.screens = bool(self.guard or self.rules or self.page)
        """If not, this is all that a request need look at."""

    def _with_calls(self, report: Report, calls: Calls) -> Report:
        cause, latest = None, calls.tell_latest()
        if report.held and not self._pool:
            cause = calls.tell_cause(next(iter(self._held), None))
        else:
            calls.forget_cause()
        if calls.unsent:
            self._changed()  # The next report may be able to tell of the release.
        if not (self._pool or report.held or report.in_flight):
            self.calls = None
        return replace(
            report,
            cause=cause,
            release=calls.tell_release(),
            latest=latest if self._pool else None,
            oldest=calls.tell_oldest(),
        )

    def _demand(self) -> int:
        """What policyd is told is held."""
        held = len(self._held.keys() - self._ignored if self._ignored else self._held)
        return held or int(self.page is not None and self.page.awaited)

    def _in_flight(self) -> dict[str, int]:
        in_flight: dict[str, int] = {}
        for member, copy in self._copies.items():
            if copy.in_flight:
                in_flight[member.copy] = in_flight.get(member.copy, 0) + copy.in_flight
        return in_flight

    def _free_copy(self, waiter: Waiter) -> Copy | None:
        pool = self._pool
        if len(pool) > 1:
            pool.append(pool.pop(0))  # Equals take turns.
        elif not pool:
            return None
        elif not self._limit:
            return pool[0]
        if not self._limit:
            return min(pool, key=_load)
        names, since = [copy.member.copy for copy in pool], waiter.held_since or self._now()
        index = self._quota.take_slot(names, self._in_flight(), self._limit, since)
        return None if index is None else pool[index]

    def _settle(self) -> None:
        """Lets the other workers see how much of the limits this one uses."""
        since = 0.0
        if self._limit and self._held and self._pool:
            since = next(iter(self._held)).held_since
            self._surroundings.wanting_slots.add(self)
        else:
            self._surroundings.wanting_slots.discard(self)
        self._quota.settle(len(self._held), self._in_flight() if self._limit else {}, since)

    def _hold(self, waiter: Waiter) -> None:
        now = self._now()
        if self.outlook.closed and now < self.outlook.closed_until:
            self._turn_away(waiter, self.outlook.closed, self.outlook.closed_for())
        elif waiter in self._ignored and not self._pool:
            self._answer_ignored(waiter, self._ignored.pop(waiter))
        elif not self._quota.take_place(len(self._held), self.route.max_requests):
            self._turn_away(waiter, Cause.QUEUE_FULL)
        else:
            waiter.held_since = waiter.held_since or now
            patience, then = self.route.wake_seconds, self._time_out
            if self.page and self.page.is_for(waiter):
                patience, then = min(patience, self.route.waiting_page_after or 0), self._show_page
            left = waiter.held_since + patience - now
            self._held[waiter] = self._surroundings.call_later(left, then, waiter)
            self._changed(urgent=len(self._held) == 1 and not self._pool)

    def _show_page(self, waiter: Waiter) -> None:
        # With a pool it waits its turn, which a reload would lose. Without policyd nothing starts.
        if self.page and waiter.target and not self._pool and self._surroundings.policyd_present:
            self._page_count += 1
            reply = self.page.issue(waiter.target, self.route.wake_seconds)
            self.withdraw(waiter)
            waiter.stand_in(Cause.WAKING, reply, self._waited(waiter))
        else:
            left = self.route.wake_seconds - self._waited(waiter)
            then = self._show_page if left > PAGE_RETRY_SECONDS else self._time_out
            left = min(left, PAGE_RETRY_SECONDS)
            self._held[waiter] = self._surroundings.call_later(left, then, waiter)

    def _answer_ignored(self, waiter: Waiter, rule: Rule) -> None:
        """The rule's reply may be a success, so it is only for a service known to be sound."""
        if self.outlook.trouble:
            self._turn_away(waiter, self.outlook.trouble, self.outlook.closed_for())
        elif not self.outlook.is_current:
            self._turn_away(waiter, Cause.POLICYD_ABSENT)
        elif self._unreachable:
            self._turn_away(waiter, Cause.NOT_ACCEPTING)
        else:
            waiter.stand_in(Cause.ASLEEP, rule.reply(), self._waited(waiter))

    def release(self) -> None:
        """Admits those of the held that it can."""
        if self._releasing:  # A waiter that is refused at the last moment leaves from within.
            return
        self._releasing = True
        try:
            while self._held and (copy := self._free_copy(next(iter(self._held)))):
                waiter, timer = self._held.popitem(last=False)
                timer.cancel()
                self._admit(waiter, copy)
        finally:
            self._releasing = False
        if self._limit:  # Otherwise the next report does it, when the waiters are on their way.
            self._settle()

    def _admit(self, waiter: Waiter, copy: Copy) -> None:
        copy.in_flight += 1
        waiter.admit(copy, self._waited(waiter))

    def _time_out(self, waiter: Waiter) -> None:
        hopeless = not self._pool and not self._surroundings.policyd_present
        self._expel(waiter, Cause.POLICYD_ABSENT if hopeless else Cause.WAIT_OVER)

    def _expel(self, waiter: Waiter, cause: Cause, retry_after: float = 0) -> None:
        self.withdraw(waiter)
        self._turn_away(waiter, cause, retry_after)

    def _turn_away(self, waiter: Waiter, cause: Cause, retry_after: float = 0) -> None:
        self._ignored.pop(waiter, None)
        waiter.turn_away(cause, retry_after, self._waited(waiter))

    def _waited(self, waiter: Waiter) -> float:
        return self._now() - waiter.held_since if waiter.held_since else 0

    def _readmit(self, member: Member, epoch: int) -> None:
        if epoch == self._epoch and (copy := self._copy(member)) not in self._pool:
            self._set_pool([*self._pool, copy])
            self.release()
            self._settle()

    def _copy(self, member: Member) -> Copy:
        if member not in self._copies:
            self._copies[member] = self._surroundings.reach(self, member)
        return self._copies[member]

    def _set_pool(self, pool: list[Copy]) -> None:
        for copy in self._pool:
            if copy not in pool:
                copy.close()
        for copy in pool:
            copy.open()
        self._pool = pool
        if self._ignored and not pool:  # They waited for a slot, and must not wait for a wake.
            for waiter in [waiter for waiter in self._held if waiter in self._ignored]:
                rule = self._ignored[waiter]
                self.withdraw(waiter)
                self._answer_ignored(waiter, rule)

    def _used(self) -> None:
        if not self._reported:
            return
        if self.route.unhurried:
            self._reported = False
            self._surroundings.used(self)
        else:
            self._changed()

    def _changed(self, urgent: bool = False) -> None:
        self._reported = False
        self._surroundings.changed(self, urgent)
