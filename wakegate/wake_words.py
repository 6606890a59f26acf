"""How a wake, and what keeps a service awake, read in a terminal."""

from datetime import UTC, datetime

from wakegate.client import Document
from wakegate.terminal import abridged

MAX_CAUSE_CHARACTERS = 240
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def took(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.{int(seconds < 0.00995)}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else lasted(seconds)


def lasted(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{max(seconds, 0) / size:.0f} {unit}"


def phases(wake: Document) -> str:
    return ", ".join(f"{phase} {took(time)}" for phase, time in wake["phases"].items() if time)


def cause(wake: Document) -> str:
    return abridged(wake["cause"]["text"], MAX_CAUSE_CHARACTERS)


def story(service: Document) -> list[tuple[str, str]]:
    """Each line with its label. A policyd from before an upgrade has nothing to tell."""
    lines = []
    if wake := service.get("last_wake"):
        ago = (datetime.now(UTC) - datetime.fromisoformat(wake["at"])).total_seconds()
        lines.append(("last woken by", f"{cause(wake)}, {lasted(ago)} ago"))
        lines.append(("that wake", _course(wake)))
    keepers = service.get("keepers", [])
    is_in_why = len(keepers) == 1 and keepers[0]["seconds"] is None
    for keeper in [] if is_in_why else keepers:
        age = "" if keeper["seconds"] is None else f", {lasted(keeper['seconds'])} ago"
        lines.append(("kept awake by", abridged(keeper["text"], MAX_CAUSE_CHARACTERS) + age))
    return lines


def _course(wake: Document) -> str:
    verb = {
        "ready": "thawed it in" if wake["thawed"] else "took",
        "under_way": "has so far taken",
        "failed": "failed after",
        "abandoned": "was abandoned after",
    }[wake["outcome"]]
    parts = f" ({told})" if (told := phases(wake)) else ""
    reason = f": {abridged(wake['reason'], MAX_CAUSE_CHARACTERS)}" if wake["reason"] else ""
    return f"{verb} {took(wake['seconds'])}{parts}{reason}"
