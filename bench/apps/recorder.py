"""The app of native/recorder.c, and what it writes down."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bench import native

START, REQUEST, THAW, STOP = "start", "request", "thaw", "stop"


class Entry(NamedTuple):
    event: str
    pid: int
    at: float
    number: int = 0


def command(protocol: str, name: str, record: Path) -> list[str]:
    return [native.program("recorder"), protocol, name, str(record)]


class Reader:
    def __init__(self, record: Path) -> None:
        self._record, self._offset = record, 0

    def news(self) -> list[Entry]:
        with self._record.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        words = map(bytes.split, lines)
        return [Entry(event.decode(), int(pid), float(at), int(n)) for event, pid, at, n in words]


def cycles(entries: Iterable[Entry]) -> Counter[str]:
    """Sleeps after which a request came, by STOP and THAW. A start after a kill ends no sleep."""
    counts, slept = Counter[str](), ""
    for entry in entries:
        if entry.event in (STOP, THAW):
            slept = entry.event
        elif entry.event == REQUEST and slept:
            counts[slept] += 1
            slept = ""
    return counts
