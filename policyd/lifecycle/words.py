"""Numbers and names as they read in a sentence."""

from protocols.control import Call

MAX_NAMED = 3


def named(names: list[str]) -> str:
    if len(names) > MAX_NAMED:
        names = [*names[: MAX_NAMED - 1], f"{len(names) - MAX_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def called(call: Call) -> str:
    what = f"{call.method} {call.path}".strip() or "a connection"
    source = f" from {call.source}" if call.source else ""
    return what + source + (f" ({call.user_agent})" if call.user_agent else "")


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}".removesuffix(".0") + " s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "min"), (0 if hours else seconds, "s")]
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount)
