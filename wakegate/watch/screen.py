"""The picture, redrawn in place. It changes no mode of the terminal, so any end is a clean one."""

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from wakegate.client import Document
from wakegate.sentences import STATE_STYLES, gateway_warnings
from wakegate.terminal import columns, fitted, paint, printable
from wakegate.wake_words import lasted
from wakegate.watch.feed import Picture

Detail = Callable[[Document], Sequence[Sequence[str]]]

MAX_WARNINGS = 2
_HEADINGS = ("NAME", "STATE", "COPIES", "IN FLIGHT", "HELD", "WOKE", "WOKEN BY")
_CLEAR, _HOME, _ERASE_BELOW = "\x1b[2J", "\x1b[H", "\x1b[J"


def keep_drawn(pictures: Iterable[Picture], detail: Detail) -> None:
    shown = ""
    picture: Picture | None = None

    def draw(*resized: object) -> None:
        nonlocal shown
        size = os.get_terminal_size(sys.stdout.fileno())
        # The last line is left to the cursor, or the first would scroll away.
        width, height = size.columns or 80, max((size.lines or 24) - 1, 1)
        lines = frame(picture, detail, width, height) if picture else []
        text = "".join(f"{fitted(line)}\n" for line in lines)
        if resized or text != shown:
            whole = f"{'' if shown else _CLEAR}{_HOME}{text}{_ERASE_BELOW}"
            shown, left = text, whole.encode(sys.stdout.encoding, "replace")
            while left:  # Not `print`, which a signal's handler may not re-enter.
                left = left[os.write(sys.stdout.fileno(), left) :]

    signal.signal(signal.SIGWINCH, draw)
    for picture in pictures:  # noqa: B007
        draw()


def frame(picture: Picture, detail: Detail, width: int, height: int) -> list[str]:
    lines = [paint(printable(text)[:width], style) for text, style in _notices(picture)]
    room = max(height - len(lines), 2)
    if picture.detail:
        rows = detail(picture.detail)[:room]
        lines += columns(rows, lambda _, x: "dim" if picture.lost or not x else None, width)
    elif picture.rows:
        lines += _table(picture, width, room)
    return lines[:height]


def _notices(picture: Picture) -> list[tuple[str, str | None]]:
    if picture.lost:
        return [(f"OUT OF DATE, trying again: {picture.lost}", "red")]
    counts = Counter(row["state"] for row in picture.rows.values())
    tally = ", ".join(f"{counts[state]} {state}" for state in STATE_STYLES if counts[state])
    warnings = gateway_warnings(picture.gateway)[:MAX_WARNINGS]
    title = f"{tally or 'There are no services'}. Ctrl-C ends this."
    return [(title, "dim"), *((f"warning: {text}", "yellow") for text in warnings)]


def _table(picture: Picture, width: int, height: int) -> list[str]:
    """If they do not all fit, those that have slept longest are left out."""
    services, more = sorted(picture.rows.values(), key=_rank), []
    if len(services) >= height:
        more = [paint(f"and {len(services) - height + 2} more"[:width], "dim")]
        services = services[: height - 2]
    rows = [_HEADINGS, *sorted(map(_row, services))]

    def style(row: int, column: int) -> str | None:
        if picture.lost:
            return "dim"
        return "bold" if row == 0 else STATE_STYLES.get(rows[row][1]) if column == 1 else None

    return columns(rows, style, width) + more


def _rank(row: Document) -> tuple[bool, bool, float, str]:
    woke_at = row["last_wake"]["at"] if row["last_wake"] else 0
    return row["state"] != "failed", row["state"] in ("asleep", "stopped"), -woke_at, row["name"]


def _row(row: Document) -> tuple[str, ...]:
    wake = row["last_wake"]
    return (
        *(row["name"], row["state"], f"{row['ready']}/{row['desired']}"),
        *(str(row["in_flight"]), str(row["held"])),
        *((f"{lasted(time.time() - wake['at'])} ago", wake["cause"]) if wake else ("-", "-")),
    )
