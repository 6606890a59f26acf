"""`wakegate wakes`"""

from argparse import Namespace

from wakegate.client import Client, Document, service_path
from wakegate.failures import Failure, Unauthorized, Unreachable
from wakegate.sentences import local_time
from wakegate.terminal import abridged, print_columns, print_json
from wakegate.wake_words import MAX_CAUSE_CHARACTERS, cause, lasted, took

_PHASES = {
    "admission": "ADMIT",
    "dependencies": "DEPS",
    "start": "START",
    "readiness": "READY",
    "release": "RELEASE",
}
_HEADINGS = ("WHEN", "OUTCOME", "TOOK", *_PHASES.values(), "AWAKE", "WOKEN BY")
_STYLES = {"failed": "red", "abandoned": "dim", "under_way": "yellow"}


def run(options: Namespace) -> None:
    client = Client.of(options)
    try:
        answer = client.call("GET", f"{service_path(options.name)}/wakes?limit={options.lines}")
    except (Unreachable, Unauthorized):
        raise
    except Failure:
        if "last_wake" not in client.status(options.name)["services"][0]:
            raise Failure("policyd is of a version that records no wakes; restart it") from None
        raise
    if options.json:
        print_json(answer)
    elif answer["wakes"]:
        _print_table(answer["wakes"])
    else:
        print(f"{options.name} has no wake on record.")


def _print_table(wakes: list[Document]) -> None:
    def style(row: int, column: int) -> str | None:
        if row == 0:
            return "bold"
        return _STYLES.get(wakes[row - 1]["outcome"], "green") if column == 1 else None

    print_columns([_HEADINGS, *map(_row, wakes)], style)


def _row(wake: Document) -> tuple[str, ...]:
    thawed = wake["thawed"] and wake["outcome"] == "ready"
    reason = f": {abridged(wake['reason'], MAX_CAUSE_CHARACTERS)}" if wake["reason"] else ""
    return (
        local_time(wake["at"]),
        "thawed" if thawed else wake["outcome"].replace("_", " "),
        took(wake["seconds"]),
        *(took(seconds) if seconds else "-" for seconds in map(wake["phases"].get, _PHASES)),
        "-" if wake["awake_seconds"] is None else lasted(wake["awake_seconds"]),
        cause(wake) + reason,
    )
