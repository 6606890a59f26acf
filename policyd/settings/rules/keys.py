"""One service's keys in a draft, for the rules that judge them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from policyd.settings.draft import Draft
from policyd.settings.lines import Key
from policyd.settings.service import RUNTIME_KEYS

UNOBSERVED = ("upstream", "hooks", "swarm_service")
"""The runtimes whose copies are out of our reach."""

_Item = TypeVar("_Item")
_PART_OF = {"upstream": "hooks", "command": "image"}


def runtime_of(draft: Draft, name: str) -> str | None:
    """As the user meant it, even if its value is refused. None if that is not clear."""
    return ServiceKeys(draft, name).runtime


class ServiceKeys:
    def __init__(self, draft: Draft, name: str) -> None:
        self._draft = draft
        self._name = name
        self._service = draft.settings.services[name]

    @cached_property
    def runtime(self) -> str | None:
        named = self._runtimes_named
        return named[0] if len(named) == 1 and not self._misspelt_runtime else None

    @property
    def _runtimes_named(self) -> list[str]:
        keys = [key for key in reversed(RUNTIME_KEYS) if self._value(key) not in (None, [])]
        return [key for key in keys if _PART_OF.get(key) not in keys]

    @property
    def _misspelt_runtime(self) -> bool:
        return any(self._doubts(key) and self._value(key) in (None, []) for key in RUNTIME_KEYS)

    @property
    def _multiplied_by(self) -> str | None:
        """The key that asks for more than one copy."""
        policy = self._service.scaling
        if self.runtime == "upstream":
            return None
        if self._service.copies > 1:
            return "copies"
        may_add = policy.enabled and policy.horizontal and self.runtime not in UNOBSERVED
        return "scaling.max_copies" if may_add and (policy.max_copies or 1) > 1 else None

    @property
    def _why_single(self) -> str | None:
        """Why it cannot have the copies that it asks for."""
        if not self._multiplied_by:
            return None
        if self.runtime and (why := self._service.why_single):
            return why
        return "idle.stateful is for one copy" if self._service.idle.stateful else None

    def _key(self, key: str) -> Key:
        return "services", self._name, *key.split(".")

    def _value(self, key: str) -> object:
        return self._draft.value(*self._key(key))

    def _items(self, key: str, sound: Iterable[_Item]) -> Iterator[tuple[Key, _Item]]:
        return self._draft.items(self._key(key), sound)

    def _doubts(self, key: str) -> bool:
        return self._draft.doubts(*self._key(key))

    def _lacks(self, key: str) -> bool:
        return self._draft.is_empty(*self._key(key))

    def _refuse(self, key: str, reason: str) -> None:
        self._draft.refuse(self._key(key), reason)

    def _forbid(self, keys: tuple[str, ...], reason: str) -> None:
        for key in keys:
            if self._value(key) is not None:
                self._refuse(key, reason)
