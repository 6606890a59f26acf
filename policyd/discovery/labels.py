"""From a container's labels to a service's table. A key that is not listed here never gets by."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from policyd.settings import BadSettings, Problem, ServiceSettings
from policyd.settings.network import is_address
from protocols.pasted import slip_in, trimmed

PREFIX = "wakegate."
_Path = tuple[str, ...]


def _toml(text: str) -> Any:
    try:
        (value,) = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        mend = slip_in(text) or 'write ["a", "b"] for a list, and { key = "text" } for a table'
        raise ValueError(f"not one TOML value; {mend}") from None
    return value


def _text(text: str) -> Any:
    """The quotes of `- wakegate.kind="web"` reach us, as YAML leaves them in."""
    with suppress(ValueError):
        return _toml(text) if text.startswith(('"', "'")) else text
    return text


def _flag(text: str) -> Any:
    if (word := _text(text).lower()) not in ("true", "false"):
        raise ValueError("allowed true or false")
    return word == "true"


def _number(text: str) -> Any:
    return int(_text(text)) if re.fullmatch(r"[0-9]{1,18}", _text(text)) else text


def _any(text: str) -> Any:
    return _toml(text) if text.startswith(("[", "{")) else _text(text)


def _tls(text: str) -> Any:
    """A table goes on, to be refused key by key."""
    if (value := _any(text)) != "acme" and not (value and isinstance(value, dict)):
        raise ValueError("allowed only acme; for other certificates, use Wakegate's file")
    return value


def _words(text: str) -> Any:
    with suppress(ValueError):
        if isinstance(value := _toml(text), list):
            return value
    if text.startswith("[") and text.endswith("]") and not is_address(text):
        text = text[1:-1]
    if words := [_text(word) for part in _text(text).split(",") if (word := trimmed(part))]:
        return words
    raise ValueError("empty, as when a ${VARIABLE} is not set; fill it, or remove it")


_READERS: dict[Callable[[str], Any], str] = {
    _words: "hosts paths listen depends_on access.allow idle.ignore.method idle.ignore.source",
    _flag: """strip_prefix redirect direct stateless ready.tcp
        idle.enabled idle.no_background_work idle.stateful""",
    _number: """port copies max_concurrency ready.successes ready.failures
        idle.max_requests idle.busy.cpu_millicores idle.ignore.status""",
    _text: """protocol proxy_protocol network kind start_seconds drain_seconds
        ready.http ready.grpc ready.timeout ready.period
        idle.idle_seconds idle.wake_seconds idle.mode idle.stop_after idle.waiting_page_after
        idle.wake_on idle.close_quiet_after idle.busy.http idle.busy.timeout idle.busy.period
        idle.ignore.path idle.ignore.user_agent idle.ignore.body
        schedules.cron schedules.zone schedules.timeout""",
    _tls: "tls",
    # The commands run inside the container.
    _any: """access ready ready.command idle idle.awake_during idle.busy idle.busy.command
        idle.ignore schedules schedules.command""",
}
ALLOWED = {tuple(key.split(".")): read for read, keys in _READERS.items() for key in keys.split()}
_WITHHELD = {
    *(("tls", "cert"), ("tls", "key"), ("access", "ca")),
    *(("idle", "waiting_page"), ("idle", "with_scaling")),
}


def table_of(labels: Mapping[str, str]) -> dict[str, Any]:
    """Raises BadSettings, whose keys lack the prefix."""
    table: dict[str, Any] = {}
    faults: dict[_Path, str] = {}
    for label, text in sorted(labels.items()):
        path = tuple(trimmed(label).lower().removeprefix(PREFIX).split("."))
        try:
            value = ALLOWED.get(path, str)(trimmed(text))
            faults |= {key: _refusal(key) for key in _strangers(path, value)}
            if path in ALLOWED:
                _put(table, path, value)
        except ValueError as error:
            faults[path] = str(error)
    if faults:
        raise BadSettings(Problem("", None, ".".join(key), why) for key, why in faults.items())
    return table


def _strangers(path: _Path, value: object) -> Iterator[_Path]:
    if path not in ALLOWED:
        yield path
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _strangers((*path, key), inner)
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, list):
                raise ValueError("allowed no list within a list")
            yield from _strangers(path, item)


def _put(table: dict[str, Any], path: _Path, value: object) -> None:
    """Labels come in order, so a table comes before the labels that add to it."""
    for key in path[:-1]:
        if not isinstance(table := table.setdefault(key, {}), dict):
            raise ValueError("another label gives the whole of its table; remove one")
    if path[-1] in table:
        raise ValueError("another label sets it too; remove one")
    table[path[-1]] = value


def _refusal(path: _Path) -> str:
    """It does not show the value, which may be a secret."""
    withheld = path[0] in ServiceSettings.model_fields and path[:1] not in ALLOWED
    if withheld or path[:2] in _WITHHELD:
        return "a label cannot set this; remove it, or define the service in Wakegate's file"
    written, known = ".".join(path), [".".join(key) for key in ALLOWED]
    misplaced = [key for key in known if key.endswith(f".{written}") and "ignore" not in key]
    for nearest in get_close_matches(written, misplaced or known, 1, 0 if misplaced else 0.8):
        return f"unknown label (did you mean {PREFIX}{nearest}?)"
    return "unknown label; labels are named as the keys of a service in the file"
