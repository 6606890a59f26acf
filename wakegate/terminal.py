"""Writing for people: safe text, colour, columns and a line of progress."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, cycle
from typing import TextIO

Style = Callable[[int, int], str | None]

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
_ERASE_LINE = "\r\x1b[K"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"


def prepare_streams() -> None:
    """Makes it safe to print anything, even where the caller closed a stream."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or io.TextIOWrapper(io.FileIO(os.devnull, "w"))
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def drop_unwritten() -> None:
    """Keeps Python from failing once more, at exit, on output that could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def foreground_group() -> int | None:
    """That of the terminal on standard input. None if there is no terminal, or it was closed."""
    try:
        return os.tcgetpgrp(0)
    except OSError:
        return None


def printable(text: str, keep: str = "") -> str:
    """Spells out whatever could steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def abridged(text: str, most: int) -> str:
    """Printable, and without its middle if it is too long."""
    text, half = printable(text), (most - len("...")) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"


def fitted(line: str) -> str:
    """In place of the cursor's line. A wide character takes more room than was counted."""
    return f"{_NO_WRAP}{_ERASE_LINE}{line}{_WRAP}"


def is_lively(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str | None) -> str:
    """For standard output."""
    if style and is_lively(sys.stdout) and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    return text


def complain(text: str, prefix: str = "wakegate: ") -> None:
    for line in filter(None, text.split("\n")):
        print(prefix + printable(line), file=sys.stderr)


def warn(*lines: str) -> None:
    complain("\n".join(lines), prefix="wakegate: warning: ")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def columns(rows: Sequence[Sequence[str]], style: Style, width: int = sys.maxsize) -> list[str]:
    """`style` is asked about each cell, by row and column. Lines are cut at `width`."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    starts, lines = [0, *accumulate(widths)], []
    for y, row in enumerate(rows):
        cut = enumerate(cell[: max(width - starts[x], 0)] for x, cell in enumerate(row))
        cells = (
            paint(cell, style(y, x)) + " " * (widths[x] - len(cell))
            for x, cell in cut
            if starts[x] < width
        )
        lines.append("".join(cells).rstrip())
    return lines


def print_columns(rows: Sequence[Sequence[str]], style: Style) -> None:
    for line in columns(rows, style):
        print(line)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print_columns([headings, *rows], lambda row, _: None if row else "bold")


class Progress:
    """One line that is written over, on a terminal only."""

    def __init__(self) -> None:
        self.visible = is_lively(sys.stderr)
        self._frames = cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if sys.stderr.encoding == "utf-8" else "|/-\\")

    def show(self, text: str) -> None:
        if self.visible:
            # A line that wrapped could not be erased, so it leaves room for an echoed ^C too.
            room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - len("^C ")
            line = f"{next(self._frames)} {printable(text)}"
            self._write(line if len(line) <= room else line[: room - 3] + "...")

    def erase(self) -> None:
        if self.visible:
            self._write("")

    def _write(self, line: str) -> None:
        print(fitted(line), end="", file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Progress]:
    line = Progress()
    try:
        yield line
    finally:
        line.erase()
