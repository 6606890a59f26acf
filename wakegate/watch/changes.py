"""A line for each change, for a pipe."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from wakegate.client import Document
from wakegate.sentences import local_time, sentence
from wakegate.terminal import abridged, printable
from wakegate.wake_words import MAX_CAUSE_CHARACTERS
from wakegate.watch.feed import Picture

_KEYS = "name", "state", "why", "ready", "desired"


def print_changes(pictures: Iterable[Picture], as_json: bool) -> None:
    for change in _changes(pictures):
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"at": at} | change) if as_json else f"{local_time(at)} {_words(change)}"
        print(line, flush=True)


def _changes(pictures: Iterable[Picture]) -> Iterator[Document]:
    known: dict[str, tuple[object, ...]] = {}
    lost = False
    for picture in pictures:
        if lost != bool(picture.lost):
            lost = not lost
            yield {"event": "lost", "why": picture.lost} if lost else {"event": "back"}
        for name in sorted(known.keys() - picture.rows.keys()):
            del known[name]
            yield {"event": "removed", "name": name}
        for name, row in picture.rows.items():
            wake = row["last_wake"] or {}
            # A wake and a sleep may both fall between two looks.
            standing = row["state"], row["ready"], row["desired"], wake.get("at")
            if standing != known.get(name):
                known[name] = standing
                told = {key: row[key] for key in _KEYS}
                yield {"event": "state", **told, "woken_by": wake.get("cause")}


def _words(change: Document) -> str:
    match change["event"]:
        case "lost":
            return printable(f"The connection is lost: {change['why']}.")
        case "back":
            return "The connection is back."
        case "removed":
            return printable(f"{change['name']} is gone.")
    if change["woken_by"] and change["state"] in ("waking", "awake"):
        return f"{sentence(change)} Woken by {abridged(change['woken_by'], MAX_CAUSE_CHARACTERS)}."
    return sentence(change)
