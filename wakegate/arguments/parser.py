"""argparse, made to fail with one line and to list commands in one way."""

from argparse import Action, ArgumentParser, HelpFormatter
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from wakegate.failures import BadInput

Flags = Callable[[ArgumentParser], None]
"""Adds some to a parser."""


class Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # To ask the terminal for its width loads shutil and three compressors, so only help does.
        formatter = partial(HelpFormatter, width=80)
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    def format_help(self) -> str:
        self.formatter_class = HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message} (see `{self.prog} --help`)")

    def _check_value(self, action: Action, value: Any) -> None:
        """argparse would list every verb, and suggest none."""
        if action.choices is None or value in action.choices:
            return
        from difflib import get_close_matches  # Only a mistake pays for it.

        known = list(action.choices)
        nearest = get_close_matches(value.lower(), known, n=1, cutoff=0.75)
        mend = f"did you mean {nearest[0]}?" if nearest else f"allowed {', '.join(known)}"
        what = action.option_strings[-1] if action.option_strings else "command"
        self.error(f"unknown {what} {value!r}; {mend}")


class Menu:
    """The verbs, or the actions of one. Each of them takes the `shared` flags."""

    def __init__(
        self, parser: ArgumentParser, *shared: Flags, dest: str = "action", **options: Any
    ) -> None:
        self._entries = parser.add_subparsers(dest=dest, **options)
        self._shared = shared
        self.parsers: dict[str, ArgumentParser] = self._entries.choices

    def add(self, name: str, summary: str, *own: Flags) -> ArgumentParser:
        parser: ArgumentParser = self._entries.add_parser(
            name, help=summary, description=f"{summary}."
        )
        for flags in (*own, *self._shared):
            flags(parser)
        return parser
