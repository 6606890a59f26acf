"""The memory that the gateway's processes share: a row for each worker, a lock and a bell.

Only its worker writes to a row, until the supervisor clears it. The file is sparse.
"""

import fcntl
import mmap
import os
from enum import IntEnum

from protocols.kernel import memfd_create

ROWS = 256
# A row has room for 700,000 tallies, and for a note as large as the largest table of routes.
TALLY_BYTES = NOTE_BYTES = 16 * 2**20

_HEAD_BYTES = 65536
_ROW_BYTES = TALLY_BYTES + 2 * NOTE_BYTES
_WORDS_A_ROW = 8
_CENSUS = ROWS // 8  # The word after the states.


class State(IntEnum):
    FREE = 0
    STARTING = 1
    ACCEPTING = 2
    LEAVING = 3


# The words of a row.
BEATS, CONNECTIONS, ACCEPTS, TALLIES, ANSWERED, _NOTE = range(6)


class Board:
    def __init__(self, memory: int, bell: int) -> None:
        self.memory, self.bell = memory, bell
        self._head = mmap.mmap(memory, _HEAD_BYTES)
        self._words = memoryview(self._head).cast("q")
        self._states = b""
        self._taken: list[int] = []

    @classmethod
    def create(cls) -> "Board":
        memory = memfd_create("wakegate-board")
        os.ftruncate(memory, _HEAD_BYTES + ROWS * _ROW_BYTES)
        return cls(memory, os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC))

    def __enter__(self) -> None:
        """The kernel takes this lock from a process that dies."""
        fcntl.lockf(self.memory, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        fcntl.lockf(self.memory, fcntl.LOCK_UN)

    def ring(self) -> None:
        """Every worker looks at the board. Nobody reads the bell: they watch for its edges."""
        os.eventfd_write(self.bell, 1)

    def taken(self) -> list[int]:
        if (states := self._head[:ROWS]) != self._states:
            self._states, self._taken = states, [row for row in range(ROWS) if states[row]]
        return self._taken

    def state(self, row: int) -> int:
        return self._head[row]

    def set_state(self, row: int, state: State) -> None:
        self._head[row] = state

    def words(self, row: int) -> memoryview:
        first = _CENSUS + _WORDS_A_ROW * (1 + row)
        return self._words[first : first + _WORDS_A_ROW]

    def free_row(self) -> int | None:
        return next((row for row in range(ROWS) if not self._head[row]), None)

    def clear(self, row: int) -> None:
        """Its note stays. This takes no lock, which a worker that hangs might hold."""
        words = self.words(row)
        words[BEATS] = words[CONNECTIONS] = words[TALLIES] = 0
        self.set_state(row, State.FREE)
        self.ring()

    def read_tallies(self, row: int) -> bytes:
        size = self.words(row)[TALLIES]
        return os.pread(self.memory, size, _HEAD_BYTES + row * _ROW_BYTES) if size else b""

    def map_tallies(self, row: int) -> mmap.mmap:
        return mmap.mmap(self.memory, TALLY_BYTES, offset=_HEAD_BYTES + row * _ROW_BYTES)

    @property
    def census(self) -> int:
        """A worker that has not `ANSWERED` this number is asked for a new note."""
        return self._words[_CENSUS]

    def call_census(self) -> None:
        self._words[_CENSUS] += 1
        self.ring()

    def read_note(self, row: int) -> bytes:
        """Without the lock, so that a scrape never holds up traffic."""
        words = self.words(row)
        while True:
            serial, size = divmod(word := words[_NOTE], NOTE_BYTES)
            note = os.pread(self.memory, size, _note_at(row, serial))
            if words[_NOTE] == word:
                return note

    def write_note(self, row: int, note: bytes) -> None:
        """Beside the last one, so that a death halfway leaves that whole."""
        words = self.words(row)
        serial = words[_NOTE] // NOTE_BYTES + 1
        os.pwrite(self.memory, note, _note_at(row, serial))
        words[_NOTE] = serial * NOTE_BYTES + len(note)


def _note_at(row: int, serial: int) -> int:
    return _HEAD_BYTES + row * _ROW_BYTES + TALLY_BYTES + serial % 2 * NOTE_BYTES
