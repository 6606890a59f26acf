"""Tells a process that hangs from one that is only slow."""


class Pulse:
    """Checks are counted, not seconds: a supervisor that was frozen too must not blame others."""

    def __init__(self) -> None:
        self._beats = self._missed = 0

    def missed(self, beats: int) -> int:
        """How many checks in a row, up to this one, have found no new beat."""
        self._missed = self._missed + 1 if beats == self._beats else 0
        self._beats = beats
        return self._missed
