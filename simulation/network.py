"""Control connections: bytes that come in order, late, in pieces, or never."""

from collections import deque
from collections.abc import Callable
from typing import Literal

from simulation.stage import Stage

Direction = Literal["up", "down"]
"""Up is toward policyd."""
PROMPT_SECONDS = 0.002
SLOWEST_SECONDS = 0.8


class Path:
    """Between a gateway's machine and policyd."""

    def __init__(self, stage: Stage) -> None:
        self.cut_until: dict[Direction, float] = {"up": 0, "down": 0}
        """Meanwhile bytes wait, as with TCP, and no connection can be made."""
        self._stage = stage
        self._slow = stage.dice.choice([0, 0.05, 0.2, 0.5])

    @property
    def is_open(self) -> bool:
        return self._stage.clock.now >= max(self.cut_until.values())

    def cut(self, direction: Direction, seconds: float) -> None:
        self.cut_until[direction] = max(self.cut_until[direction], self._stage.clock.now + seconds)

    def longest_delay(self) -> float:
        return max(max(self.cut_until.values()) - self._stage.clock.now, SLOWEST_SECONDS)

    def delay(self) -> float:
        stage = self._stage
        if stage.mishap(self._slow):
            return stage.seconds(0.005, SLOWEST_SECONDS)
        return stage.seconds(1e-4, PROMPT_SECONDS)


class Pipe:
    """One direction of a connection. Its reader is given b"" at the end."""

    def __init__(self, stage: Stage, path: Path, direction: Direction) -> None:
        self.reader: Callable[[bytes], None] = lambda data: None
        self._stage, self._path, self._direction = stage, path, direction
        self._under_way: deque[tuple[float, bytes]] = deque()
        self._closed = self._booked = False

    @property
    def is_empty(self) -> bool:
        return not self._under_way

    @property
    def lags(self) -> bool:
        return any(due > self._stage.clock.now + PROMPT_SECONDS for due, _ in self._under_way)

    def write(self, data: bytes) -> None:
        if self._closed:
            return
        cut = self._stage.dice.randrange(1, len(data)) if self._stage.mishap(0.03) else 0
        for piece in filter(None, (data[:cut], data[cut:])):
            self._send(piece)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._send(b"")

    def reset(self) -> None:
        """What is under way is lost."""
        self._under_way.clear()
        self._closed = True
        self._send(b"")

    def _send(self, data: bytes) -> None:
        self._under_way.append((self._stage.clock.now + self._path.delay(), data))
        self._book()

    def _book(self) -> None:
        if self._under_way and not self._booked:
            self._booked = True
            self._stage.clock.call_later(self._due() - self._stage.clock.now, self._deliver)

    def _due(self) -> float:
        return max(self._under_way[0][0], self._path.cut_until[self._direction])

    def _deliver(self) -> None:
        while self._under_way and self._due() <= self._stage.clock.now:
            self.reader(self._under_way.popleft()[1])
        self._booked = False
        self._book()


class Connection:
    def __init__(self, stage: Stage, path: Path) -> None:
        self.up, self.down = Pipe(stage, path, "up"), Pipe(stage, path, "down")

    def reset(self) -> None:
        self.up.reset()
        self.down.reset()
