"""What is wrong with the settings, and where."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    file: str
    """Empty for a flag."""
    line: int | None
    key: str
    """Empty if the file as a whole is at fault."""
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        text = ": ".join(part for part in (place, self.key, self.message) if part)
        # The user's text must neither break the line nor steer the terminal.
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class BadSettings(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    @classmethod
    def about(cls, key: str, message: str) -> "BadSettings":
        """One problem, with a key that is in no file."""
        return cls([Problem("", None, key, message)])

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def require_utf8(texts: Mapping[str, str]) -> None:
    """Of what comes from the system, by what it is called. Definitions are stored as JSON."""
    for what, text in texts.items():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise BadSettings.about(what, "has bytes that are not UTF-8") from None
