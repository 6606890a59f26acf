"""Settings under review: what is sound in a document, and what is wrong with the rest.

Pydantic gives either a model or errors. So the refused keys are taken out and the rest is
validated again, which lets the rules between keys run, and report, in the same pass.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from policyd.settings import wording
from policyd.settings.lines import Key
from policyd.settings.models import Settings
from policyd.settings.problems import BadSettings, Problem

_Item = TypeVar("_Item")
_COMMANDS = ("command", "release_command", "dns_hook", "start", "stop", "running", "launch")


class Draft:
    def __init__(
        self, document: dict[str, Any], folder: Path, settings: Settings | None = None
    ) -> None:
        """With the `settings` that the document was made from, it is not validated again."""
        self.faults: list[tuple[Key, str]] = []
        self._document = document
        self._refused: set[Key] = set()
        self._misspelt: set[Key] = set()
        try:
            self.settings = settings or Settings.model_validate(document, context=folder)
        except ValidationError as failure:
            self._note(failure)
            self.settings = Settings.model_validate(self._sound((), document), context=folder)

    def value(self, *key: str | int) -> Any:
        """As the document has it, sound or not; None if it is not there."""
        written, value = self._follow(key)
        return value if written == key else None

    def doubts(self, *key: str | int) -> bool:
        """Whether `settings` may lack what the user meant here, so that a rule should not judge."""
        return any(
            key[: len(other)] == other[: len(key)] for other in self._refused | self._misspelt
        )

    def is_empty(self, *key: str | int) -> bool:
        """Whether it is absent, false or empty, and no error elsewhere explains that."""
        return not self.doubts(*key) and not self.value(*key)

    def items(self, key: Key, sound: Iterable[_Item]) -> Iterator[tuple[Key, _Item]]:
        """Pairs the sound items of a list with their places in the document."""
        if isinstance(self.value(*key), dict):
            return ((key, item) for item in sound)
        places = ((*key, index) for index in count() if (*key, index) not in self._refused)
        return zip(places, sound, strict=False)

    def refuse(self, key: Key, reason: str) -> None:
        written, value = self._follow(key)
        # An index is all that is left over where a lone value stands for a list of one.
        there = all(isinstance(part, int) for part in key[len(written) :])
        found = f"found {wording.shown(key, value)}" if there else "not set"
        self.faults.append((key, f"{found}; {reason}"))

    def require_sound(self, within: Key = ()) -> None:
        """For a document that is in no file. Raises BadSettings, with keys from `within` on."""
        if self.faults:
            faults = ((wording.dotted(key[len(within) :]), why) for key, why in self.faults)
            raise BadSettings(Problem("", None, key, why) for key, why in faults)

    def _note(self, failure: ValidationError) -> None:
        for error in failure.errors():
            key, _ = self._follow(error["loc"])
            # A command is no command without one of its words.
            is_word = isinstance(key[-1], int) and key[-2] in _COMMANDS
            self._refused.add(key[:-1] if is_word else key)
            if error["type"] == "extra_forbidden":
                meant = wording.nearest(key)
                self.faults.append((key, wording.unknown_key(key, meant)))
                if meant and self.value(*meant) is None:
                    self._misspelt.add(meant)
            else:
                self.refuse(key, wording.allowed(error))

    def _follow(self, key: Key) -> tuple[Key, Any]:
        """As much of a key as the document has, and the value there."""
        value: Any = self._document
        for depth, part in enumerate(key):
            if part == 0 and isinstance(value, dict):  # A lone table stands for a list of one.
                return self._follow(key[:depth] + key[depth + 1 :])
            in_table = isinstance(value, dict) and part in value
            if not in_table and not (isinstance(value, list) and part in range(len(value))):
                return key[:depth], value
            value = value[part]
        return key, value

    def _sound(self, key: Key, value: Any) -> Any:
        if isinstance(value, dict):
            names = (name for name in value if (*key, name) not in self._refused)
            return {name: self._sound((*key, name), value[name]) for name in names}
        if isinstance(value, list):
            indexes = (index for index in range(len(value)) if (*key, index) not in self._refused)
            return [self._sound((*key, index), value[index]) for index in indexes]
        return value
