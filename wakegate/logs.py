"""A daemon's log, on stderr: for people, for systemd's journal, or as one JSON object a line."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from wakegate import journald
from wakegate.failures import BadInput, Failure
from wakegate.log_format import FORMAT_VARIABLE, FORMATS
from wakegate.outlet import unblocked
from wakegate.terminal import printable

log = logging.getLogger(__name__)


def is_json() -> bool:
    return os.environ.get(FORMAT_VARIABLE) == "json"


@contextmanager
def logging_as(role: str, chosen: str | None = None) -> Iterator[None]:
    """With JSON, whatever ends the process is told in JSON too."""
    if chosen:
        os.environ[FORMAT_VARIABLE] = chosen  # For every process that this one starts.
    if (found := os.environ.get(FORMAT_VARIABLE) or "text") not in FORMATS:
        raise BadInput(f"${FORMAT_VARIABLE}: found {found!r}; allowed {' or '.join(FORMATS)}")
    sys.stderr = unblocked(sys.stderr)  # For tracebacks and last words too.
    handler = logging.StreamHandler()
    handler.setFormatter(_formatter(role))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    if not is_json():
        yield
        return
    logging.captureWarnings(True)
    sys.unraisablehook = lambda lost: log.error("an error was ignored", exc_info=lost.exc_value)
    try:
        yield
    except (Failure, OSError) as error:
        log.error("%s", error)
        sys.exit(error.code if isinstance(error, Failure) else Failure.code)
    except Exception:
        log.critical("ended by an internal error", exc_info=True)
        sys.exit(Failure.code)


def _formatter(role: str) -> logging.Formatter:
    if journald.takes_stderr():
        return journald.Formatter(_Json(role) if is_json() else logging.Formatter())
    if is_json():
        return _Json(role)
    return _Text(f"%(asctime)s {role:<7} %(severity)s%(message)s", "%F %T")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.severity = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return printable(super().format(record), keep="\n")


class _Json(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        second = time.strftime("%FT%T", time.gmtime(record.created))
        entry: dict[str, object] = {
            "time": f"{second}.{int(record.msecs):03}Z",
            "level": record.levelname.lower(),
            "role": self._role,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if service := _service(record):
            entry["service"] = service
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, separators=(",", ":"))


def _service(record: logging.LogRecord) -> str | None:
    """policyd begins every message about a service, and no other, with "%s: " for its name."""
    if record.name.startswith("policyd.") and str(record.msg).startswith("%s: "):
        return str(record.args[0]) if isinstance(record.args, tuple) else None
    return None
