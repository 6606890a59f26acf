"""The account of who has how much of the machine."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from policyd.settings import CapacitySettings
from policyd.settings.capacity import amount_of, totals

Demand = Mapping[str, int]
"""By "memory_mb", "cpu_millicores", or the name of a resource."""


def times(demand: Demand, copies: int) -> Counter[str]:
    return Counter({name: amount * copies for name, amount in demand.items()})


def shortage(demand: Demand, left: Counter[str], who: str = "it needs") -> str | None:
    for name, amount in demand.items():
        if amount > left[name]:
            return f"{who} {amount_of(name, amount)}, and [capacity] has {left[name]} left for it"
    return None


class _Account:
    def __init__(self) -> None:
        self.total = Counter[str]()
        self._by_service: dict[str, Counter[str]] = {}

    def of(self, service: str) -> Counter[str]:
        return self._by_service.get(service) or Counter()

    def holders(self, resources: Collection[str]) -> list[str]:
        """Those with the most first."""
        held = Counter({s: sum(has[r] for r in resources) for s, has in self._by_service.items()})
        return [service for service, _ in (+held).most_common()]

    def enter(self, service: str, amounts: Counter[str]) -> None:
        self.total.subtract(self._by_service.pop(service, {}))
        if amounts:
            self.total.update(amounts)
            self._by_service[service] = amounts


class Capacity:
    def __init__(self) -> None:
        self.changed: Callable[[], None] = lambda: None
        self._totals = Counter(totals(CapacitySettings()))
        self._shares = _Account()
        self._kept = _Account()
        self.passing: dict[str, Counter[str]] = {}
        """By service, what it keeps only until a release or a drain is over."""

    def follow(self, settings: CapacitySettings) -> None:
        self._totals = Counter(totals(settings))
        self.changed()

    @property
    def free(self) -> Counter[str]:
        return self._totals - self._shares.total

    @property
    def excess(self) -> Counter[str]:
        """What runs is counted even if it does not fit, as when the capacity is lowered."""
        return self._shares.total - self._totals

    def share(self, service: str) -> Counter[str]:
        return self._shares.of(service)

    def holders(self, resources: Collection[str]) -> list[str]:
        return self._shares.holders(resources)

    def lack(self, service: str, demand: Demand, patiently: bool = False) -> str | None:
        """Why it cannot have that much in all, though all that take turns gave way.

        To ask `patiently` is to count on what is passing as well.
        """
        of_others = self._kept.total - self._kept.of(service)
        for other in self.passing.keys() - {service} if patiently else ():
            of_others -= self.passing[other]
        return shortage(demand, self.share(service) | (self._totals - of_others))

    def set_share(self, service: str, share: Counter[str]) -> None:
        if share != self.share(service):
            self._shares.enter(service, share)
            self.changed()

    def set_kept(self, service: str, kept: Counter[str], passing: Counter[str]) -> None:
        """What it has or is owed, and would give up for no other; and how much of it is passing."""
        self._kept.enter(service, kept)
        if passing:
            self.passing[service] = passing
        else:
            self.passing.pop(service, None)
