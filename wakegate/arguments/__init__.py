"""The command line, from its words to the options that a module under `wakegate.verbs` runs on."""

import re
from argparse import Namespace

from wakegate.arguments.shared import DEFAULT_FILE
from wakegate.arguments.verbs import build
from wakegate.failures import BadInput

__all__ = ["DEFAULT_FILE", "parse"]

_LONG_DASH = r"[\N{EN DASH}\N{EM DASH}]+-?([a-z-]+(=.*)?)?"
"""What a word processor, or a web page, makes of a flag."""


def parse(words: list[str]) -> Namespace:
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    # argparse would drop a further `--` from the command, so it never sees the command.
    cut = words.index("--") if "--" in words else len(words)
    for word in words[:cut]:
        if not word.isascii() and re.fullmatch(_LONG_DASH, word):
            raise BadInput(f"{word!r} has a long dash; type plain hyphens in its place")
    parser, verbs = build()
    options, unknown = parser.parse_known_args(words[:cut], Namespace(state_dir=None, json=False))
    if options.verb is None:
        parser.print_help()
        raise BadInput("name a command; `wakegate demo` is a good first one")
    takes_command = "command" in options
    if not takes_command:
        unknown += words[cut:]
    if unknown:
        verbs[options.verb].error(f"unexpected {unknown[0]!r}{_hint(unknown[0], options)}")
    options.command = words[cut + 1 :]
    return options


def _hint(stray: str, options: Namespace) -> str:
    if stray in ("-c", "--config") and "config" not in options:
        return "; this command reads no file, and finds Wakegate by its --state-dir"
    if stray == "--json":
        return "; a command that prints data takes it after its name"
    if stray.startswith("-"):
        return ""
    if "config" in options and (stray.endswith(".toml") or options.verb != "run"):
        return "; put -c before the file"
    return "; put -- before the command" if "command" in options else ""
